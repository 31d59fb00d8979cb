#include "bench/point.h"

#include <stdio.h>

const char *const bench_type_names[] = {"int8",   "int16",  "int32",  "int64",   "uint8",
                                        "uint16", "uint32", "uint64", "float16", "bfloat16",
                                        "float",  "double", NULL};
const char *const bench_op_names[] = {"sum",  "prod", "min", "max",  "land", "lor",
                                      "lxor", "band", "bor", "bxor", NULL};

struct bench_name bench_point_name(const struct bench_point *point)
{
    struct bench_name name;

    snprintf(name.text, sizeof name.text, "%s%s%s", point->form == BENCH_NONBLOCKING ? "i" : "",
             core_coll_names[point->coll], point->form == BENCH_PERSISTENT ? "_init" : "");
    return name;
}

bool bench_op_is_legal(enum core_type type, enum core_op op)
{
    return type <= CORE_UINT64 || op <= CORE_MAX;
}

bool bench_coll_may_be_sparse(enum core_coll coll)
{
    return coll == CORE_ALLTOALLV || coll == CORE_ALLTOALLW;
}

bool bench_grid_is_periodic(int size)
{
    return size > 2;
}

int bench_block_count(const struct bench_point *point, int size)
{
    if (core_coll_has_neighbours(point->coll))
        return 2;
    if (point->peers)
        return point->peers < size ? point->peers : size - 1;
    return core_coll_has_blocks(point->coll) ? size : 1;
}

int bench_block_peer(const struct bench_point *point, int rank, int size, int block)
{
    bool on_grid = core_coll_has_neighbours(point->coll);
    int distance = block / 2 + 1, peer = block % 2 ? rank + distance : rank - distance;

    if (!on_grid && !point->peers)
        return block;
    if (on_grid && !bench_grid_is_periodic(size) && (peer < 0 || peer >= size))
        return BENCH_NOBODY;
    return (peer + size) % size;
}

size_t bench_call_bytes(const struct bench_point *point, int size)
{
    return point->bytes * (size_t)bench_block_count(point, size);
}

double bench_bus_bytes(const struct bench_point *point, int size)
{
    double bytes = (double)point->bytes;
    int blocks = bench_block_count(point, size);

    if (point->coll == CORE_ALLREDUCE)
        return bytes * 2 * (size - 1) / size;
    if (!core_coll_has_blocks(point->coll))
        return bytes;
    return bytes * (blocks < size ? blocks : size - 1);
}
