/* Prepares one planned reduction of 64-bit words with an op of its own, on a type of each rank's
 * own choice, and checks every byte, gaps included. */
#pragma once

#include "tests/mpi/move.h"
#include "tests/mpi/reduce.h"

/* An op's function finds the layout by the handle that it is given. */
struct op_type {
    struct layout layout;
    int least_count; /* Open MPI may call an op with nothing */
    size_t input_count;
    struct op_type *older;
};

static _Thread_local struct op_type *newest_op_type;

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
    const struct op_type *known = newest_op_type;

    while (known && known->layout.handle != type)
        known = known->older;
    REQUIRE_THAT(known, "an op got a datatype that no call has named");

    const struct layout *layout = &known->layout;
    REQUIRE(count >= known->least_count);
    REQUIRE(((uintptr_t)in | (uintptr_t)inout) % sizeof(uint64_t) == 0);
    for (size_t i = 0; i < (size_t)count * (size_t)layout->items; i++)
        *word_at(layout, inout, i) = function(*word_at(layout, in, i), *word_at(layout, inout, i));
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
    return (plan_data_seed(plan) + index) * (2 * (uint64_t)rank + 0x9e3779b97f4a7c15U) | 1;
}

/* The plan's type must be MPI_UINT64_T. Each call has a new op, so handles get reused. */
static inline void prepare_user_op(struct call *call)
{
    struct plan *plan = &call->plan, aligned = {.tame = true};
    uint64_t local = plan_local_seed(plan), shared = mix(plan->seed, 5);
    int items = one_in(&shared, 2) ? 1 : one_in(&shared, 4) ? plan->count : 3;
    int rank = rank_in(plan->comm), operands = plan_operands(plan), given_count = plan->count;
    bool commutes = one_in(&shared, 2);
    enum shape shape = plan->tame ? CONTIGUOUS : (enum shape)draw(&local, SHAPE_COUNT);
    struct layout layout = layout_of(plan,
                                     items == 1 && one_in(&local, 2) ? PLAIN
                                     : shape == PLAIN                ? CONTIGUOUS
                                                                     : shape,
                                     items);

    plan->count = (plan->count + items - 1) / items;
    size_t total = divide_reduction(call);
    bool in_place = (operands > 0 || plan->coll == EXSCAN) && plan_in_place(plan, &local);

    size_t bytes = total * layout_step(plan, &layout) + sizeof(uint64_t);
    struct buffer send = buffer_new(&aligned, bytes, &local),
                  recv = buffer_new(&aligned, bytes, &local);
    for (size_t i = 0; i < total * (size_t)items; i++)
        *word_at(&layout, in_place ? recv.data : send.data, i) = word_of(plan, rank, i);
    memcpy(send.want, send.data, bytes);
    memcpy(recv.want, recv.data, bytes);
    for (size_t i = 0; i < call->result_count * (size_t)items; i++) {
        size_t index = call->result_start * (size_t)items + i;
        uint64_t word = word_of(plan, 0, index);

        for (int from = 1; from < operands; from++)
            word = (commutes ? word_sum : compose)(word, word_of(plan, from, index));
        *word_at(&layout, recv.want, i) = word;
    }

    MPI_Op_create(commutes ? add_words : compose_words, commutes, &call->user_op);
    call->send = send;
    call->recv = recv;
    call->arguments.send.buffer = in_place ? MPI_IN_PLACE : send.data;
    call->arguments.recv = (struct given){recv.data, plan->count, layout.handle, call->counts};
    call->arguments.op = call->user_op;
    call_owns(call, &layout);
    plan->count = given_count;

    struct op_type *known = call->memory[0] = allocate(sizeof *known);
    *known = (struct op_type){layout, !plan->tame, total, newest_op_type};
    newest_op_type = known;
}

/* In place, what is left of the input is undefined. */
static inline void excuse_leftovers(const struct call *call)
{
    const struct op_type *known = call->memory[0];
    size_t items = (size_t)known->layout.items;

    if (call->arguments.send.buffer != MPI_IN_PLACE ||
        (plan_operands(&call->plan) == 0 && !call->plan.tame))
        return;
    for (size_t i = call->result_count * items; i < known->input_count * items; i++)
        *word_at(&known->layout, call->recv.want, i) = *word_at(&known->layout, call->recv.data, i);
}

static inline void forget_op_type(const struct op_type *known)
{
    struct op_type **link = &newest_op_type;

    while (*link != known)
        link = &(*link)->older;
    *link = known->older;
}
