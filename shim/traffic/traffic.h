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
    SHIM_ROLE_QUEUED_SEND, /* see mpi_quirks_queued_send */
    SHIM_ROLE_RECEIVE,
    SHIM_ROLE_ONE_SIDED,
    SHIM_ROLE_NONE, /* its peer is MPI_PROC_NULL */
};

/* Any thread may read the counts, which wrap. */
struct shim_traffic {
    _Atomic unsigned moves;     /* operations started, of any role. A receive may send an answer. */
    _Atomic unsigned one_sided; /* those among them that no call of the peer matches */
    _Atomic unsigned heavy;     /* those that may need a poll each, or stay with their sender */
    /* Sends started, less receives completed. Summed over all ranks: the messages under way. */
    _Atomic unsigned balance;
    _Atomic unsigned open;  /* requests that were started and not seen to complete */
    _Atomic unsigned tasks; /* runs of the collectives of shim/requests/, which a poll advances */
    _Atomic unsigned polls; /* that a collective has left to the next query */
    atomic_bool is_exposed; /* MPI may have work at any time: a window, a Bsend, a freed request */
    atomic_bool has_queued; /* so one poll also takes many answers */
    bool is_serial;         /* no two threads call MPI at once */
    bool is_counting;
    bool counts_old_fortran, counts_f08; /* those bindings do not come through our C names */
    /* Of the ABI. */
    bool has_wide_handles; /* in C they are pointers */
    int proc_null;
    uintptr_t no_proc_message, fortran_no_proc_message;
    uintptr_t queued_send, fortran_queued_send;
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

/* These two need the lock of shim/traffic/traffic.c, unless the program `is_serial`. */
#define SHIM_TRAFFIC_ADD(field, amount)                                                  \
    atomic_store_explicit(&shim_traffic.field, SHIM_TRAFFIC(field) + (unsigned)(amount), \
                          memory_order_relaxed)

CORE_INLINE void shim_traffic_count(enum shim_role role, bool is_complete)
{
    if (role == SHIM_ROLE_NONE)
        return;
    SHIM_TRAFFIC_ADD(moves, 1);
    if (role == SHIM_ROLE_QUEUED_SEND)
        atomic_store_explicit(&shim_traffic.has_queued, true, memory_order_relaxed);
    else if (role != SHIM_ROLE_RECEIVE || !SHIM_TRAFFIC(has_queued))
        SHIM_TRAFFIC_ADD(heavy, 1);
    if (role == SHIM_ROLE_ONE_SIDED)
        SHIM_TRAFFIC_ADD(one_sided, 1);
    else if (role == SHIM_ROLE_RECEIVE && is_complete)
        SHIM_TRAFFIC_ADD(balance, -1);
    else if (role != SHIM_ROLE_RECEIVE && !(role == SHIM_ROLE_COLLECTIVE && is_complete))
        SHIM_TRAFFIC_ADD(balance, 1);
}

/* The ways of shim_traffic_begin that are out of line. The first takes any case. */
void shim_traffic_begin_any(enum shim_role role, shim_request request);
void shim_traffic_begin_send(shim_request request);
void shim_traffic_begin_receive(shim_request request);

/* An operation has started. Without a request, it counts as complete. */
CORE_INLINE void shim_traffic_begin(enum shim_role role, shim_request request)
{
    bool is_serial = CORE_LIKELY(shim_traffic.is_serial);

    if (is_serial && !request)
        shim_traffic_count(role, true);
    else if (is_serial && role == SHIM_ROLE_SEND)
        shim_traffic_begin_send(request);
    else if (is_serial && role == SHIM_ROLE_RECEIVE)
        shim_traffic_begin_receive(request);
    else
        shim_traffic_begin_any(role, request);
}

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
