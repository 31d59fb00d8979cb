/*
 * A program that finds a `_c` name will use it, and ours exist on every MPI. Where the MPI has none
 * of its own, the calls that we leave to it must be put in terms of int counts.
 */
#include "core/log.h"
#include "shim/comm.h"
#include "shim/large.h"

#include <limits.h>
#include <stdlib.h>

#define PIECE_COUNT ((MPI_Count)1 << 30)

/* What this thread's call has made for the MPI. An error handler or a user's op may throw past the
 * call, and then the next one frees it. */
static _Thread_local struct {
    int *arrays;
    MPI_Datatype types[2];
    int type_count;
} lent;

static void take_back(void)
{
    free(lent.arrays);
    lent.arrays = NULL;
    while (lent.type_count > 0)
        pmpi.Type_free(&lent.types[--lent.type_count]);
}

/* Keeps a negative count negative, for the MPI to reject. */
static int clamp(MPI_Count value)
{
    return value < INT_MIN ? INT_MIN : value > INT_MAX ? INT_MAX : (int)value;
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent = 0;

    pmpi.Type_get_extent(type, &lower, &extent);
    return extent;
}

static int refuse(const struct shim_args *args)
{
    core_log(CORE_LOG_ERROR,
             "%s: this MPI has no large-count form of it, and a count or displacement is past %d; "
             "use smaller calls, or an MPI that implements MPI 4",
             core_coll_names[args->coll], INT_MAX);
    pmpi.Comm_call_errhandler(args->comm, MPI_ERR_COUNT);
    return MPI_ERR_COUNT;
}

/* Every rank has the same count, so all cut it alike. */
static int reduce_in_pieces(struct shim_args piece)
{
    MPI_Aint step = PIECE_COUNT * extent_of(piece.type);
    int code = MPI_SUCCESS;

    for (MPI_Count left = piece.count; left > 0 && code == MPI_SUCCESS; left -= PIECE_COUNT) {
        piece.count = left < PIECE_COUNT ? left : PIECE_COUNT;
        code = shim_stock(&piece);
        /* A buffer may be MPI_BOTTOM, so this is not pointer arithmetic. */
        if (piece.send != MPI_IN_PLACE)
            piece.send = (void *)((MPI_Aint)piece.send + step);
        piece.recv = (void *)((MPI_Aint)piece.recv + step);
    }
    return code;
}

/* Turns too many elements into one of a new type, with the extent that they had together. */
static void fold(MPI_Count *count, MPI_Datatype *type)
{
    if (*count <= INT_MAX)
        return;

    MPI_Aint extent = extent_of(*type);
    const int counts[] = {clamp(*count / PIECE_COUNT), (int)(*count % PIECE_COUNT)};
    const MPI_Aint offsets[] = {0, (*count - counts[1]) * extent};
    MPI_Datatype parts[] = {pmpi.type_null, *type}, whole;

    pmpi.Type_contiguous(PIECE_COUNT, *type, &parts[0]);
    pmpi.Type_create_struct(2, counts, offsets, parts, &whole);
    pmpi.Type_create_resized(whole, 0, *count * extent, type);
    pmpi.Type_commit(type);
    pmpi.Type_free(&whole);
    pmpi.Type_free(&parts[0]);
    *count = 1;
    lent.types[lent.type_count++] = *type;
}

static int move_folded(struct shim_args args)
{
    if (args.send != MPI_IN_PLACE)
        fold(&args.send_count, &args.send_type);
    fold(&args.count, &args.type);
    return shim_stock(&args);
}

static int with_int_arrays(const struct shim_args *large, struct shim_args args)
{
    int is_inter = 0, ranks = 0, code = pmpi.Comm_test_inter(args.comm, &is_inter);
    bool fits = true, gathers = args.coll == CORE_ALLGATHERV;

    if (code != MPI_SUCCESS)
        return code;
    (is_inter && gathers ? pmpi.Comm_remote_size : pmpi.Comm_size)(args.comm, &ranks);

    int *counts = lent.arrays = shim_allocate(2 * (size_t)ranks * sizeof *counts);
    int *displacements = counts + ranks;
    for (int rank = 0; rank < ranks; rank++) {
        MPI_Count count = shim_args_count(large, rank);
        MPI_Aint displacement = gathers ? shim_args_displacement(large, rank) : 0;

        counts[rank] = clamp(count);
        displacements[rank] = clamp(displacement);
        fits = fits && count <= INT_MAX && displacements[rank] == displacement;
    }
    args.counts = counts;
    args.displacements = displacements;
    return fits ? move_folded(args) : refuse(&args);
}

static int run_narrowed(const struct shim_args *large)
{
    struct shim_args args = *large;

    args.is_large = false;
    if (args.count < 0)
        args.count = clamp(args.count);
    if (args.send_count < 0)
        args.send_count = clamp(args.send_count);
    if (args.counts && (args.coll == CORE_REDUCE_SCATTER || args.displacements))
        return with_int_arrays(large, args);
    if (args.count <= INT_MAX || !core_coll_reduces(args.coll))
        return move_folded(args);
    return args.coll == CORE_REDUCE_SCATTER_BLOCK ? refuse(&args) : reduce_in_pieces(args);
}

int shim_stock_narrowed(const struct shim_args *large)
{
    take_back();

    int code = run_narrowed(large);
    take_back();
    return code;
}
