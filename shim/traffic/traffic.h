/*
 * Counts what the program gives its MPI to do beside collectives, for shim/traffic/drain.h. Free of
 * mpi.h. Where a count cannot be exact, it shows more work than there is.
 */
#pragma once

#include "core/util.h"

#include <stdatomic.h>

enum shim_role {
    SHIM_ROLE_COLLECTIVE, /* a non-blocking one, or a request that we do not know */
    SHIM_ROLE_SEND,
    SHIM_ROLE_RECEIVE,
    SHIM_ROLE_ONE_SIDED,
    SHIM_ROLE_NONE, /* its peer is MPI_PROC_NULL */
};

/* Any thread may read the counts, which wrap. */
struct shim_traffic {
    _Atomic unsigned moves;     /* operations started, of any role. A receive may send an answer. */
    _Atomic unsigned one_sided; /* those among them that no call of the peer matches */
    /* Sends started, less receives completed. Summed over all ranks: the messages under way. */
    _Atomic unsigned balance;
    _Atomic unsigned open;  /* requests that were started and not seen to complete */
    _Atomic unsigned tasks; /* runs of the collectives of shim/requests/, which a poll advances */
    _Atomic unsigned polls; /* that a collective has left to the next query */
    atomic_bool is_exposed; /* MPI may have work at any time: a window, a Bsend, a freed request */
    bool is_serial;         /* no two threads call MPI at once */
    bool is_counting;
    bool counts_old_fortran, counts_f08; /* those bindings do not come through our C names */
    /* Of the ABI. */
    bool has_wide_handles; /* in C they are pointers */
    int proc_null;
    uintptr_t no_proc_message, fortran_no_proc_message;
};

extern struct shim_traffic shim_traffic CORE_HIDDEN;

#define SHIM_TRAFFIC(field) atomic_load_explicit(&shim_traffic.field, memory_order_relaxed)

/* A request's handle, widened. 0 stands for none. */
typedef uintptr_t shim_request;

/* An array of the program's. */
struct shim_requests {
    const void *handles;
    int count;
    bool is_wide; /* they are pointers, not ints */
};

CORE_INLINE shim_request shim_request_at(struct shim_requests requests, int index)
{
    return requests.is_wide ? ((const uintptr_t *)requests.handles)[index]
                            : ((const unsigned *)requests.handles)[index];
}

/* An operation has started. Without a request, it counts as complete. */
void shim_traffic_begin(enum shim_role role, shim_request request);

/* A persistent request has been made; some have been started. */
void shim_traffic_prepare(enum shim_role role, shim_request request);
void shim_traffic_restart(struct shim_requests requests);
bool shim_traffic_has_persistent(struct shim_requests requests);

/* These ignore a request that is not open. */
void shim_traffic_complete(struct shim_requests requests);
void shim_traffic_complete_one(shim_request request);
void shim_traffic_cancel(shim_request request);
void shim_traffic_free(shim_request request);

/* Takes an amount off the balance. The amounts of all ranks must sum to 0. */
void shim_traffic_settle(unsigned amount);

/* Makes the polls that were left to the next query. */
void shim_traffic_catch_up(void);

/* Whether another library, such as a profiler, takes some of the calls before they reach us. */
bool shim_traffic_is_hidden(void);

/* Whether peers may be counting on this rank's MPI. */
CORE_INLINE bool shim_traffic_is_pending(void)
{
    return SHIM_TRAFFIC(open) > 0 || SHIM_TRAFFIC(is_exposed);
}
