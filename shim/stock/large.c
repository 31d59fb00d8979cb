/*
 * A program that finds a `_c` name will use it, and ours exist on every MPI. Where the MPI has none
 * of its own, the calls that we leave to it must be put in terms of int counts.
 */
#include "shim/datatype/layout.h"
#include "shim/stock/edges.h"
#include "shim/stock/narrow.h"
#include "shim/world.h"

static void *advance(const void *buffer, MPI_Count count, MPI_Datatype type)
{
    return shim_element_at(buffer, count, type, (struct shim_layout){0});
}

static void *scratch_for(MPI_Count count, MPI_Datatype type)
{
    MPI_Aint lower = 0, bytes = 0,
             reach = (count > 0 ? count - 1 : 0) * shim_extent_of(type, (struct shim_layout){0});

    pmpi.Type_get_true_extent(type, &lower, &bytes);
    return (void *)((MPI_Aint)shim_lend((size_t)(labs(reach) + bytes)) - lower -
                    (reach < 0 ? reach : 0));
}

/* Every rank has the same count, so all cut it alike. */
static int reduce_in_pieces(struct shim_args piece)
{
    int code = MPI_SUCCESS;

    for (MPI_Count left = piece.count; left > 0 && code == MPI_SUCCESS; left -= SHIM_PIECE_COUNT) {
        piece.count = left < SHIM_PIECE_COUNT ? left : SHIM_PIECE_COUNT;
        code = shim_stock_plain(&piece);
        if (piece.send != MPI_IN_PLACE)
            piece.send = advance(piece.send, SHIM_PIECE_COUNT, piece.type);
        piece.recv = advance(piece.recv, SHIM_PIECE_COUNT, piece.type);
    }
    return code;
}

/* Turns elements into one of a new type, with the extent that they had together. */
static void fold(MPI_Count *count, MPI_Datatype *type)
{
    *type = shim_lend_type(*count, *type, 0);
    *count = 1;
}

static int move_folded(struct shim_args args)
{
    if (args.send != MPI_IN_PLACE && args.send_count > INT_MAX)
        fold(&args.send_count, &args.send_type);
    if (args.count > INT_MAX)
        fold(&args.count, &args.type);

    return shim_stock_plain(&args);
}

static int copy(const void *from, MPI_Count from_count, MPI_Datatype from_type, void *to,
                MPI_Count count, MPI_Datatype type)
{
    return move_folded((struct shim_args){.coll = CORE_ALLGATHER,
                                          .send = from,
                                          .send_count = from_count,
                                          .send_type = from_type,
                                          .recv = to,
                                          .count = count,
                                          .type = type,
                                          .comm = pmpi.comm_self});
}

/* The blocks of an Allgatherv or of either Reduce_scatter. */
struct blocks {
    const struct shim_args *call;
    int rank, ranks;
    MPI_Count total, unit; /* the sum of the counts, and their greatest common divisor */
};

static MPI_Count count_of(const struct blocks *blocks, int rank)
{
    const struct shim_args *call = blocks->call;

    return core_coll_is_uneven(call->coll) ? shim_args_count(call, rank) : call->count;
}

static void *place_of(const struct blocks *blocks, int rank)
{
    const struct shim_args *call = blocks->call;

    return advance(call->recv, shim_args_displacement(call, rank), call->type);
}

static int reduce_block_by_block(const struct blocks *blocks)
{
    const struct shim_args *call = blocks->call;
    bool in_place = call->send == MPI_IN_PLACE;
    MPI_Count own = count_of(blocks, blocks->rank);
    struct shim_args block = {.coll = CORE_REDUCE,
                              .send = in_place ? call->recv : call->send,
                              .recv = in_place ? scratch_for(own, call->type) : call->recv,
                              .type = call->type,
                              .op = call->op,
                              .comm = call->comm};
    int code = MPI_SUCCESS;

    for (; block.root < blocks->ranks && code == MPI_SUCCESS; block.root++) {
        block.count = count_of(blocks, block.root);
        code = reduce_in_pieces(block);
        block.send = advance(block.send, block.count, block.type);
    }
    return in_place && code == MPI_SUCCESS
               ? copy(block.recv, own, call->type, call->recv, own, call->type)
               : code;
}

static int gather_block_by_block(const struct blocks *blocks)
{
    const struct shim_args *call = blocks->call;
    int code = call->send == MPI_IN_PLACE ? MPI_SUCCESS
                                          : copy(call->send, call->send_count, call->send_type,
                                                 place_of(blocks, blocks->rank),
                                                 count_of(blocks, blocks->rank), call->type);

    for (int root = 0; root < blocks->ranks && code == MPI_SUCCESS; root++)
        code = move_folded((struct shim_args){.coll = CORE_BCAST,
                                              .recv = place_of(blocks, root),
                                              .count = count_of(blocks, root),
                                              .type = call->type,
                                              .root = root,
                                              .comm = call->comm});
    return code;
}

