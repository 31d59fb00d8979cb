/* The table's file: what has been measured replaces its earlier lines, and the rest stays. */
#pragma once

#include "group/routes.h"
#include "tools/sweep.h"
#include "tools/tune/transport.h"

struct tune_table {
    const char *path;
    /* The table that is there already, if any. */
    char *old_text;
    struct group_routes *old;
};

/* Dies if the file cannot be written, or holds something else. */
struct tune_table tune_table_open(const char *path);

/* In one step, as running jobs may be reading it. The sweep may be empty. Closes the table. */
void tune_table_write(struct tune_table *table, const struct sweep *sweep,
                      const struct tune_transport *transport);
