/* A call that packs, and cannot go piecewise, runs in place on a dense scratch buffer. */
#include "shim/pack.h"

#include "group/device.h"
#include "shim/describe.h"
#include "shim/piecewise.h"
#include "shim/span.h"
#include "shm/shm.h"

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

/* What lies past a shorter root's data keeps its value. The data may end inside an element. */
static void fill_with_own(const struct shim_args *args, const struct shim_plan *plan,
                          const struct core_call *call, size_t unfilled_bytes)
{
    char *own = shim_allocate(call->bytes);
    size_t at = call->bytes - unfilled_bytes;

    shim_pack(args->recv, args->count, args->type, plan->recv, own);
    memcpy((char *)call->recv + at, own + at, unfilled_bytes);
    free(own);
}

static int run_bcast(struct shim_comm *comm, const struct shim_args *args,
                     const struct shim_plan *plan, const struct core_call *call)
{
    bool is_root = comm->group.rank == args->root;

    if (is_root)
        shim_pack(args->recv, args->count, args->type, plan->recv, call->recv);
    (void)shm_engine_take_unfilled(comm->group.engine);

    int status = run_dense(comm, call);
    if (status != CORE_OK || is_root)
        return status;

    size_t unfilled_bytes = shm_engine_take_unfilled(comm->group.engine);
    if (unfilled_bytes > 0)
        fill_with_own(args, plan, call, unfilled_bytes);
    shim_unpack(call->recv, args->recv, args->count, args->type, plan->recv);
    return CORE_OK;
}

static int run_reduction(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_plan *plan, const struct core_call *call)
{
    MPI_Count result_count =
        args->coll == CORE_REDUCE_SCATTER ? shim_args_count(args, comm->group.rank) : args->count;

    shim_pack(plan->call.send, shim_whole_count(comm, args), args->type, plan->recv, call->recv);

    int status = run_dense(comm, call);
    if (status == CORE_OK && plan->call.recv)
        shim_unpack(call->recv, args->recv, result_count, args->type, plan->recv);
    return status;
}

static size_t sent_bytes(const struct shim_args *args, const struct shim_plan *plan)
{
    return (size_t)args->send_count * plan->send.element_bytes;
}

/* Packs the send buffer's blocks, and cuts each that is longer than `block_bytes`. */
static void pack_sent(const struct shim_args *args, const struct shim_plan *plan, int blocks,
                      size_t block_bytes, char *out)
{
    size_t bytes = sent_bytes(args, plan);
    char *whole = bytes > block_bytes ? shim_allocate(bytes * (size_t)blocks) : out;

    shim_pack(args->send, args->send_count * blocks, args->send_type, plan->send, whole);
    if (whole == out)
        return;
    for (size_t block = 0; block < (size_t)blocks; block++)
        memcpy(out + block * block_bytes, whole + block * bytes, block_bytes);
    free(whole);
}

static int run_alltoall(struct shim_comm *comm, const struct shim_args *args,
                        const struct shim_plan *plan, const struct core_call *call)
{
    int size = comm->group.size;

    if (args->send == MPI_IN_PLACE)
        shim_pack(args->recv, args->count * size, args->type, plan->recv, call->recv);
    else
        pack_sent(args, plan, size, call->block_bytes, call->recv);

    int status = run_dense(comm, call);
    if (status == CORE_OK)
        shim_unpack(call->recv, args->recv, args->count * size, args->type, plan->recv);
    return status;
}

/* Copies one rank's block between the program's receive buffer and the call's. */
static void copy_block(bool packs, const struct shim_args *args, const struct shim_plan *plan,
                       const struct core_call *call, int rank)
{
    struct shim_stretch stretch = shim_block_of(args, rank);
    MPI_Aint lower, extent;
    char *dense = (char *)call->recv + core_call_block(call, rank).offset_bytes;

    if (plan->recv.decoded)
        extent = plan->recv.decoded->extent;
    else
        pmpi.Type_get_extent(args->type, &lower, &extent);
    void *block = (void *)((MPI_Aint)args->recv + stretch.first * extent);
    if (packs)
        shim_pack(block, stretch.count, args->type, plan->recv, dense);
    else
        shim_unpack(dense, block, stretch.count, args->type, plan->recv);
}

static int run_allgather(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_plan *plan, struct core_call *call)
{
    if (args->coll == CORE_ALLGATHERV)
        shim_lay_blocks(comm, args, plan->recv.element_bytes, false, call);

    struct core_block own = core_call_block(call, comm->group.rank);
    char *own_bytes = (char *)call->recv + own.offset_bytes;
    bool sends = shim_args_send(args);

    if (!sends || sent_bytes(args, plan) < own.bytes)
        copy_block(true, args, plan, call, comm->group.rank);
    if (sends)
        pack_sent(args, plan, 1, own.bytes, own_bytes);
    call->send = own_bytes;

    int status = run_dense(comm, call);
    for (int rank = 0; status == CORE_OK && rank < comm->group.size; rank++)
        if (sends || rank != comm->group.rank)
            copy_block(false, args, plan, call, rank);
    return status;
}

static int run_on_copy(struct shim_comm *comm, const struct shim_args *args,
                       const struct shim_plan *plan)
{
    _Alignas(64) char small[SMALL_BYTES];
    struct core_call call = plan->call;
    struct scratch *scratch = call.bytes <= sizeof small ? NULL : take_scratch(call.bytes);
    int status;

    call.send = call.recv = scratch ? scratch->data : small;
    if (call.coll == CORE_BCAST)
        status = run_bcast(comm, args, plan, &call);
    else if (call.coll == CORE_ALLTOALL)
        status = run_alltoall(comm, args, plan, &call);
    else if (core_coll_reduces(call.coll))
        status = run_reduction(comm, args, plan, &call);
    else
        status = run_allgather(comm, args, plan, &call);
    if (scratch)
        return_scratch(scratch);
    return status;
}

int shim_run_packed(struct shim_comm *comm, const struct shim_args *args,
                    const struct shim_plan *plan)
{
    size_t expected = core_call_block(&plan->call, comm->group.rank).bytes;
    size_t sent = shim_args_send(args) ? sent_bytes(args, plan) : expected;
    int status;

    if (plan->call.bytes > SMALL_BYTES && !plan->call.reduction && sent == expected &&
        shim_run_piecewise(comm, args, plan, &status))
        return status;
    status = run_on_copy(comm, args, plan);
    if (status != CORE_OK || sent <= expected)
        return status;
    return core_fail(CORE_ERR_ARGUMENT,
                     "this rank sends a block of %zu bytes, but the ranks expect %zu", sent,
                     expected);
}
