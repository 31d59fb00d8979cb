#include "shim/datatype/rows.h"

struct visitor {
    shim_rows_fn *visit;
    void *context;
};

/* A repetition. Of nested ones the longest makes the rows, so an array of structs has as many
 * pieces as one struct. */
struct axis {
    size_t count;
    ptrdiff_t stride;
};

static bool visit_run(const struct visitor *visitor, intptr_t address, size_t bytes,
                      struct axis axis)
{
    struct shim_rows rows = {address, bytes, (size_t)axis.stride, axis.count};

    if (axis.stride < 0) {
        rows.address += (ptrdiff_t)(axis.count - 1) * axis.stride;
        rows.pitch_bytes = -rows.pitch_bytes;
    }
    if (rows.count == 1 || rows.pitch_bytes <= bytes)
        rows = shim_rows_one(rows.address, (size_t)(shim_rows_end(rows) - rows.address));
    return visitor->visit(visitor->context, rows);
}

static bool visit_pattern(const struct visitor *visitor, const struct shim_pattern *pattern,
                          intptr_t address, struct axis outer);

static bool visit_item(const struct visitor *visitor, const struct shim_pattern *pattern,
                       intptr_t address, struct axis axis)
{
    bool goes_on = true;

    if (!pattern->parts)
        return pattern->inner ? visit_pattern(visitor, pattern->inner, address, axis)
                              : visit_run(visitor, address, pattern->item_bytes, axis);
    for (size_t i = 0, start = 0; goes_on && i < pattern->part_count; i++) {
        struct shim_part part = pattern->parts[i];

        goes_on = pattern->inner && pattern->inner[i].count > 0
                      ? visit_pattern(visitor, &pattern->inner[i], address + part.offset, axis)
                      : visit_run(visitor, address + part.offset, part.end - start, axis);
        start = part.end;
    }
    return goes_on;
}

static bool visit_pattern(const struct visitor *visitor, const struct shim_pattern *pattern,
                          intptr_t address, struct axis outer)
{
    struct axis own = {pattern->count, pattern->stride};
    struct axis longer = own.count > outer.count ? own : outer,
                shorter = own.count > outer.count ? outer : own;

    for (size_t i = 0; i < shorter.count; i++)
        if (!visit_item(visitor, pattern, address + pattern->offset + (ptrdiff_t)i * shorter.stride,
                        longer))
            return false;
    return true;
}

bool shim_rows_visit(const struct shim_pattern *pattern, intptr_t address, shim_rows_fn *visit,
                     void *context)
{
    return visit_pattern(&(struct visitor){visit, context}, pattern, address, (struct axis){1, 0});
}
