/* Makes one planned reduction and checks every element against the serial reference. */
#pragma once

#include "tests/mpi/plan.h"

/* Inputs repeat after this many elements, which keeps the reference cheap. A prime, so that data
 * that lands a chunk or a block away from its place is seen. */
#define PERIOD ((size_t)251)

static inline struct value planned_input(const struct plan *plan, int size, int rank, size_t index)
{
    uint64_t bits = mix(plan->seed + (uint64_t)rank, index % PERIOD);
    struct value value = input(plan->type, plan->op, size, plan->tame, bits);

    if (plan->rough)
        value.first /= 7;
    return value;
}

static inline void fill_input(const struct plan *plan, char *data, size_t count)
{
    size_t extent = plan->type->extent;
    int rank = rank_in(plan->comm), size = size_of(plan->comm);

    for (size_t i = 0; i < core_min(count, PERIOD); i++)
        store(plan->type, data + i * extent, planned_input(plan, size, rank, i));
    for (size_t i = PERIOD; i < count; i += PERIOD)
        memcpy(data + i * extent, data, core_min(PERIOD, count - i) * extent);
}

/* Checks `count` elements of the result, which start at element `first` of the whole. */
static inline void check_result(const struct plan *plan, const char *data, size_t first,
                                size_t count)
{
    const struct type *type = plan->type;
    int size = size_of(plan->comm);
    long double epsilon = type->first.bytes == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
    long double tolerance = plan->rough ? 18 * epsilon * size * size : 0; /* inputs are below 18 */
    struct value wanted[PERIOD];
    size_t known = core_min(count, PERIOD);

    for (size_t i = 0; i < known; i++) {
        wanted[i] = planned_input(plan, size, 0, first + i);
        for (int rank = 1; rank < plan_operands(plan); rank++)
            wanted[i] =
                combine(type, plan->op, wanted[i], planned_input(plan, size, rank, first + i));
    }
    for (size_t start = 0; start < count; start += PERIOD) {
        const char *run = data + start * type->extent;
        size_t length = core_min(PERIOD, count - start);

        if (start > 0 && memcmp(run, run - PERIOD * type->extent, length * type->extent) == 0)
            continue;
        for (size_t i = 0; i < length && i < known; i++) {
            struct value got = load(type, run + i * type->extent), want = wanted[i];

            REQUIRE_THAT(fabsl(got.first - want.first) <= tolerance && got.second == want.second,
                         "element %zu of %zu is (%.21Lg, %Lg), not (%.21Lg, %Lg)", start + i, count,
                         got.first, got.second, want.first, want.second);
        }
    }
}

static inline int call_reduction_of(const struct plan *plan, const void *send, void *recv,
                                    const int *counts, MPI_Datatype type, MPI_Op op)
{
    switch (plan->coll) {
    case ALLREDUCE:
        return MPI_Allreduce(send, recv, plan->count, type, op, plan->comm);
    case REDUCE:
        return MPI_Reduce(send, recv, plan->count, type, op, plan->root, plan->comm);
    case REDUCE_SCATTER:
        return MPI_Reduce_scatter(send, recv, counts, type, op, plan->comm);
    case SCAN:
        return MPI_Scan(send, recv, plan->count, type, op, plan->comm);
    case EXSCAN:
        return MPI_Exscan(send, recv, plan->count, type, op, plan->comm);
    default:
        return MPI_Reduce_scatter_block(send, recv, plan->count, type, op, plan->comm);
    }
}

static inline int call_reduction(const struct plan *plan, const void *send, void *recv,
                                 const int *counts)
{
    return call_reduction_of(plan, send, recv, counts, plan->type->handle, ops[plan->op].handle);
}

/* Returns a hash of this rank's result if the plan is rough, else 0. */
static inline uint64_t check_reduction(const struct plan *plan)
{
    uint64_t local = plan_local_seed(plan), hash = 0;
    int rank = rank_in(plan->comm), counts[MAX_RANKS] = {0};
    size_t extent = plan->type->extent, first = 0, total = plan_counts(plan, counts);
    bool receives = plan_operands(plan) > 0;
    bool in_place = (receives || plan->coll == EXSCAN) && plan_in_place(plan, &local);
    size_t count = receives ? (size_t)counts[rank] : 0;
    struct buffer send, recv;

    if (!has_blocks(plan->coll))
        total = (size_t)plan->count;
    for (int peer = 0; has_blocks(plan->coll) && peer < rank; peer++)
        first += (size_t)counts[peer];
    send = buffer_new(plan, in_place ? 0 : total * extent, &local);
    recv = buffer_new(plan, (in_place ? total : count) * extent, &local);
    fill_input(plan, in_place ? recv.data : send.data, total);
    memcpy(send.want, send.data, send.bytes);
    memcpy(recv.want, recv.data, recv.bytes);

    REQUIRE_EQUAL(
        call_reduction(plan, in_place ? MPI_IN_PLACE : send.data,
                       plan->coll != REDUCE || receives || one_in(&local, 2) ? recv.data : NULL,
                       counts),
        MPI_SUCCESS);

    check_result(plan, recv.data, first, count);
    for (size_t at = 0; plan->rough && at < count * extent; at += sizeof(uint32_t)) {
        uint32_t word;

        memcpy(&word, recv.data + at, sizeof(word));
        hash = hash * 0x100000001b3U + word;
    }
    if (receives || plan->tame)
        memcpy(recv.want, recv.data, recv.bytes);
    buffer_finish(&send, "send");
    buffer_finish(&recv, "receive");
    return hash;
}
