/*
 * A described call as a task of shm/board/board.h, with all that goes before and after that. It
 * keeps none of the program's lists, and may run many times.
 */
#pragma once

#include "shim/pack/pieces.h"
#include "shm/board/board.h"

/* A reduction in the program's terms. */
struct shim_sum {
    const void *send;
    void *recv;
    MPI_Count count, result_count;
    MPI_Datatype type;
    struct shim_layout layout;
    size_t result_bytes;
    char *input;  /* a packed copy, or NULL */
    char *result; /* dense; may be `recv` */
    /* If the task only brings the operands: */
    const struct core_reduction *reduction;
    char *operands; /* all but the last, which is `result` */
    size_t stride_bytes;
    int operand_count;
    int radix; /* of the order in which they are combined; 0 for rank order */
};

struct shim_plan {
    struct shm_task task;
    struct core_edges edges;
    /* Of shim/requests/route.c. */
    struct core_deed deed;
    bool votes;
    bool may_repeat; /* this rank has nothing against the call */

    bool packs_blocks, has_sum, has_user_op;
    struct shim_sum sum;
    struct shim_user_op user_op;
    struct shim_packer packer;
    struct core_scratch lists, copies;
};

/* For a call that is SHIM_FIT. */
void shim_plan_make(struct shim_plan *plan, const struct shim_comm *comm,
                    const struct shim_args *args, const struct shim_call *described)
    PER_ABI(shim_plan_make);

/* In place of that, for a reduction with no task: the caller gathers all ranks' `sum.input`.
 * Returns room for them, back to back. */
char *shim_plan_make_gathered(struct shim_plan *plan, const struct shim_comm *comm,
                              const struct shim_args *args, const struct shim_call *described)
    PER_ABI(shim_plan_make_gathered);

CORE_INLINE void shim_plan_free(struct shim_plan *plan)
{
    core_scratch_give_back(&plan->copies);
    core_scratch_give_back(&plan->lists);
}

/* Whether the next two have anything to do. They then use the call's types and op. */
CORE_INLINE bool shim_plan_is_indirect(const struct shim_plan *plan)
{
    return plan->packs_blocks || plan->has_sum;
}

/* Before the task starts, and after it has ended with `status`. The second may run the program's
 * op, and returns the call's status. */
void shim_plan_pack(struct shim_plan *plan) PER_ABI(shim_plan_pack);
int shim_plan_unpack(struct shim_plan *plan, int status) PER_ABI(shim_plan_unpack);
