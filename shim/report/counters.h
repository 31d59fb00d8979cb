/*
 * What this process counts for the report. A *line* is a form of a collective on one route, or
 * another call; it has a row for each size class. Free of mpi.h.
 */
#pragma once

#include "core/coll.h"
#include "core/route.h"
#include "core/size_class.h"

#include <stdatomic.h>

enum shim_kind {
    SHIM_KIND_ALL,
    SHIM_KIND_COLLECTIVE,
    SHIM_KIND_ONE_RANK, /* a collective on a communicator of one rank */
    SHIM_KIND_POINT_TO_POINT,
    SHIM_KIND_WAIT,
    SHIM_KIND_POLL,
    SHIM_KIND_ONE_SIDED,
    SHIM_KIND_IO,
    SHIM_KIND_COMMUNICATOR,
    SHIM_KIND_COUNT
};

extern const char *const shim_kind_names[SHIM_KIND_COUNT];

enum {
#define TIMED(name, ...) SHIM_TIMED_##name,
#include "shim/report/timed.def"
#undef TIMED
    SHIM_TIMED_COUNT
};

struct shim_timed {
    const char *name; /* "Send" */
    enum shim_kind kind;
    int count_word, peer_word; /* 0 if it has none */
};

/* Their lines are the first. */
extern const struct shim_timed shim_timed_calls[SHIM_TIMED_COUNT];

enum {
    /* Our engines, stock MPI for each reason, and any route on one rank. */
    SHIM_LINE_ROUTES = CORE_ENGINE_COUNT + CORE_REASON_COUNT + 1,
    SHIM_LINE_COUNT = SHIM_TIMED_COUNT + CORE_FORM_COUNT * CORE_COLL_COUNT * SHIM_LINE_ROUTES,
    SHIM_ROW_COUNT = SHIM_LINE_COUNT * CORE_SIZE_CLASSES,
};

struct shim_line {
    enum shim_kind kind;
    char name[32];      /* "allreduce", "send" */
    const char *engine; /* NULL unless it is a collective */
    struct core_route route;
    enum core_form form;
    bool has_sizes;
};

struct shim_line shim_line_at(int line);
int shim_line_of(enum core_form form, enum core_coll coll, struct core_route route, bool is_alone);

static inline int shim_row_of(int line, size_t bytes)
{
    return line * CORE_SIZE_CLASSES + core_size_class_of(bytes);
}

struct shim_counter {
    _Atomic uint64_t calls, bytes, time_ns, wait_ns;
};

/* Any thread may read them at any time. */
extern struct shim_counters {
    bool is_on;     /* for the report, or for PGSHIM_VERIFY's count */
    bool is_serial; /* no two threads call MPI at once */
    struct shim_counter rows[SHIM_ROW_COUNT];
} shim_counters CORE_HIDDEN;

void shim_counters_add(int row, size_t bytes, uint64_t time_ns, uint64_t wait_ns);
