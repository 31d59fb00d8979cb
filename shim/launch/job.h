/* The job that the shim has launched, and what both of its process managers need of it. */
#pragma once

#include "group/hosts.h"

struct launch_job {
    struct core_coord *coord;
    struct core_place *places; /* of each rank */
    struct group_hosts *hosts;
    _Atomic bool has_started; /* MPI_Init is over */
    /* Equal on all ranks, and a secret: PMIx's server takes a client's word for who its user is,
     * but admits none that cannot name the job. */
    char name[40];
};

/* How the MPI of one family is served. */
struct launch_manager {
    /* Collective. Sets the variables that lead MPI_Init to the manager. */
    void (*open)(const struct launch_job *job, const void *mpi_function);
    /* A thread of its own. Returns once every rank has said that it is done. */
    void (*serve)(const struct launch_job *job);
    /* This rank's MPI has ended: lets `serve` say so. */
    void (*finish)(void);
    /* No rank needs the manager any more. */
    void (*close)(void);
};

extern const struct launch_manager launch_pmi, launch_pmix;

/* Prints core_error_text() and, until the job has started, how to do without it. */
void launch_print_error(const struct launch_job *job);

/* Ends every rank with the message. The exit code is made non-zero. */
_Noreturn void launch_stop(const struct launch_job *job, int exit_code, const char *format, ...)
    CORE_PRINTF(3);

/* Returns `memory`, or ends the job if it is NULL. */
void *launch_need(const struct launch_job *job, void *memory);

struct launch_round {
    char *data; /* every rank's bytes, in rank order, and a 0; the caller frees it */
    size_t bytes;
    size_t own_host_at; /* where the bytes of this host's leader start */
    bool all_done;
};

/* Collective. A rank that `is_done` keeps taking part until all are. */
struct launch_round launch_swap(const struct launch_job *job, const void *mine, size_t bytes,
                                bool is_done);

/* Takes part in rounds, with nothing to add, until all ranks are done. */
void launch_linger(const struct launch_job *job);

/* Sleeps until `fd` is readable. Ends the process if another rank dies meanwhile. */
void launch_await(const struct launch_job *job, int fd);

/* Sets a variable until launch_unset_variables, so that no child of the rank inherits it. */
void launch_set_variable(const struct launch_job *job, const char *name, const char *format, ...)
    CORE_PRINTF(3);

void launch_unset_variables(void);
