/* NCCL or RCCL, as core_vendor says, opened at run time. Communicators are non-blocking, so that
 * they can always be aborted. */
#pragma once

#include "core/vendor.h"
#include "core/wait.h"
#include "gpu/kernel.h"

struct nccl_comm;

struct nccl_id {
    char bytes[128];
};

/* Opens the library, once. The version reads 22809 for 2.28.9. Thread-safe. */
int nccl_library_open(int *out_version);

/* The same for any vendor, whose runtime must have started. */
int nccl_library_open_for(enum core_vendor vendor, int *out_version);

/* Starts a listener in this process, which one communicator's ranks then call. */
int nccl_id_make(struct nccl_id *out_id);

/* Begins to join, on the current GPU. `out_comm` may need closing also after a failure. */
int nccl_comm_open(const struct nccl_id *id, int rank, int size, struct nccl_comm **out_comm);

/* Ready: joining is done, or the last batch is on its stream. Fails with any error since. */
int nccl_comm_poll(struct nccl_comm *comm, bool *out_ready);

static inline int nccl_comm_wait(struct nccl_comm *comm)
{
    struct core_wait wait = core_wait_for(-1);
    bool is_ready;
    int status;

    while ((status = nccl_comm_poll(comm, &is_ready)) == CORE_OK && !is_ready)
        if ((status = core_wait_step(&wait)) != CORE_OK)
            break;
    return status;
}

/* Never waits for a peer. One that has yet to finish a step may therefore fail. */
void nccl_comm_close(struct nccl_comm *comm);

enum nccl_verb {
    NCCL_ALLREDUCE,
    NCCL_REDUCE,
    NCCL_REDUCE_SCATTER,
    NCCL_BCAST,
    NCCL_ALLGATHER,
    NCCL_SEND,
    NCCL_RECV
};

struct nccl_step {
    enum nccl_verb verb;
    const void *send;
    void *recv;
    size_t bytes; /* of one rank's block, in NCCL_REDUCE_SCATTER and NCCL_ALLGATHER */
    int peer;     /* or the root */
};

/* Steps between these two go out together. They nest. */
void nccl_batch_begin(void);
int nccl_batch_end(void);

/* `math` is NULL where data only moves. */
int nccl_comm_post(struct nccl_comm *comm, const struct nccl_step *step,
                   const struct gpu_math *math, void *stream);
