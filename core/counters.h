/* What the report counts: one row for each form, collective, route and size class. */
#pragma once

#include "core/coll.h"
#include "core/route.h"

#include <stdatomic.h>

/* Class 0 is 0 bytes, class n ends at 8^n bytes, and the last has no end. */
enum { CORE_SIZE_CLASSES = 11 };

/* Our engines come first, and then stock MPI for each reason. */
enum { CORE_COUNTED_ROUTES = CORE_ENGINE_COUNT + CORE_REASON_COUNT };

static inline struct core_route core_counted_route(int index)
{
    return index < CORE_ENGINE_COUNT
               ? core_route_on((enum core_engine_id)index)
               : core_route_stock((enum core_reason)(index - CORE_ENGINE_COUNT));
}

struct core_counter {
    _Atomic uint64_t calls, bytes, time_ns, wait_ns;
};

struct core_counters {
    struct core_counter rows[CORE_FORM_COUNT][CORE_COLL_COUNT][CORE_COUNTED_ROUTES]
                            [CORE_SIZE_CLASSES];
};

extern struct core_counters core_counters;

static inline uint64_t core_size_class_end(int size_class)
{
    return size_class == 0 ? 0 : (uint64_t)1 << 3 * size_class;
}

static inline int core_size_class_of(size_t bytes)
{
    int size_class = 0;

    while (size_class < CORE_SIZE_CLASSES - 1 && bytes > core_size_class_end(size_class))
        size_class++;
    return size_class;
}

/* Thread-safe. */
void core_counters_add(enum core_form form, enum core_coll coll, struct core_route route,
                       size_t bytes, uint64_t time_ns, uint64_t wait_ns);
