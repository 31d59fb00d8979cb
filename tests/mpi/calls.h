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

/* Returns a hash of this rank's result if the plan is rough, else 0. */
static inline uint64_t check_call(const struct plan *plan)
{
    size_t length = strlen(doing);
    uint64_t hash = 0;

    REQUIRE(size_of(plan->comm) <= MAX_RANKS);
    snprintf(doing + length, sizeof(doing) - length, ": %s of %d %s, %s, root %d, as rank %d of %d",
             coll_names[plan->coll], plan->count, plan->type->name,
             plan->user ? "a user's op" : ops[plan->op].name, plan->root, rank_in(plan->comm),
             size_of(plan->comm));
    if (plan->coll == BARRIER)
        REQUIRE_EQUAL(MPI_Barrier(plan->comm), MPI_SUCCESS);
    else if (plan->coll == BCAST)
        check_bcast(plan);
    else if (!reduces(plan->coll))
        (plan->coll < NINE_COUNT ? check_exchange : check_edges)(plan);
    else if (plan->user)
        check_user_op(plan);
    else
        hash = check_reduction(plan);
    doing[length] = '\0';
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
