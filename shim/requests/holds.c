#include "shim/requests/holds.h"

#include "shim/comm/peers.h"
#include "shim/datatype/types.h"
#include "shim/requests/lock.h"
#include "shim/requests/requests.h"
#include "shim/world.h"

#include <stdlib.h>

/* Handles are widened, and only compared, so one that the call does not use may be rubbish. */
struct shim_hold {
    struct shim_hold *next, **link;
    struct debt *debts;
    size_t count;
    uintptr_t handles[];
};

/* A free that has yet to be made. */
struct debt {
    struct debt *next;
    shim_function *free;
    union {
        MPI_Datatype type;
        MPI_Op op;
    };
    uintptr_t handle;
};

static struct shim_hold *holds;
static struct debt *_Atomic due;

static void add_types(struct shim_hold *hold, const MPI_Datatype *types, int count)
{
    for (int i = 0; i < count; i++)
        if (shim_type_entry(types[i])->bytes == 0)
            hold->handles[hold->count++] = (uintptr_t)types[i];
}

struct shim_hold *shim_hold_make(const struct shim_args *args)
{
    struct shim_degrees degrees =
        args->types ? shim_degrees_of(args->comm, args->coll) : (struct shim_degrees){0};
    size_t bytes =
        sizeof(struct shim_hold) + (size_t)(3 + degrees.sends + degrees.recvs) * sizeof(uintptr_t);
    struct shim_hold *hold = malloc(bytes); /* an aligned block would cost a fifth of the call */

    if (!hold) {
        core_error_set("out of memory for a request");
        shim_world_stop(true);
    }
    *hold = (struct shim_hold){holds, &holds, NULL, 0};
    if (args->op && shim_op_find(args->op) == CORE_OP_COUNT)
        hold->handles[hold->count++] = (uintptr_t)args->op;
    add_types(hold, (MPI_Datatype[]){args->type, args->send_type}, 2);
    add_types(hold, args->types, degrees.recvs);
    if (args->send != MPI_IN_PLACE && args->send_types)
        add_types(hold, args->send_types, degrees.sends);
    if (holds)
        holds->link = &hold->next;
    shim_request_state.counts[SHIM_HOLDING]++;
    return holds = hold;
}

static struct shim_hold *holder_of(uintptr_t handle)
{
    for (struct shim_hold *hold = holds; hold && handle; hold = hold->next)
        for (size_t i = 0; i < hold->count; i++)
            if (hold->handles[i] == handle)
                return hold;
    return NULL;
}

void shim_hold_end(struct shim_hold *hold)
{
    *hold->link = hold->next;
    if (hold->next)
        hold->next->link = hold->link;
    for (struct debt *debt = hold->debts, *next; debt; debt = next) {
        struct shim_hold *heir = holder_of(debt->handle);

        next = debt->next;
        debt->next = heir ? heir->debts : due;
        if (heir)
            heir->debts = debt;
        else
            due = debt;
    }
    shim_request_state.counts[SHIM_HOLDING]--;
    free(hold);
}

void shim_holds_settle(void)
{
    while (CORE_UNLIKELY(atomic_load_explicit(&due, memory_order_relaxed))) {
        shim_lock_take();
        struct debt *debt = due;

        if (debt)
            due = debt->next;
        shim_lock_give();
        if (debt)
            ((int (*)(void *))debt->free)(&debt->type);
        free(debt);
    }
}

static bool defer(struct debt debt)
{
    shim_lock_take();
    struct shim_hold *hold = holder_of(debt.handle);

    if (hold) {
        debt.next = hold->debts;
        *(hold->debts = shim_allocate(sizeof debt)) = debt;
    }
    shim_lock_give();
    return hold;
}

int shim_free_type(const uintptr_t *words, shim_function *next)
{
    MPI_Datatype *type = (MPI_Datatype *)words[0];

    if (!type || *type == pmpi.type_null ||
        !defer((struct debt){.free = next, .type = *type, .handle = (uintptr_t)*type}))
        return ((int (*)(MPI_Datatype *))next)(type);
    *type = pmpi.type_null;
    return MPI_SUCCESS;
}

int shim_free_op(const uintptr_t *words, shim_function *next)
{
    MPI_Op *op = (MPI_Op *)words[0];

    if (!op || !defer((struct debt){.free = next, .op = *op, .handle = (uintptr_t)*op}))
        return ((int (*)(MPI_Op *))next)(op);
    *op = pmpi.op_null;
    return MPI_SUCCESS;
}
