/* What the test programs of libpg share. Built by mpicc with -DWITH_MPI, they also start MPI. */
#pragma once

#include <pg.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define REQUIRE(condition)                                                              \
    do {                                                                                \
        if (!(condition)) {                                                             \
            fprintf(stderr, "%s:%d: not so: %s (last error: %s)\n", __FILE__, __LINE__, \
                    #condition, pg_last_error());                                       \
            exit(2);                                                                    \
        }                                                                               \
    } while (0)

#define OK(call) REQUIRE((call) == PG_OK)
#define REFUSED(call, status, words) REQUIRE((call) == (status) && strstr(pg_last_error(), words))

/* For failures that a script provokes, and looks for in the output. */
static inline void or_report(int status)
{
    if (status != PG_OK) {
        fprintf(stderr, "status %d: %s\n", status, pg_last_error());
        exit(1);
    }
}

static inline void on_tick(int signal_number)
{
    (void)signal_number;
}

/* TICKS=1 lets a timer interrupt system calls; THREADS=single asks MPI for that level. */
static inline void begin_program(void)
{
    if (getenv("TICKS")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    }
#ifdef WITH_MPI
    int provided;

    REFUSED(pg_backend_check("mpi"), PG_ERR_UNAVAILABLE, "MPI_Init");
    MPI_Init_thread(NULL, NULL, getenv("THREADS") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE,
                    &provided);
    OK(pg_backend_check("mpi"));
#endif
}

static inline int end_program(void)
{
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}

/* Ranks signal each other behind the library's back through files. */
static inline void raise_flag(const char *name)
{
    FILE *file = fopen(name, "w");

    REQUIRE(file && fclose(file) == 0);
}

static inline void await_flag(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}
