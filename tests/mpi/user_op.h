/* Makes one planned reduction of 64-bit words with an op of its own, on a type of each rank's own
 * choice, and checks every byte, gaps included. */
#pragma once

#include "tests/mpi/move.h"
#include "tests/mpi/reduce.h"

static _Thread_local const struct layout *op_layout;
static _Thread_local int op_least_count; /* Open MPI may call an op with nothing */

/* A word is the map x -> low * x + high. Composing them does not commute. */
static inline uint64_t compose(uint64_t left, uint64_t right)
{
    uint32_t factor = (uint32_t)left * (uint32_t)right,
             term = (uint32_t)right * (uint32_t)(left >> 32) + (uint32_t)(right >> 32);

    return (uint64_t)term << 32 | factor;
}

static inline uint64_t word_sum(uint64_t left, uint64_t right)
{
    return left + right;
}

static inline uint64_t *word_at(const struct layout *layout, void *data, size_t index)
{
    return (uint64_t *)data + layout_position(layout, index);
}

static inline void apply_to_words(uint64_t (*function)(uint64_t, uint64_t), void *in, void *inout,
                                  int count, MPI_Datatype type)
{
    REQUIRE(op_layout && type == op_layout->handle && count >= op_least_count);
    REQUIRE(((uintptr_t)in | (uintptr_t)inout) % sizeof(uint64_t) == 0);
    for (size_t i = 0; i < (size_t)count * (size_t)op_layout->items; i++)
        *word_at(op_layout, inout, i) =
            function(*word_at(op_layout, in, i), *word_at(op_layout, inout, i));
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static inline void compose_words(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply_to_words(compose, in, inout, *count, *type);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static inline void add_words(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply_to_words(word_sum, in, inout, *count, *type);
}

static inline uint64_t word_of(const struct plan *plan, int rank, size_t index)
{
    return (plan->seed + index) * (2 * (uint64_t)rank + 0x9e3779b97f4a7c15U) | 1;
}

/* The plan's type must be MPI_UINT64_T. Each call has a new op, so handles get reused. */
static inline void check_user_op(const struct plan *given)
{
    struct plan plan = *given, aligned = {.tame = true};
    uint64_t local = plan_local_seed(&plan), shared = mix(plan.seed, 5);
    int items = one_in(&shared, 2)   ? 1
                : one_in(&shared, 4) ? plan.count
                                     : 3,
        rank = rank_in(plan.comm), counts[MAX_RANKS] = {0};
    bool commutes = one_in(&shared, 2);
    enum shape shape = plan.tame ? CONTIGUOUS : (enum shape)draw(&local, SHAPE_COUNT);
    struct layout layout = layout_of(&plan,
                                     items == 1 && one_in(&local, 2) ? PLAIN
                                     : shape == PLAIN                ? CONTIGUOUS
                                                                     : shape,
                                     items);
    MPI_Op op;

    plan.count = (plan.count + items - 1) / items;
    size_t first = 0, total = plan_counts(&plan, counts), operands = (size_t)plan_operands(&plan);
    bool in_place = (operands > 0 || plan.coll == EXSCAN) && plan_in_place(&plan, &local);

    total = has_blocks(plan.coll) ? total : (size_t)plan.count;
    for (int peer = 0; has_blocks(plan.coll) && peer < rank; peer++)
        first += (size_t)counts[peer] * (size_t)items;

    size_t bytes = total * layout_step(&plan, &layout) + sizeof(uint64_t);
    struct buffer send = buffer_new(&aligned, bytes, &local),
                  recv = buffer_new(&aligned, bytes, &local);
    for (size_t i = 0; i < total * (size_t)items; i++)
        *word_at(&layout, in_place ? recv.data : send.data, i) = word_of(&plan, rank, i);
    memcpy(send.want, send.data, bytes);
    memcpy(recv.want, recv.data, bytes);

    MPI_Op_create(commutes ? add_words : compose_words, commutes, &op);
    op_layout = &layout;
    op_least_count = !plan.tame;
    REQUIRE_EQUAL(call_reduction_of(&plan, in_place ? MPI_IN_PLACE : send.data, recv.data, counts,
                                    layout.handle, op),
                  MPI_SUCCESS);
    op_layout = NULL;
    MPI_Op_free(&op);

    /* In place, what is left of the input is undefined. */
    for (size_t i = 0; in_place && (operands > 0 || plan.tame) && i < total * (size_t)items; i++)
        *word_at(&layout, recv.want, i) = *word_at(&layout, recv.data, i);
    for (size_t i = 0; operands > 0 && i < (size_t)counts[rank] * (size_t)items; i++) {
        uint64_t word = word_of(&plan, 0, first + i);

        for (int from = 1; from < (int)operands; from++)
            word = (commutes ? word_sum : compose)(word, word_of(&plan, from, first + i));
        *word_at(&layout, recv.want, i) = word;
    }
    buffer_finish(&send, "send");
    buffer_finish(&recv, "receive");
    layout_free(&layout);
}
