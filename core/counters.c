#include "core/counters.h"

struct core_counters core_counters;

void core_counters_add(enum core_form form, enum core_coll coll, struct core_route route,
                       size_t bytes, uint64_t time_ns, uint64_t wait_ns)
{
    int index = core_route_is_stock(route) ? CORE_ENGINE_COUNT + route.reason : route.engine;
    int size_class = 0;

    while (size_class < CORE_SIZE_CLASSES - 1 && bytes > core_size_class_end(size_class))
        size_class++;

    struct core_counter *row = &core_counters.rows[form][coll][index][size_class];
    atomic_fetch_add_explicit(&row->calls, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&row->bytes, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&row->time_ns, time_ns, memory_order_relaxed);
    if (wait_ns > 0)
        atomic_fetch_add_explicit(&row->wait_ns, wait_ns, memory_order_relaxed);
}
