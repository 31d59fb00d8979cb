/*
 * The exported names. Each jumps to the adapter of the MPI that the program loaded, chosen at its
 * first call. On the 64-bit Linux ABIs every argument of these functions takes one register or
 * stack word, whether handles are integers or pointers, so one signature passes them all on.
 */
#include "shim/entry.h"

#include "core/log.h"
#include "mpi/library.h"
#include "shim/catch_up.h"
#include "shim/unserved.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

_Static_assert(sizeof(void *) == 8, "pgshim needs a 64-bit system");

static const struct abi {
    shim_function *(*c)(enum shim_entry entry);
    shim_function *(*fortran)(enum shim_entry entry, bool is_f08, shim_function *next);
} abis[MPI_LIBRARY_MPICH + 1] = {
#ifdef HAVE_OMPI
    [MPI_LIBRARY_OMPI] = {shim_adapter_ompi, shim_fortran_ompi},
#endif
#ifdef HAVE_MPICH
    [MPI_LIBRARY_MPICH] = {shim_adapter_mpich, shim_fortran_mpich},
#endif
};

/* NULL unless we serve the MPI that the program loaded. */
static const struct abi *served_abi(void)
{
    struct mpi_library library = mpi_library_find();
    const struct abi *abi = &abis[library.abi];

    if (abi->c && abi->c(SHIM_MPI_Init))
        return abi;
    if (library.abi != MPI_LIBRARY_NONE)
        shim_unserved_warn("%s %s, so every call goes to stock MPI",
                           *library.soname ? library.soname : "the MPI inside this program",
                           library.abi == MPI_LIBRARY_UNKNOWN
                               ? "is an MPI that pgshim does not know"
                               : "is not served by this build (see configure --with-mpi)");
    return NULL;
}

static shim_function *next_definition(const char *name)
{
    shim_function *next = (shim_function *)mpi_library_next(name);

    if (!next) {
        core_log(CORE_LOG_ERROR, "the program called %s, but has loaded no library that defines it",
                 name);
        _exit(127);
    }
    return next;
}

static __attribute__((noinline, cold)) shim_function *bind_c(enum shim_entry entry,
                                                             const char *name)
{
    const struct abi *abi = served_abi();
    shim_function *target = abi ? abi->c(entry) : NULL;

    return target ? target : next_definition(name);
}

static __attribute__((noinline, cold)) shim_function *bind_fortran(enum shim_entry entry,
                                                                   const char *name)
{
    const struct abi *abi = served_abi();
    shim_function *next = next_definition(name), *target = NULL;

    if (abi && mpi_library_is_fortran((void *)next))
        target = abi->fortran(entry, strstr(name, "_f08"), next);
    return target ? target : next;
}

#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define JUMP(target, n) ((int (*)(WORDS_##n(uintptr_t)))(target))(WORDS_##n())

/* The first call has a function of its own, so that later ones save no register. */
#define DEFINE_ENTRY(name, entry, n, bind)                                                  \
    static shim_function *_Atomic target_##name;                                            \
    static __attribute__((noinline, cold)) int first_##name(WORDS_##n(uintptr_t))           \
    {                                                                                       \
        shim_function *target = bind(SHIM_##entry, #name);                                  \
                                                                                            \
        atomic_store_explicit(&target_##name, target, memory_order_release);                \
        return JUMP(target, n);                                                             \
    }                                                                                       \
    __attribute__((visibility("default"))) int name(WORDS_##n(uintptr_t))                   \
    {                                                                                       \
        shim_function *target = atomic_load_explicit(&target_##name, memory_order_acquire); \
                                                                                            \
        return target ? JUMP(target, n) : first_##name(WORDS_##n());                        \
    }

#define DEFINE_C(name, n) DEFINE_ENTRY(name, name, n, bind_c)

/* The four ways in which compilers spell a name of mpif.h and `use mpi`, then mpi_f08's. */
#define DEFINE_FORTRAN(entry, name, NAME, n)       \
    DEFINE_ENTRY(name, entry, n, bind_fortran)     \
    DEFINE_ENTRY(name##_, entry, n, bind_fortran)  \
    DEFINE_ENTRY(name##__, entry, n, bind_fortran) \
    DEFINE_ENTRY(NAME, entry, n, bind_fortran)     \
    DEFINE_ENTRY(name##_f08_, entry, n, bind_fortran)

SHIM_ENTRIES(DEFINE_C)
SHIM_FORTRAN_ENTRIES(DEFINE_FORTRAN)

/* A query goes on to its next definition, whatever the MPI; see shim/catch_up.h. */
#define DEFINE_QUERY(name, n, requests, answer)                                             \
    static shim_function *_Atomic target_##name;                                            \
    static __attribute__((noinline)) int slow_##name(WORDS_##n(uintptr_t))                  \
    {                                                                                       \
        shim_function *target = target_##name;                                              \
                                                                                            \
        if (!target)                                                                        \
            target_##name = target = next_definition(#name);                                \
        if (!shim_is_behind())                                                              \
            return JUMP(target, n);                                                         \
        shim_catch_up_before(requests);                                                     \
        int code = JUMP(target, n);                                                         \
        shim_catch_up_after((const int *)(answer));                                         \
        return code;                                                                        \
    }                                                                                       \
    __attribute__((visibility("default"))) int name(WORDS_##n(uintptr_t))                   \
    {                                                                                       \
        shim_function *target = atomic_load_explicit(&target_##name, memory_order_acquire); \
                                                                                            \
        return target && !shim_is_behind() ? JUMP(target, n) : slow_##name(WORDS_##n());    \
    }

/* If `has_array`, the first argument counts requests. Fortran has one argument more. Its other
 * spellings are left out: `mpi_test` may well be a function of the program's own. */
#define DEFINE_QUERIES(name, n, fortran_name, fortran_n, has_array, answer)             \
    DEFINE_QUERY(name, n, (has_array) ? (int)a : 0, answer)                             \
    DEFINE_QUERY(fortran_name##_, fortran_n, (has_array) ? *(const int *)a : 0, answer) \
    DEFINE_QUERY(fortran_name##_f08_, fortran_n, (has_array) ? *(const int *)a : 0, answer)

DEFINE_QUERIES(MPI_Cancel, 1, mpi_cancel, 2, false, NULL)
DEFINE_QUERIES(MPI_Improbe, 6, mpi_improbe, 7, false, d)
DEFINE_QUERIES(MPI_Iprobe, 5, mpi_iprobe, 6, false, d)
DEFINE_QUERIES(MPI_Request_get_status, 3, mpi_request_get_status, 4, false, b)
DEFINE_QUERIES(MPI_Test, 3, mpi_test, 4, false, b)
DEFINE_QUERIES(MPI_Testall, 4, mpi_testall, 5, true, c)
DEFINE_QUERIES(MPI_Testany, 5, mpi_testany, 6, false, d)
DEFINE_QUERIES(MPI_Testsome, 5, mpi_testsome, 6, true, c)
