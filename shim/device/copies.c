#include "shim/device/copies.h"

#include <stdlib.h>
#include <string.h>

/* A GPU copies about this much in the time that one more run costs. */
enum { RUN_WORTH_BYTES = 2048 };

/* Adds rows that lie right beside these, as a matrix's next column does. */
static bool widen(struct shim_copy *copy, const struct shim_copy *next)
{
    struct shim_rows *rows = &copy->rows;

    if (next->allocation != copy->allocation || next->rows.count != rows->count ||
        next->rows.address != rows->address + (intptr_t)rows->bytes ||
        (rows->count > 1 && next->rows.pitch_bytes != rows->pitch_bytes))
        return false;
    rows->bytes += next->rows.bytes;
    if (rows->bytes >= rows->pitch_bytes)
        *rows = shim_rows_one(rows->address, (size_t)(shim_rows_end(*rows) - rows->address));
    return true;
}

/* Adds a run that makes another row. */
static bool lengthen(struct shim_copy *copy, const struct shim_copy *next)
{
    struct shim_rows *rows = &copy->rows;
    intptr_t end = shim_rows_end(*rows);

    if (next->allocation != copy->allocation || next->rows.count > 1 || next->rows.address <= end)
        return false;

    size_t pitch_bytes = (size_t)(next->rows.address - end) + rows->bytes;
    if (next->rows.bytes != rows->bytes || (rows->count > 1 && pitch_bytes != rows->pitch_bytes))
        return false;
    rows->pitch_bytes = pitch_bytes;
    rows->count++;
    return true;
}

int shim_copies_add(struct shim_copies *copies, struct shim_copy copy)
{
    if (copies->count > 0 && widen(&copies->items[copies->count - 1], &copy))
        return CORE_OK;
    if (copies->count == copies->room) {
        struct shim_copy *more = realloc(copies->items, (2 * copies->room + 4) * sizeof copy);

        if (!more)
            return core_fail(CORE_ERR_MEMORY, "out of memory for a list of a buffer's pieces");
        copies->items = more;
        copies->room = 2 * copies->room + 4;
    }
    copies->items[copies->count++] = copy;
    return CORE_OK;
}

static int compare_copies(const void *a, const void *b)
{
    const struct shim_copy *left = a, *right = b;

    return (left->rows.address > right->rows.address) - (left->rows.address < right->rows.address);
}

static void join_by(struct shim_copies *copies,
                    bool (*joins)(struct shim_copy *copy, const struct shim_copy *next))
{
    size_t last = 0;

    for (size_t i = 1; i < copies->count; i++)
        if (!joins(&copies->items[last], &copies->items[i]))
            copies->items[++last] = copies->items[i];
    copies->count = last + 1;
}

void shim_copies_join(struct shim_copies *copies)
{
    if (copies->count < 2)
        return;
    qsort(copies->items, copies->count, sizeof *copies->items, compare_copies);
    join_by(copies, widen);
    join_by(copies, lengthen);
}

void shim_copies_bridge(struct shim_copies *copies)
{
    size_t kept = 0;

    for (size_t first = 0, next; first < copies->count; first = next) {
        struct shim_copy whole = copies->items[first];
        intptr_t low = whole.rows.address, high = low;
        size_t worth_bytes = 0;

        for (next = first; next < copies->count; next++) {
            struct shim_rows rows = copies->items[next].rows;

            if (copies->items[next].allocation != whole.allocation ||
                rows.address > high + RUN_WORTH_BYTES)
                break;
            high = shim_rows_end(rows) > high ? shim_rows_end(rows) : high;
            worth_bytes += rows.count * (rows.bytes + RUN_WORTH_BYTES);
        }
        whole.rows = shim_rows_one(low, (size_t)(high - low));
        if (whole.lane && whole.rows.bytes <= worth_bytes)
            copies->items[kept++] = whole;
        else
            while (first < next)
                copies->items[kept++] = copies->items[first++];
    }
    copies->count = kept;
}

void shim_copies_run(const struct shim_copies *copies, struct gpu_lane *lane, intptr_t shift,
                     bool to_shadow)
{
    for (size_t i = 0; i < copies->count; i++) {
        struct shim_rows rows = copies->items[i].rows;
        char *to = (char *)(rows.address + (to_shadow ? shift : 0));
        const char *from = (const char *)(rows.address + (to_shadow ? 0 : shift));

        if (copies->items[i].lane != lane)
            continue;
        if (lane)
            gpu_lane_copy_rows(lane, to, from, rows.bytes, rows.pitch_bytes, rows.count);
        for (size_t row = 0; !lane && row < rows.count; row++)
            memcpy(to + row * rows.pitch_bytes, from + row * rows.pitch_bytes, rows.bytes);
    }
}
