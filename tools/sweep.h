/* The results of `pgshim-bench --csv` or `pg-bench --csv`, read back. */
#pragma once

#include "core/call.h"
#include "tools/page.h"

struct sweep_point {
    enum core_coll coll;
    const char *collective, *type, *op, *engine;
    /* NAN for what pg-bench does not give, such as stock_us. */
    double in_place, ranks, hosts, ranks_per_host, bytes;
    double stock_us, pgshim_us, spread, bus_gb_per_s;
};

struct sweep {
    struct sweep_point *points;
    size_t count; /* at least 1 */
};

/* Cuts `text` up. Returns false if it has no header line, and dies if it has but is damaged. */
bool sweep_parse(struct sweep *sweep, const char *path, char *text);

void sweep_show(struct page *page, const struct sweep *sweep);
