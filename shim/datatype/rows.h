/* Which bytes a pattern covers, in no order and as few pieces. Free of mpi.h. */
#pragma once

#include "shim/datatype/pattern.h"

/* `count` runs of `bytes`, which ascend and do not touch. A single one has its length as pitch. */
struct shim_rows {
    intptr_t address;
    size_t bytes, pitch_bytes, count;
};

static inline struct shim_rows shim_rows_one(intptr_t address, size_t bytes)
{
    return (struct shim_rows){address, bytes, bytes, 1};
}

static inline struct shim_rows shim_rows_slice(struct shim_rows rows, size_t first, size_t count)
{
    return (struct shim_rows){rows.address + (intptr_t)(first * rows.pitch_bytes), rows.bytes,
                              count > 1 ? rows.pitch_bytes : rows.bytes, count};
}

static inline intptr_t shim_rows_end(struct shim_rows rows)
{
    return rows.address + (intptr_t)((rows.count - 1) * rows.pitch_bytes + rows.bytes);
}

/* Returns whether to go on. */
typedef bool shim_rows_fn(void *context, struct shim_rows rows);

/* False if `visit` has ended it. */
bool shim_rows_visit(const struct shim_pattern *pattern, intptr_t address, shim_rows_fn *visit,
                     void *context);
