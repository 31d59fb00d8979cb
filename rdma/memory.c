/*
 * Registered memory. The link's own lasts; the user's is pinned for one call at most, because a
 * cached registration goes stale when its memory is freed.
 */
#include "rdma/link.h"

#include "core/log.h"
#include "core/settings.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    RELAXED_ORDERING = 1 << 20, /* the kernel's flag, which old headers lack */
    STRIPED_PIN_SHARE = 8, /* of the locked-memory limit: what a pin's further rails may take */
};

/*
 * Registers the region on its next rail. Relaxed ordering lets the card write memory in any order,
 * but a completion still follows all its data. That suffices: nothing here polls memory, and no
 * data is read, or its place used again, before its completion.
 */
static bool enroll(struct rdma_link *self, struct rdma_region *region, bool is_writable)
{
    const struct rdma_rail *rail = &self->rails[region->rail_count];
    unsigned access = IBV_ACCESS_REMOTE_READ | (is_writable ? IBV_ACCESS_LOCAL_WRITE : 0U);
    struct ibv_pd *pd = rail->device->pd;
    struct ibv_mr *made =
        rail->port.relaxes_order && rdma_verbs.reg_mr_iova2
            ? rdma_verbs.reg_mr_iova2(pd, region->addr, region->length, (uintptr_t)region->addr,
                                      access | RELAXED_ORDERING)
            : rdma_verbs.reg_mr(pd, region->addr, region->length, (int)access);

    if (made)
        region->on[region->rail_count++] = made;
    return made != NULL;
}

static int explain_refusal(size_t bytes, int error)
{
    struct rlimit limit;
    size_t kib = core_div_up(bytes, CORE_KIB);

    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        (error == ENOMEM || error == EPERM))
        return core_fail(CORE_ERR_MEMORY,
                         "cannot register %zu KiB more for RDMA: locked-memory limit is %zu KiB; "
                         "raise ulimit -l",
                         kib, (size_t)limit.rlim_cur / CORE_KIB);
    return core_fail(CORE_ERR_SYSTEM, "cannot register %zu KiB for RDMA: %s", kib, strerror(error));
}

int rdma_memory_make(struct rdma_link *self, size_t bytes, struct rdma_region *out_region)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return core_fail(CORE_ERR_MEMORY, "cannot map %zu KiB for RDMA: %s", bytes / CORE_KIB,
                         strerror(errno));
    madvise(memory, bytes, MADV_DONTFORK);
    *out_region = (struct rdma_region){.addr = memory, .length = bytes};
    if (!enroll(self, out_region, true) && self->pins[CORE_PIN_SCRATCH].rail_count > 0) {
        rdma_unpin(&self->link, CORE_PIN_SCRATCH);
        enroll(self, out_region, true);
    }
    if (out_region->rail_count > 0)
        return CORE_OK;

    int status = explain_refusal(bytes, errno);

    munmap(memory, bytes);
    return status;
}

int rdma_memory_extend(struct rdma_link *self, struct rdma_region *region)
{
    return enroll(self, region, true) ? CORE_OK : explain_refusal(region->length, errno);
}

void rdma_memory_trim(struct rdma_region *region, int rail_count)
{
    while (region->rail_count > rail_count)
        rdma_verbs.dereg_mr(region->on[--region->rail_count]);
}

int rdma_memory_promise(struct rdma_link *self, size_t bytes)
{
    static _Atomic size_t total_bytes;
    size_t change = bytes - self->promised_bytes;
    size_t total = atomic_fetch_add(&total_bytes, change) + change;
    struct rlimit limit;

    self->promised_bytes = bytes;
    if (bytes > 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && total > limit.rlim_cur / 2)
        return core_fail(
            CORE_ERR_MEMORY,
            "RDMA would lock %zu KiB in all, and must leave half to MPI: locked-memory "
            "limit is %zu KiB; raise ulimit -l",
            core_div_up(total, CORE_KIB), (size_t)limit.rlim_cur / CORE_KIB);
    return CORE_OK;
}

void rdma_memory_free(struct rdma_region *region)
{
    if (region->rail_count == 0)
        return;
    rdma_memory_trim(region, 0);
    munmap(region->addr, region->length);
}

/* Each registration counts against the limit anew, and must not crowd out another pin's first. */
static bool may_extend(const struct rdma_region *pin)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
           (size_t)pin->rail_count * pin->length <= limit.rlim_cur / STRIPED_PIN_SHARE;
}

void rdma_pin(struct core_link *link, const void *buffer, size_t bytes, enum core_pin use)
{
    struct rdma_link *self = (struct rdma_link *)link;
    struct rdma_region *pin = &self->pins[use];

    if (use == CORE_PIN_SCRATCH)
        madvise((void *)buffer, bytes, MADV_DONTFORK);
    else if (bytes < core_settings.rdma_register_min_bytes || bytes <= self->eager_bytes ||
             !rdma_verbs.is_fork_safe)
        return;
    *pin = (struct rdma_region){.addr = (char *)buffer, .length = bytes};
    while (enroll(self, pin, use != CORE_PIN_SOURCE))
        if (pin->rail_count >= self->rail_count || !may_extend(pin))
            return;
    if (pin->rail_count == 0) {
        explain_refusal(bytes, errno);
        core_log(CORE_LOG_DEBUG, "copying through staging memory: %s", core_error_text());
    }
}

void rdma_unpin(struct core_link *link, enum core_pin use)
{
    rdma_memory_trim(&((struct rdma_link *)link)->pins[use], 0);
}

const struct rdma_region *rdma_find_pin(const struct rdma_link *self,
                                        const struct core_transfer *transfer, bool to_write)
{
    uintptr_t start = (uintptr_t)transfer->buffer;

    for (enum core_pin use = 0; use < CORE_PIN_COUNT; use++) {
        const struct rdma_region *pin = &self->pins[use];

        if (pin->rail_count > 0 && !(to_write && use == CORE_PIN_SOURCE) &&
            start >= (uintptr_t)pin->addr &&
            start + transfer->bytes <= (uintptr_t)pin->addr + pin->length)
            return pin;
    }
    return NULL;
}
