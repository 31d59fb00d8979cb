/*
 * With -DDEFINES, a library that has a function of its own for each X(name) of ./names.h. With
 * -DUSES, one that calls them in every way. Its functions return 0 if they reached those.
 */
#include <dlfcn.h>

#if __has_include("names.h")
#include "names.h"
#else
#define NAMES(X) X(MPI_Barrier)
#endif

/* More arguments of each kind than registers hold. */
#define PARAMETERS                                                                              \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, double p, double q, \
        double r, double s, double t, double u, double v, double w, double x
#define ARGUMENTS 1, 2, 3, 4, 5, 6, 7, 8, 9, .5, 1, 2, 3, 4, 5, 6, 7, 8
#define SUM 81.5

#define DECLARE(name) double name(PARAMETERS);
NAMES(DECLARE)
int MPI_Finalize(void);

#ifdef DEFINES
#define DEFINE(name)                                                                              \
    double name(PARAMETERS)                                                                       \
    {                                                                                             \
        return (double)(a + b + c + d + e + f + g + h + i + (long)sizeof #name) + p + q + r + s + \
               t + u + v + w + x;                                                                 \
    }
NAMES(DEFINE)

/* As a stub that can load plugins. */
void *find_plugin(void *library)
{
    return dlsym(library, "plugin");
}

int MPI_Finalize(void)
{
    return 0;
}
#endif

#ifdef USES
static int early_failures = -1;

static int failures(void)
{
    int count = 0;

#ifdef BY_POINTER
#define CHECK(name)                                          \
    static __typeof__(name) *volatile stored_##name = name;  \
    __typeof__(name) *volatile taken_##name = name;          \
    count += stored_##name(ARGUMENTS) != SUM + sizeof #name; \
    count += taken_##name(ARGUMENTS) != SUM + sizeof #name;
#else
#define CHECK(name) count += name(ARGUMENTS) != SUM + sizeof #name;
#endif
    NAMES(CHECK)
    return count;
}

static __attribute__((constructor)) void check_early(void)
{
    early_failures = failures();
}

int own_names(void)
{
    return early_failures != 0 || failures() != 0;
}

/* A tail call. */
int own_end(void)
{
    return MPI_Finalize();
}
#endif
