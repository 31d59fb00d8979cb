#include "shim/report/counters.h"

#include <stdio.h>

struct shim_counters shim_counters;

const char *const shim_kind_names[SHIM_KIND_COUNT] = {
    [SHIM_KIND_ALL] = "all",
    [SHIM_KIND_COLLECTIVE] = "collective",
    [SHIM_KIND_ONE_RANK] = "one-rank",
    [SHIM_KIND_POINT_TO_POINT] = "point-to-point",
    [SHIM_KIND_WAIT] = "wait",
    [SHIM_KIND_POLL] = "poll",
    [SHIM_KIND_ONE_SIDED] = "one-sided",
    [SHIM_KIND_IO] = "io",
    [SHIM_KIND_COMMUNICATOR] = "communicator",
};

const struct shim_timed shim_timed_calls[SHIM_TIMED_COUNT] = {
#define NO_SIZE 0, 0
#define SIZE(count_word) count_word, 0
#define FOR_PEER(count_word, peer_word) count_word, peer_word
#define TIMED(name, large, n, kind, size) {#name, SHIM_KIND_##kind, size},
#include "shim/report/timed.def"
};

enum { ALONE = SHIM_LINE_ROUTES - 1 };

int shim_line_of(enum core_form form, enum core_coll coll, struct core_route route, bool is_alone)
{
    int way = core_route_is_stock(route) ? CORE_ENGINE_COUNT + route.reason : route.engine;

    return SHIM_TIMED_COUNT + ((int)form * CORE_COLL_COUNT + (int)coll) * SHIM_LINE_ROUTES +
           (is_alone ? ALONE : way);
}

struct shim_line shim_line_at(int index)
{
    struct shim_line line = {.has_sizes = true};

    if (index < SHIM_TIMED_COUNT) {
        line.kind = shim_timed_calls[index].kind;
        line.has_sizes = shim_timed_calls[index].count_word > 0;
        snprintf(line.name, sizeof line.name, "%s", shim_timed_calls[index].name);
        line.name[0] = (char)(line.name[0] - 'A' + 'a');
        return line;
    }

    int way = (index - SHIM_TIMED_COUNT) % SHIM_LINE_ROUTES;
    int call = (index - SHIM_TIMED_COUNT) / SHIM_LINE_ROUTES;

    line.kind = way == ALONE ? SHIM_KIND_ONE_RANK : SHIM_KIND_COLLECTIVE;
    line.form = (enum core_form)(call / CORE_COLL_COUNT);
    snprintf(line.name, sizeof line.name, "%s",
             core_form_name(line.form, (enum core_coll)(call % CORE_COLL_COUNT)));
    if (way < CORE_ENGINE_COUNT)
        line.route = core_route_on((enum core_engine_id)way);
    else if (way != ALONE)
        line.route = core_route_stock((enum core_reason)(way - CORE_ENGINE_COUNT));
    line.engine = way == ALONE ? "self" : core_engine_names[line.route.engine];
    return line;
}

CORE_INLINE void add(_Atomic uint64_t *sum, uint64_t amount)
{
    if (shim_counters.is_serial)
        atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) + amount,
                              memory_order_relaxed);
    else if (amount > 0)
        atomic_fetch_add_explicit(sum, amount, memory_order_relaxed);
}

void shim_counters_add(int row, size_t bytes, uint64_t time_ns, uint64_t wait_ns)
{
    struct shim_counter *counter = &shim_counters.rows[row];

    add(&counter->calls, 1);
    add(&counter->bytes, bytes);
    add(&counter->time_ns, time_ns);
    add(&counter->wait_ns, wait_ns);
}
