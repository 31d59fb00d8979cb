/* Where the data of one of a call's buffers lies: on the host, or in which allocations of GPUs. */
#pragma once

#include "gpu/memory.h"
#include "shim/datatype/rows.h"
#include "shim/describe/side.h"

/* If false, some of the data may be on a GPU. */
bool shim_survey_is_host(const struct shim_side *side, int block_count)
    PER_ABI(shim_survey_is_host);

/* Gets rows that are all in one allocation, or with NULL all on the host. */
typedef void shim_found_fn(void *context, struct shim_rows rows, const struct gpu_memory *memory);

/* Finds all the data, in no order. */
int shim_survey(const struct shim_side *side, int block_count, shim_found_fn *found, void *context)
    PER_ABI(shim_survey);
