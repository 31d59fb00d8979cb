/* One call of MPI_Wait or its like, with its requests sorted out. */
#pragma once

#include "shim/requests/complete.h"
#include "shim/requests/pending.h"

struct shim_awaited {
    struct shim_pending *pending;
    int index;
    bool is_delivered; /* the call says that it is complete */
};

struct shim_completion {
    enum shim_manner manner;
    enum shim_quorum quorum;
    shim_function *next;
    uintptr_t words[5];
    int count;
    MPI_Request *handles;
    int *flag, *result, *indices; /* the result is an index, or their number */
    MPI_Status *statuses;

    MPI_Request *others; /* what MPI gets */
    bool has_others;     /* that are not null */
    bool is_mixed;       /* some of those are not of collectives */
    struct shim_awaited *served, *followed;
    int served_count, followed_count;
    int idle_count; /* of served ones that are inactive, at that list's far end */
    int failure;    /* the first of ours, as MPI's code */
    MPI_Comm blamed_comm;
};
