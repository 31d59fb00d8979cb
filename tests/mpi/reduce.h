/* Prepares one planned reduction, and checks every element against the serial reference. */
#pragma once

#include "tests/mpi/arguments.h"

/* Inputs repeat after this many elements, which keeps the reference cheap. A prime, so that data
 * that lands a chunk or a block away from its place is seen. */
#define PERIOD ((size_t)251)

static inline struct value planned_input(const struct plan *plan, int size, int rank, size_t index)
{
    uint64_t bits = mix(plan_data_seed(plan) + (uint64_t)rank, index % PERIOD);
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

static inline int call_reduction(const struct plan *plan, const void *send, void *recv,
                                 const int *counts)
{
    return call_blocking(&(struct arguments){plan->coll,
                                             {(void *)send},
                                             {recv, plan->count, plan->type->handle, counts},
                                             ops[plan->op].handle,
                                             plan->root,
                                             plan->comm});
}

/* Fills in the counts and this rank's part of the result. Returns the elements of the input. */
static inline size_t divide_reduction(struct call *call)
{
    const struct plan *plan = &call->plan;
    size_t total = plan_counts(plan, call->counts);
    int rank = rank_in(plan->comm);

    call->result_count = plan_operands(plan) > 0 ? (size_t)call->counts[rank] : 0;
    for (int peer = 0; has_blocks(plan->coll) && peer < rank; peer++)
        call->result_start += (size_t)call->counts[peer];
    return has_blocks(plan->coll) ? total : (size_t)plan->count;
}

static inline void prepare_reduction(struct call *call)
{
    const struct plan *plan = &call->plan;
    uint64_t local = plan_local_seed(plan);
    size_t extent = plan->type->extent, total = divide_reduction(call);
    bool receives = plan_operands(plan) > 0;
    bool in_place = (receives || plan->coll == EXSCAN) && plan_in_place(plan, &local);
    struct buffer send = buffer_new(plan, in_place ? 0 : total * extent, &local);
    struct buffer recv = buffer_new(plan, (in_place ? total : call->result_count) * extent, &local);

    fill_input(plan, in_place ? recv.data : send.data, total);
    memcpy(send.want, send.data, send.bytes);
    memcpy(recv.want, recv.data, recv.bytes);

    call->send = send;
    call->recv = recv;
    call->arguments.send.buffer = in_place ? MPI_IN_PLACE : send.data;
    call->arguments.recv =
        (struct given){plan->coll != REDUCE || receives || one_in(&local, 2) ? recv.data : NULL,
                       plan->count, plan->type->handle, call->counts};
    call->arguments.op = ops[plan->op].handle;
}

/* Returns a hash of this rank's result if the plan is rough, else 0. */
static inline uint64_t check_reduction(const struct call *call)
{
    const struct plan *plan = &call->plan;
    uint64_t hash = 0;

    check_result(plan, call->recv.data, call->result_start, call->result_count);
    for (size_t at = 0; plan->rough && at < call->result_count * plan->type->extent;
         at += sizeof(uint32_t)) {
        uint32_t word;

        memcpy(&word, call->recv.data + at, sizeof(word));
        hash = hash * 0x100000001b3U + word;
    }
    if (plan_operands(plan) > 0 || plan->tame)
        memcpy(call->recv.want, call->recv.data, call->recv.bytes);
    return hash;
}
