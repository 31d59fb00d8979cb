#include "shim/stock/edges.h"

#include "shim/comm/peers.h"
#include "shim/describe/side.h"
#include "shim/stock/narrow.h"

#include <stdlib.h>

/* The fields of struct shim_args that hold a side. */
struct fields {
    MPI_Count *count;
    MPI_Datatype *type;
    const void **counts, **displacements;
    const MPI_Datatype **types;
};

static bool fits(const struct shim_side *side, int block, MPI_Count unit, bool keeps_addresses)
{
    MPI_Count count = shim_side_count(side, block) / unit,
              place = shim_side_displacement(side, block) / unit;

    return count <= 0 || (count <= INT_MAX && (keeps_addresses || place == shim_clamp(place)));
}

/* The largest number of elements in which all blocks can be counted and placed; 1 if they fit. */
static MPI_Count unit_of(const struct shim_side *side, int block_count)
{
    MPI_Count unit = 0;
    bool all_fit = true;

    for (int block = 0; block < block_count; block++) {
        all_fit = all_fit && fits(side, block, 1, false);
        if (shim_side_count(side, block) > 0)
            unit = shim_common_divisor(shim_common_divisor(unit, shim_side_count(side, block)),
                                       labs(shim_side_displacement(side, block)));
    }
    return all_fit ? 1 : unit;
}

/* Between two groups, Open MPI's Gatherv and Scatterv read one rank's counts in another's type. */
static bool must_keep_types(const struct shim_args *args)
{
    int is_inter = 0;

    if (core_coll_has_root(args->coll) && core_coll_is_uneven(args->coll))
        pmpi.Comm_test_inter(args->comm, &is_inter);
    return is_inter;
}

/* False if it cannot be done. */
static bool narrow(const struct shim_args *args, const struct shim_side *side, int block_count,
                   struct fields out)
{
    bool keeps_addresses = shim_has_addresses(args), keeps_types = must_keep_types(args);

    if (side->blocks < CORE_BLOCKS_UNEVEN && side->count > INT_MAX) {
        if (keeps_types)
            return false;
        *out.type = shim_lend_type(side->count, side->type, 0);
        *out.count = 1;
    }
    if (side->blocks < CORE_BLOCKS_UNEVEN || !shim_side_has_its_lists(side))
        return true;

    bool is_typed = side->blocks == CORE_BLOCKS_TYPED;
    MPI_Count unit = is_typed || keeps_types ? 1 : unit_of(side, block_count);
    MPI_Datatype *types = shim_lend((size_t)block_count * (sizeof(MPI_Datatype) + 2 * sizeof(int)));
    int *counts = (int *)(types + block_count), *displacements = counts + block_count;

    for (int block = 0; block < block_count; block++) {
        MPI_Count count = shim_side_count(side, block);

        types[block] = shim_side_type(side, block);
        counts[block] = shim_clamp(count > 0 ? count / unit : count);
        displacements[block] =
            count > 0 ? shim_clamp(shim_side_displacement(side, block) / unit) : 0;
        if (fits(side, block, unit, keeps_addresses))
            continue;
        if (!is_typed)
            return false;
        types[block] = shim_lend_type(count, types[block],
                                      keeps_addresses ? 0 : shim_side_displacement(side, block));
        counts[block] = 1;
        displacements[block] = 0;
    }
    *out.type = unit > 1 ? shim_lend_type(unit, side->type, 0) : side->type;
    *out.counts = counts;
    *out.displacements = displacements;
    *out.types = types;
    return true;
}

/* Whether this rank's side counts, on an intercommunicator too. */
static bool is_used(const struct shim_args *args, const void *buffer, enum core_ranks ranks)
{
    int is_inter = 0, rank = 0;

    if (buffer == MPI_IN_PLACE || !args->comm || args->comm == pmpi.comm_null)
        return false;
    if (!core_coll_has_root(args->coll))
        return true;
    pmpi.Comm_test_inter(args->comm, &is_inter);
    pmpi.Comm_rank(args->comm, &rank);
    return shim_is_among(ranks, args, is_inter, rank);
}

int shim_stock_narrow_edges(const struct shim_args *large, struct shim_args args)
{
    const struct core_traits *traits = &core_traits[args.coll];
    struct shim_side send = shim_send_side(large), recv = shim_recv_side(large);
    struct shim_degrees degrees = shim_degrees_of(args.comm, args.coll);

    if (is_used(large, args.send, traits->senders) &&
        !narrow(&args, &send, degrees.sends,
                (struct fields){&args.send_count, &args.send_type, &args.send_counts,
                                &args.send_displacements, &args.send_types}))
        return shim_refuse_large(&args);
    if (is_used(large, args.recv, traits->receivers) &&
        !narrow(&args, &recv, degrees.recvs,
                (struct fields){&args.count, &args.type, &args.counts, &args.displacements,
                                &args.types}))
        return shim_refuse_large(&args);
    return shim_stock_plain(&args);
}
