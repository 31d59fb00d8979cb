#include "shim/datatype/user_op.h"

#include "core/scratch.h"
#include "shim/datatype/footprint.h"
#include "shim/datatype/mirror.h"
#include "shim/datatype/types.h"

#include <limits.h>
#include <string.h>

#define LONG_BYTES (32 * CORE_KIB)

/* With more than this in gaps, a type spans allocations, and perhaps more than can be allocated. */
#define FAR_BYTES CORE_GIB

/* The buffers are numbers, since they may lie anywhere around MPI_BOTTOM. */
static void call_op(struct shim_user_op *self, uintptr_t in, uintptr_t inout, size_t count,
                    MPI_Aint extent)
{
    for (size_t done = 0; done < count && self->status == CORE_OK; done += INT_MAX) {
        uintptr_t at = done * (uintptr_t)extent;

        self->status = mpi_status(pmpi.Reduce_local((void *)(in + at), (void *)(inout + at),
                                                    (int)core_min(count - done, INT_MAX),
                                                    self->type, self->op),
                                  "call the program's op");
    }
}

/* Where elements lie around their buffer's address. A function may touch all of an extent, as it
 * does in assigning a struct. */
struct room {
    MPI_Aint extent, lower;
    size_t bytes;
};

static struct room room_for(MPI_Datatype type, size_t count)
{
    MPI_Aint lower, extent, true_lower, true_extent;

    pmpi.Type_get_extent(type, &lower, &extent);
    pmpi.Type_get_true_extent(type, &true_lower, &true_extent);

    MPI_Aint reach = (MPI_Aint)(count - 1) * extent, low = true_lower,
             high = true_lower + true_extent;

    /* Bounds that are far from the data say nothing of it, as in a type of absolute addresses. */
    if (lower < low && lower + extent >= low)
        low = lower;
    if (lower <= high && lower + extent > high)
        high = lower + extent;
    low += reach < 0 ? reach : 0;
    high += (reach > 0 ? reach : 0) + CORE_LINE_BYTES;

    low &= -(MPI_Aint)CORE_LINE_BYTES; /* so that the address is aligned */
    return (struct room){extent, low, core_round_up((size_t)(high - low), CORE_LINE_BYTES)};
}

/* Memory for elements as their type lays them out. */
struct spread {
    uintptr_t address;
    struct core_scratch scratch;
    struct shim_mirror mirror;
};

/* Whatever it returns, spread_close must follow. */
static int spread_open(const struct shim_user_op *self, struct room room, size_t count,
                       enum core_scratch_use use, struct spread *out_spread)
{
    bool is_far = room.bytes > FAR_BYTES + count * self->reduction.element_bytes &&
                  !shim_footprint_is_array(self->type);
    struct shim_mirror *mirror = &out_spread->mirror;

    *mirror = (struct shim_mirror){0};
    out_spread->scratch.large = NULL;
    if (is_far &&
        shim_footprint_visit(self->type, count, 0, shim_mirror_cover, mirror) == CORE_OK) {
        int status = shim_mirror_map(mirror);

        out_spread->address = (uintptr_t)mirror->shift;
        return status;
    }

    char *memory = core_scratch_take(&out_spread->scratch, use, room.bytes);
    out_spread->address = (uintptr_t)memory - (uintptr_t)room.lower;
    return memory ? CORE_OK : CORE_ERR_MEMORY;
}

static void spread_close(struct spread *spread)
{
    core_scratch_give_back(&spread->scratch);
    if (spread->mirror.ranges)
        shim_mirror_free(&spread->mirror);
}

static void reduce_spread(struct shim_user_op *self, void *out, const void *left, const void *right,
                          size_t count)
{
    struct room room = room_for(self->type, count);
    struct spread in, inout;
    int left_status = spread_open(self, room, count, CORE_SCRATCH_LEFT, &in),
        right_status = spread_open(self, room, count, CORE_SCRATCH_RIGHT, &inout);

    if (left_status == CORE_OK && right_status == CORE_OK) {
        shim_unpack(left, (void *)in.address, (MPI_Count)count, self->type, self->layout);
        shim_unpack(right, (void *)inout.address, (MPI_Count)count, self->type, self->layout);
        call_op(self, in.address, inout.address, count, room.extent);
        shim_pack((void *)inout.address, (MPI_Count)count, self->type, self->layout, out);
    } else {
        self->status = CORE_ERR_MEMORY;
    }
    spread_close(&in);
    spread_close(&inout);
}

static void reduce(void *out, const void *left, const void *right, size_t bytes,
                   const struct core_reduction *reduction)
{
    struct shim_user_op *self = (struct shim_user_op *)reduction;
    size_t count = bytes / reduction->element_bytes;

    if (self->layout.dense && out == right)
        call_op(self, (uintptr_t)left, (uintptr_t)out, count, (MPI_Aint)reduction->element_bytes);
    else if (count > 0)
        reduce_spread(self, out, left, right, count);
}

/* Some ops take their buffer as a whole, such as a list to merge, and some write to their left
 * operand. We count on neither being so, except where stock MPI does. */
static void take_liberties(struct shim_user_op *self, enum core_coll coll, bool has_one_each)
{
    int commutes = 0;

    pmpi.Op_commutative(self->op, &commutes);
    if (commutes && has_one_each && (coll == CORE_ALLREDUCE || coll == CORE_REDUCE))
        self->reduction.may_split =
            coll == CORE_REDUCE ? pmpi.quirks.reduce_splits_ops : pmpi.quirks.allreduce_splits_ops;
    self->reduction.spares_left = commutes && coll == CORE_REDUCE && pmpi.quirks.reduce_shows_input;
}

bool shim_user_op_make(enum core_coll coll, MPI_Op op, MPI_Datatype type, MPI_Count count, int size,
                       struct shim_user_op *out_op)
{
    const struct shim_type *known = shim_type_entry(type);
    /* Of two or more, so that an element with room behind it is not dense. */
    struct shim_layout layout = {known->bytes, known->dense_count > 1, NULL};

    if (known->bytes == 0 && !shim_layout_of_derived(type, count + 1, &layout))
        return false;
    *out_op = (struct shim_user_op){{reduce, layout.element_bytes, CORE_TYPE_COUNT, CORE_OP_COUNT,
                                     true, core_coll_scatters(coll), false},
                                    op,
                                    type,
                                    layout,
                                    CORE_OK};
    if ((size_t)count * layout.element_bytes >= LONG_BYTES)
        take_liberties(out_op, coll, count >= size);
    return true;
}
