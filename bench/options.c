#include "bench/options.h"

#include "bench/timing.h"
#include "core/parse.h"

#include <stdio.h>
#include <string.h>

#define MAX_BYTES CORE_GIB

const struct bench_options bench_default_options = {
    .collectives = CORE_COLL_BIT(CORE_BARRIER) | CORE_COLL_BIT(CORE_ALLREDUCE) |
                   CORE_COLL_BIT(CORE_BCAST) | CORE_COLL_BIT(CORE_REDUCE_SCATTER_BLOCK) |
                   CORE_COLL_BIT(CORE_ALLGATHER),
    .type = CORE_DOUBLE,
    .op = CORE_SUM,
    .rounds = 7,
    .batch_s = 0.004,
};

const char bench_options_help[] =
    "  -c, --collectives LIST  all, or some of allreduce, bcast, barrier, reduce_scatter,\n"
    "                          reduce_scatter_block, allgather, reduce, allgatherv, alltoall,\n"
    "                          alltoallv, alltoallw, gather, gatherv, scatter, scatterv, scan,\n"
    "                          exscan, neighbor_allgather, neighbor_allgatherv, "
    "neighbor_alltoall,\n"
    "                          neighbor_alltoallv, neighbor_alltoallw\n"
    "                          (default: allreduce,bcast,barrier,reduce_scatter_block,allgather)\n"
    "  -s, --sizes LIST        bytes for each rank, up to 1G: 8,4K,1M, or FROM:TO[:FACTOR] with a\n"
    "                          factor of 2 unless given (default: 8:16M:8)\n"
    "  -t, --type TYPE         int8 to int64, uint8 to uint64, float or double (default)\n"
    "  -o, --op OP             sum (default), prod, min, max, land, lor, lxor, band, bor, bxor,\n"
    "                          or user: a sum that comes from MPI_Op_create\n"
    "  -i, --in-place          pass the input in the output buffer, where MPI allows it\n"
    "      --memory KIND       host (default), cuda or hip: each rank takes the GPU of its local\n"
    "                          rank; hip needs PGSHIM_ENGINE=rccl\n"
    "      --rounds N          batches to take the median of (default: 7)\n"
    "      --batch TIME        the length of a batch (default: 4ms)\n"
    "      --csv               print CSV instead of a table\n";

/* Adds "SIZE" or "FROM:TO[:FACTOR]". */
static bool add_sizes(struct bench_options *options, char *item)
{
    const char *from_text = strsep(&item, ":"), *to_text = strsep(&item, ":");
    size_t from, to;
    long long factor = 2;

    if (!core_parse_size(from_text, &from) ||
        !core_parse_size(to_text ? to_text : from_text, &to) ||
        (item && !core_parse_int(item, &factor)))
        return false;
    if (from == 0 || from > to || to > MAX_BYTES || factor < 2 || (size_t)factor > MAX_BYTES)
        return false;
    for (; from <= to; from *= (size_t)factor) {
        if (options->size_count == BENCH_MAX_SIZES)
            return false;
        options->sizes_bytes[options->size_count++] = from;
    }
    return true;
}

static bool parse_sizes(struct bench_options *options, const char *text)
{
    char copy[1024];

    options->size_count = 0;
    if ((size_t)snprintf(copy, sizeof copy, "%s", text) >= sizeof copy)
        return false;
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        if (*core_parse_trim(item) && !add_sizes(options, item))
            return false;
    return options->size_count > 0;
}

static int refuse(const char *flag, const char *value)
{
    return core_fail(CORE_ERR_ARGUMENT, "--%s %.80s is not valid; see --help", flag, value);
}

int bench_options_set(struct bench_options *options, int flag, const char *value)
{
    long long number;
    int index;

    switch (flag) {
    case 'c':
        if (!core_parse_collectives(value, &options->collectives) || !options->collectives)
            return refuse("collectives", value);
        return CORE_OK;
    case 's':
        if (!parse_sizes(options, value))
            return core_fail(CORE_ERR_ARGUMENT,
                             "--sizes %.80s is not valid; it takes up to %d sizes from 1 to 1G, "
                             "as 8,4K or 8:1M:2",
                             value, BENCH_MAX_SIZES);
        return CORE_OK;
    case 't':
        if (!core_parse_choice(value, bench_type_names, &index))
            return refuse("type", value);
        options->type = (enum core_type)index;
        return CORE_OK;
    case 'o':
        options->is_user_op = core_parse_choice(value, (const char *const[]){"user", NULL}, &index);
        if (!options->is_user_op && !core_parse_choice(value, bench_op_names, &index))
            return refuse("op", value);
        options->op = options->is_user_op ? CORE_SUM : (enum core_op)index;
        return CORE_OK;
    case 'i':
        options->in_place = true;
        return CORE_OK;
    case 'M':
        if (!core_parse_choice(value, (const char *const[]){"host", "cuda", "hip", NULL}, &index))
            return refuse("memory", value);
        options->on_gpu = index;
        options->vendor = index == 2 ? CORE_AMD : CORE_NVIDIA;
        return CORE_OK;
    case 'C':
        options->csv = true;
        return CORE_OK;
    case 'R':
        if (!core_parse_int(value, &number) || number < 1 || number > BENCH_MAX_ROUNDS)
            return core_fail(CORE_ERR_ARGUMENT, "--rounds takes 1 to %d", BENCH_MAX_ROUNDS);
        options->rounds = (int)number;
        return CORE_OK;
    case 'B':
        return core_parse_seconds(value, &options->batch_s) ? CORE_OK : refuse("batch", value);
    default:
        return core_fail(CORE_ERR_ARGUMENT, "a flag is unknown or lacks its value; see --help");
    }
}

int bench_options_points(const struct bench_options *given, struct bench_point *out_points,
                         size_t *out_count)
{
    struct bench_options options = *given;
    const char *type = bench_type_names[options.type];

    if (!bench_op_is_legal(options.type, options.op))
        return core_fail(CORE_ERR_ARGUMENT, "%s is not defined on %s; choose an integer --type",
                         bench_op_names[options.op], type);
    if (options.size_count == 0)
        parse_sizes(&options, "8:16M:8");
    *out_count = 0;
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        size_t sizes = coll == CORE_BARRIER ? 1 : options.size_count;

        for (size_t i = 0; i < sizes && (options.collectives & CORE_COLL_BIT(coll)); i++) {
            size_t bytes = coll == CORE_BARRIER ? 0 : options.sizes_bytes[i];

            if (bytes % core_type_bytes[options.type] != 0)
                return core_fail(CORE_ERR_ARGUMENT, "%zu bytes is no whole number of %s elements",
                                 bytes, type);
            out_points[(*out_count)++] = (struct bench_point){
                .coll = coll,
                .form = options.form,
                .type = options.type,
                .op = options.op,
                .is_user_op = options.is_user_op && core_coll_reduces(coll),
                .in_place = options.in_place && !core_coll_has_neighbours(coll),
                .peers = bench_coll_may_be_sparse(coll) ? options.peers : 0,
                .bytes = bytes,
            };
        }
    }
    return CORE_OK;
}
