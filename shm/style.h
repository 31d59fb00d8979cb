/*
 * How a one-way stream is written. Each line of a buffer crosses to the reader, and must cross back
 * before it is written again. Between the L3 caches of an AMD processor that is slower than going
 * through memory, while inside one it is mostly faster. Neither sysfs in a virtual machine nor an
 * unbound rank knows which holds, and it changes as a job runs, so writers measure now and then.
 * From Zen 5 on there is no need: a string move beats both ways at either distance.
 *
 * A style only chooses the writer's store instructions, so ranks need not agree on it.
 */
#pragma once

#include "shm/copy.h"

/* Below this, a stream is about latency, and stays in the caches. */
#define SHM_STREAM_MIN_BYTES (4 * CORE_KIB)

struct shm_style {
    size_t uncached_min_bytes; /* of a chunk that goes through memory */
    size_t claiming_min_bytes; /* of one whose lines are asked for ahead of the stores */
    size_t string_min_bytes;   /* of one that is written with a string move */
};

/* Until something is measured. */
struct shm_style shm_style_first(void);

/* Whether measuring is of any use on this CPU; and what to do with the outcome. */
bool shm_style_goes_by_distance(void);
void shm_style_set_distance(struct shm_style *style, bool is_far);

CORE_INLINE void shm_style_copy(const struct shm_style *style, void *out, const void *in,
                                size_t bytes)
{
    if (bytes >= style->uncached_min_bytes)
        shm_copy_uncached(out, in, bytes);
    else if (bytes >= style->claiming_min_bytes)
        shm_copy_claiming(out, in, bytes);
    else if (bytes >= style->string_min_bytes)
        shm_copy_string(out, in, bytes);
    else
        shm_copy(out, in, bytes);
}
