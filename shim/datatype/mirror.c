#include "shim/datatype/mirror.h"

#include "core/status.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* A range takes in smaller gaps, since a process may have only so many mappings. */
#define GAP_BYTES ((intptr_t)(256 * CORE_MIB))

/* A multiple of any page size. Ranges also have this margin, as a user's op may touch padding. */
#define UNIT_BYTES ((intptr_t)(64 * CORE_KIB))

enum { MAX_TRIES = 64 };

static bool absorb(struct shim_range *range, struct shim_range other)
{
    if (other.low > range->high + GAP_BYTES || range->low > other.high + GAP_BYTES)
        return false;
    range->low = other.low < range->low ? other.low : range->low;
    range->high = other.high > range->high ? other.high : range->high;
    return true;
}

static void add(struct shim_mirror *mirror, struct shim_rows rows)
{
    struct shim_range range = {(rows.address - UNIT_BYTES) & -UNIT_BYTES,
                               (shim_rows_end(rows) + 2 * UNIT_BYTES) & -UNIT_BYTES};

    if (mirror->count > 0 && absorb(&mirror->ranges[mirror->count - 1], range))
        return;
    if (mirror->count == mirror->room) {
        struct shim_range *more = realloc(mirror->ranges, (2 * mirror->room + 4) * sizeof range);

        if (!more) {
            mirror->lacks_memory = true;
            return;
        }
        mirror->ranges = more;
        mirror->room = 2 * mirror->room + 4;
    }
    mirror->ranges[mirror->count++] = range;
}

bool shim_mirror_cover(void *mirror, struct shim_rows rows)
{
    size_t step = rows.pitch_bytes - rows.bytes > (size_t)GAP_BYTES ? 1 : rows.count;

    for (size_t row = 0; row < rows.count; row += step)
        add(mirror, shim_rows_slice(rows, row, step));
    return true;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct shim_range *left = a, *right = b;

    return (left->low > right->low) - (left->low < right->low);
}

static void join_ranges(struct shim_mirror *mirror)
{
    size_t last = 0;

    qsort(mirror->ranges, mirror->count, sizeof *mirror->ranges, compare_ranges);
    for (size_t i = 1; i < mirror->count; i++)
        if (!absorb(&mirror->ranges[last], mirror->ranges[i]))
            mirror->ranges[++last] = mirror->ranges[i];
    mirror->count = last + 1;
}

static void unmap(struct shim_mirror *mirror)
{
    while (mirror->mapped_count > 0) {
        struct shim_range range = mirror->ranges[--mirror->mapped_count];

        munmap((void *)(range.low + mirror->shift), (size_t)(range.high - range.low));
    }
}

/* The kernel places the first range, near `hint` if it can. The others must then find their places
 * free: without MAP_FIXED, nothing of the program's is ever replaced. */
static bool try_at(struct shim_mirror *mirror, uintptr_t hint)
{
    for (; mirror->mapped_count < mirror->count; mirror->mapped_count++) {
        struct shim_range range = mirror->ranges[mirror->mapped_count];
        bool is_first = mirror->mapped_count == 0;
        size_t bytes = (size_t)(range.high - range.low);
        void *wanted = is_first ? (void *)hint : (void *)(range.low + mirror->shift);
        void *got = mmap(wanted, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

        if (got == MAP_FAILED || (!is_first && got != wanted)) {
            if (got != MAP_FAILED)
                munmap(got, bytes);
            unmap(mirror);
            return false;
        }
        mirror->shift = (intptr_t)got - range.low;
        (void)madvise(got, bytes, MADV_NOHUGEPAGE);
    }
    return true;
}

/* The address space is nearly empty, so almost any start that leaves room for the span will do. */
static uintptr_t pick_start(size_t span_bytes)
{
    static _Atomic uint64_t turn;
    /* That entry points into the first stack, which is at the top. */
    uint64_t top = (UINT64_MAX >> __builtin_clzll(getauxval(AT_RANDOM))) + 1;
    uint64_t noise = ++turn * 0x9e3779b97f4a7c15U;

    return span_bytes < top ? noise % (top - span_bytes) & -(uintptr_t)UNIT_BYTES : 0;
}

int shim_mirror_map(struct shim_mirror *mirror)
{
    if (mirror->lacks_memory)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a list of a buffer's pieces");
    join_ranges(mirror);

    size_t span_bytes = (size_t)(mirror->ranges[mirror->count - 1].high - mirror->ranges->low);
    for (int tries = 0; tries < MAX_TRIES; tries++)
        if (try_at(mirror, mirror->count > 1 ? pick_start(span_bytes) : 0))
            return CORE_OK;
    return core_fail(CORE_ERR_MEMORY,
                     "no address space for a copy of a buffer whose pieces span %zu bytes; raise "
                     "ulimit -v, or keep the pieces in one allocation",
                     span_bytes);
}

void shim_mirror_free(struct shim_mirror *mirror)
{
    unmap(mirror);
    free(mirror->ranges);
}
