/* A call that packs, and cannot go piecewise, runs in place on a dense scratch buffer. */
#include "shim/pack/pack.h"

#include "group/device/device.h"
#include "group/lengths.h"
#include "shim/describe/describe.h"
#include "shim/describe/span.h"
#include "shim/pack/piecewise.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Faulting in fresh pages costs several times what packing does. So the process keeps one buffer
 * between calls, and asks for huge pages. */
#define KEEP_MAX_BYTES (64 * CORE_MIB)
#define HUGE_PAGE_BYTES (2 * CORE_MIB)

/* Up to here the copy is on the stack, and costs less than going piecewise. */
enum { SMALL_BYTES = 1024 };

struct scratch {
    size_t bytes;
    _Alignas(64) char data[];
};

static struct scratch *_Atomic kept_scratch;

static struct scratch *take_scratch(size_t bytes)
{
    struct scratch *scratch = atomic_exchange(&kept_scratch, NULL);

    if (scratch && scratch->bytes >= bytes)
        return scratch;
    free(scratch);
    scratch = shim_allocate(sizeof *scratch + bytes);
    scratch->bytes = bytes;

    size_t skip_bytes = -(uintptr_t)scratch->data % HUGE_PAGE_BYTES;
    if (bytes >= skip_bytes + HUGE_PAGE_BYTES)
        (void)madvise(scratch->data + skip_bytes,
                      (bytes - skip_bytes) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return scratch;
}

static void return_scratch(struct scratch *scratch)
{
    free(scratch->bytes <= KEEP_MAX_BYTES ? atomic_exchange(&kept_scratch, scratch) : scratch);
}

static int run_dense(struct shim_comm *comm, const struct core_call *call)
{
    enum core_route route;

    return group_device_run(&comm->group, call, &route);
}

static int run_bcast(struct shim_comm *comm, const struct shim_args *args,
                     const struct shim_call *described, const struct core_call *call)
{
    bool is_root = comm->group.rank == args->root;

    if (is_root)
        shim_pack(args->recv, args->count, args->type, described->recv, call->recv);

    int status = run_dense(comm, call);
    if (core_status_is_in_step(status) && !is_root)
        shim_unpack_start(call->recv, call->bytes - group_unfilled_bytes(&comm->group, call),
                          args->recv, args->type, described->recv);
    return status;
}

static int run_reduction(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_call *described, const struct core_call *call)
{
    MPI_Count result_count =
        args->coll == CORE_REDUCE_SCATTER ? shim_args_count(args, comm->group.rank) : args->count;

    shim_pack(described->call.send, shim_whole_count(comm, args), args->type, described->recv,
              call->recv);

    int status = run_dense(comm, call);
    if (status == CORE_OK && described->call.recv)
        shim_unpack(call->recv, args->recv, result_count, args->type, described->recv);
    return status;
}

static int run_alltoall(struct shim_comm *comm, const struct shim_args *args,
                        const struct shim_call *described, const struct core_call *call)
{
    int size = comm->group.size;

    if (args->send == MPI_IN_PLACE)
        shim_pack(args->recv, args->count * size, args->type, described->recv, call->recv);
    else
        shim_pack(args->send, args->send_count * size, args->send_type, described->send,
                  call->recv);

    int status = run_dense(comm, call);
    if (status == CORE_OK)
        shim_unpack(call->recv, args->recv, args->count * size, args->type, described->recv);
    return status;
}

/* Copies one rank's block between the program's receive buffer and the call's. */
static void copy_block(bool packs, const struct shim_args *args, const struct shim_call *described,
                       const struct core_call *call, int rank)
{
    struct shim_stretch stretch = shim_block_of(args, rank);
    char *dense = (char *)call->recv + core_call_block(call, rank).offset_bytes;
    void *block = shim_element_at(args->recv, stretch.first, args->type, described->recv);

    if (packs)
        shim_pack(block, stretch.count, args->type, described->recv, dense);
    else
        shim_unpack(dense, block, stretch.count, args->type, described->recv);
}

static int run_allgather(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_call *described, struct core_call *call)
{
    if (args->coll == CORE_ALLGATHERV)
        shim_lay_blocks(comm, args, described->recv.element_bytes, false, call);

    struct core_block own = core_call_block(call, comm->group.rank);
    char *own_bytes = (char *)call->recv + own.offset_bytes;
    bool sends = shim_args_send(args);

    if (sends)
        shim_pack(args->send, args->send_count, args->send_type, described->send, own_bytes);
    else
        copy_block(true, args, described, call, comm->group.rank);
    call->send = own_bytes;

    int status = run_dense(comm, call);
    for (int rank = 0; status == CORE_OK && rank < comm->group.size; rank++)
        if (sends || rank != comm->group.rank)
            copy_block(false, args, described, call, rank);
    return status;
}

static int run_on_copy(struct shim_comm *comm, const struct shim_args *args,
                       const struct shim_call *described)
{
    _Alignas(64) char small[SMALL_BYTES];
    struct core_call call = described->call;
    struct scratch *scratch = call.bytes <= sizeof small ? NULL : take_scratch(call.bytes);
    int status;

    call.send = call.recv = scratch ? scratch->data : small;
    if (call.coll == CORE_BCAST)
        status = run_bcast(comm, args, described, &call);
    else if (call.coll == CORE_ALLTOALL)
        status = run_alltoall(comm, args, described, &call);
    else if (core_coll_reduces(call.coll))
        status = run_reduction(comm, args, described, &call);
    else
        status = run_allgather(comm, args, described, &call);
    if (scratch)
        return_scratch(scratch);
    return status;
}

int shim_run_packed(struct shim_comm *comm, const struct shim_args *args,
                    const struct shim_call *described)
{
    int status = CORE_OK;

    if (described->is_ragged) {
        if (shim_world.has_gpu)
            status = group_device_decline(&comm->group, &described->call, true);
        return status == CORE_OK ? group_dissent(&comm->group, args->coll) : status;
    }
    if (described->call.bytes > SMALL_BYTES && !described->call.reduction &&
        shim_run_piecewise(comm, args, described, &status))
        return status;
    return run_on_copy(comm, args, described);
}
