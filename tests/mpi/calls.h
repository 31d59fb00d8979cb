/* Makes and checks any planned call. */
#pragma once

#include "tests/mpi/edges.h"
#include "tests/mpi/user_op.h"

static inline const struct type *type_of(MPI_Datatype handle)
{
    const struct type *type = types;

    while (type->handle != handle)
        type++;
    return type;
}

/* Adds the plan to what this thread is doing. Returns where that ended before. */
static inline char *doing_also(const struct plan *plan)
{
    size_t length = strlen(doing);

    snprintf(doing + length, sizeof(doing) - length, ": %s of %d %s, %s, root %d, as rank %d of %d",
             coll_names[plan->coll], plan->count, plan->type->name,
             plan->user ? "a user's op" : ops[plan->op].name, plan->root, rank_in(plan->comm),
             size_of(plan->comm));
    return doing + length;
}

static inline struct call *call_new(const struct plan *plan)
{
    struct call *call = allocate(sizeof *call);

    REQUIRE(size_of(plan->comm) <= MAX_RANKS);
    call->plan = *plan;
    call->arguments = (struct arguments){plan->coll, .root = plan->root, .comm = plan->comm};
    call->user_op = MPI_OP_NULL;
    if (reduces(plan->coll))
        (plan->user ? prepare_user_op : prepare_reduction)(call);
    else if (plan->coll == BCAST)
        prepare_bcast(call);
    else if (plan->coll != BARRIER)
        (plan->coll < NINE_COUNT ? prepare_exchange : prepare_edges)(call);
    return call;
}

/* Of a call that has been made. Returns a hash of this rank's result if the plan is rough, else 0.
 */
static inline uint64_t call_check(const struct call *call)
{
    uint64_t hash = 0;

    if (reduces(call->plan.coll) && call->plan.user)
        excuse_leftovers(call);
    else if (reduces(call->plan.coll))
        hash = check_reduction(call);
    buffer_check(&call->send, "send");
    buffer_check(&call->recv, "receive");
    return hash;
}

static inline void call_free_handles(struct call *call)
{
    while (call->type_count > 0)
        MPI_Type_free(&call->types[--call->type_count]);
    if (call->user_op != MPI_OP_NULL)
        MPI_Op_free(&call->user_op);
}

static inline void call_free(struct call *call)
{
    call_free_handles(call);
    if (reduces(call->plan.coll) && call->plan.user)
        forget_op_type(call->memory[0]);
    for (size_t i = 0; i < CORE_LENGTH(call->memory); i++)
        free(call->memory[i]);
    free(call->send.memory);
    free(call->recv.memory);
    free(call);
}

/* Makes the blocking call. Returns what call_check() does. */
static inline uint64_t check_call(const struct plan *plan)
{
    char *end = doing_also(plan);
    struct call *call = call_new(plan);
    uint64_t hash;

    REQUIRE_EQUAL(call_blocking(&call->arguments), MPI_SUCCESS);
    hash = call_check(call);
    call_free(call);
    *end = '\0';
    return hash;
}

/* One call on ints that is right on any route, stock MPI's too. */
static inline void check_plain(MPI_Comm comm, enum coll coll, int count, uint64_t seed)
{
    check_call(&(struct plan){comm, coll, type_of(MPI_INT), SUM, count,
                              (int)(seed % (uint64_t)size_of(comm)), seed, .tame = true});
}

/* The nine that are served on every route. */
static inline void check_every_collective(MPI_Comm comm, int count, uint64_t seed)
{
    for (enum coll coll = 0; coll < NINE_COUNT; coll++)
        check_plain(comm, coll, count, seed + coll);
}
