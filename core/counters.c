#include "core/counters.h"

struct core_counters core_counters;

void core_counters_add(enum core_form form, enum core_coll coll, struct core_route route,
                       size_t bytes, uint64_t time_ns, uint64_t wait_ns)
{
    int index = core_route_is_stock(route) ? CORE_ENGINE_COUNT + route.reason : route.engine;
    struct core_counter *row = &core_counters.rows[form][coll][index][core_size_class_of(bytes)];

    atomic_fetch_add_explicit(&row->calls, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&row->bytes, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&row->time_ns, time_ns, memory_order_relaxed);
    if (wait_ns > 0)
        atomic_fetch_add_explicit(&row->wait_ns, wait_ns, memory_order_relaxed);
}
