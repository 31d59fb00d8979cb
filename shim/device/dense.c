#include "shim/device/dense.h"

#include "shim/datatype/layout.h"
#include "shim/world.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

/* One allocation, in which the lists and then the data follow. */
struct shim_dense {
    char *data;
    int block_count;
    struct block {
        void *address;
        MPI_Count count;
        MPI_Datatype type;
        struct shim_layout layout;
    } blocks[];
};

/* It is never freed, since Open MPI reads a request's list of types when it frees the request. */
static const MPI_Datatype *list_of_bytes(int count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct list {
        struct list *shorter;
        int count;
        MPI_Datatype types[];
    } * longest;

    pthread_mutex_lock(&lock);
    if (!longest || longest->count < count) {
        struct list *list = shim_allocate(sizeof *list + 2 * (size_t)count * sizeof(MPI_Datatype));

        list->shorter = longest;
        for (list->count = 0; list->count < 2 * count; list->count++)
            list->types[list->count] = pmpi.byte;
        longest = list;
    }

    const MPI_Datatype *types = longest->types;
    pthread_mutex_unlock(&lock);
    return types;
}

/* False if MPI would reject it. */
static bool find_block(const struct shim_side *side, int index, struct block *out_block)
{
    struct block block = {NULL, shim_side_count(side, index), shim_side_type(side, index), {0}};

    if (block.count < 0 ||
        (block.count > 0 && !shim_layout_of_derived(block.type, block.count, &block.layout)))
        return false;
    if (block.count > 0)
        block.address =
            (void *)shim_side_address(side, index, shim_extent_of(block.type, block.layout));
    *out_block = block;
    return true;
}

static size_t bytes_of(const struct block *block)
{
    return (size_t)block->count * block->layout.element_bytes;
}

static void set_item(void *list, bool is_wide, int index, size_t value)
{
    _Static_assert(sizeof(MPI_Count) == sizeof(MPI_Aint), "wide lists are alike");
    if (is_wide)
        ((MPI_Count *)list)[index] = (MPI_Count)value;
    else
        ((int *)list)[index] = (int)value;
}

/* Elements keep their size, as Open MPI cuts messages by it. Blocks with types of their own are
 * counted in bytes. */
struct shim_dense *shim_dense_make(const struct shim_side *side, int block_count,
                                   struct shim_side *out_side)
{
    bool is_typed = side->blocks == CORE_BLOCKS_TYPED;
    size_t bytes = 0, unit_bytes = 1, count = (size_t)block_count;
    struct block block;

    for (int index = 0; index < block_count; index++) {
        if (!find_block(side, index, &block))
            return NULL;
        bytes += bytes_of(&block);
        unit_bytes = is_typed ? 1 : core_max(unit_bytes, block.layout.element_bytes);
    }
    if (unit_bytes > INT_MAX || (side->blocks >= CORE_BLOCKS_UNEVEN && !side->has_wide_counts &&
                                 bytes / unit_bytes > INT_MAX))
        return NULL;

    struct shim_dense *dense =
        shim_allocate(sizeof *dense + count * (sizeof block + 2 * sizeof(MPI_Count)) + bytes);
    MPI_Count *counts = (MPI_Count *)(dense->blocks + count), *displacements = counts + count;

    dense->data = (char *)(displacements + count);
    dense->block_count = block_count;
    for (size_t index = 0, at = 0; index < count; index++) {
        find_block(side, (int)index, &dense->blocks[index]);

        size_t units = bytes_of(&dense->blocks[index]) / unit_bytes;
        set_item(counts, side->has_wide_counts, (int)index, units);
        set_item(displacements, side->has_wide_displacements, (int)index, at);
        at += units;
    }
    *out_side = *side;
    out_side->address = (uintptr_t)dense->data;
    out_side->counts = counts;
    out_side->displacements = displacements;
    if (is_typed) {
        out_side->types = list_of_bytes(block_count);
    } else {
        pmpi.Type_contiguous((int)unit_bytes, pmpi.byte, &out_side->type);
        pmpi.Type_commit(&out_side->type);
    }
    return dense;
}

void shim_dense_copy(const struct shim_dense *dense, bool packs)
{
    char *data = dense->data;

    for (int index = 0; index < dense->block_count; index++) {
        const struct block *block = &dense->blocks[index];

        if (packs)
            shim_pack(block->address, block->count, block->type, block->layout, data);
        else
            shim_unpack(data, block->address, block->count, block->type, block->layout);
        data += bytes_of(block);
    }
}