/* Other ranks' counts and displacements may fit, so this is one Allgatherv too: of whole units,
 * side by side in scratch memory. */
static int gather_densely(const struct blocks *blocks, struct shim_args args, int *counts,
                          int *displacements)
{
    const struct shim_args *call = blocks->call;
    MPI_Count unit = blocks->unit;

    if (args.send == MPI_IN_PLACE) {
        args.send = place_of(blocks, blocks->rank);
        args.send_count = count_of(blocks, blocks->rank);
        args.send_type = call->type;
    }
    for (int rank = 0, at = 0; rank < blocks->ranks; at += counts[rank++]) {
        counts[rank] = (int)(count_of(blocks, rank) / unit);
        displacements[rank] = at;
    }
    args.recv = scratch_for(blocks->total, call->type);
    fold(&unit, &args.type);

    int code = move_folded(args);
    for (int rank = 0; rank < blocks->ranks && code == MPI_SUCCESS; rank++)
        code = copy(advance(args.recv, displacements[rank] * blocks->unit, call->type),
                    count_of(blocks, rank), call->type, place_of(blocks, rank),
                    count_of(blocks, rank), call->type);
    return code;
}

static int run_blocks(const struct shim_args *large, struct shim_args args)
{
    struct blocks blocks = {.call = large};
    int is_inter = 0, code = pmpi.Comm_test_inter(args.comm, &is_inter);
    bool fits = true, is_valid = true, gathers = core_coll_gathers(args.coll);

    if (code != MPI_SUCCESS)
        return code;
    pmpi.Comm_rank(args.comm, &blocks.rank);
    (is_inter && gathers ? pmpi.Comm_remote_size : pmpi.Comm_size)(args.comm, &blocks.ranks);

    int *counts = shim_lend(2 * (size_t)blocks.ranks * sizeof *counts);
    int *displacements = counts + blocks.ranks;
    for (int rank = 0; rank < blocks.ranks; rank++) {
        MPI_Count count = count_of(&blocks, rank);
        MPI_Aint displacement = gathers && count > 0 ? shim_args_displacement(large, rank) : 0;

        counts[rank] = shim_clamp(count);
        displacements[rank] = shim_clamp(displacement);
        fits = fits && count <= INT_MAX && displacements[rank] == displacement;
        is_valid = is_valid && count >= 0;
        blocks.total += count;
        blocks.unit = shim_common_divisor(blocks.unit, count);
    }
    args.counts = counts;
    args.displacements = displacements;
    if (!is_valid || blocks.unit == 0)
        return move_folded(args);
    if (is_inter)
        return fits ? move_folded(args) : shim_refuse_large(&args);
    /* Both tests come out alike on all ranks, whatever their types. */
    if (!gathers)
        return blocks.total > INT_MAX ? reduce_block_by_block(&blocks) : shim_stock_plain(&args);
    if (blocks.total / blocks.unit > INT_MAX)
        return gather_block_by_block(&blocks);
    return fits ? move_folded(args) : gather_densely(&blocks, args, counts, displacements);
}

static int run_narrowed(const struct shim_args *large)
{
    struct shim_args args = *large;

    args.is_large = false;
    if (args.count < 0)
        args.count = shim_clamp(args.count);
    if (args.send_count < 0)
        args.send_count = shim_clamp(args.send_count);
    if (core_coll_has_edges(args.coll))
        return shim_stock_narrow_edges(large, args);
    if (core_coll_is_uneven(args.coll)
            ? args.counts && (!core_coll_is_displaced(args.coll) || args.displacements)
            : core_coll_scatters(args.coll))
        return run_blocks(large, args);
    return args.count > INT_MAX && core_coll_reduces(args.coll) ? reduce_in_pieces(args)
                                                                : move_folded(args);
}

#define FIELD(field) args->field

int shim_stock_large(const struct shim_args *args)
{
    void *function = shim_stock_functions[args->coll].large;

#define COLLECTIVE(its_coll, c_name, name, NAME, large, arguments, ...)                  \
    SHIM_IF(large, if (function && args->coll == (its_coll)) return ((int (*)(SHIM_EACH( \
                       SHIM_LARGE_TYPE, arguments)))function)(SHIM_EACH(FIELD, arguments));)
#include "core/collectives.def"
#undef COLLECTIVE
    shim_take_back();

    int code = run_narrowed(args);
    shim_take_back();
    return code;
}
