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

static struct ibv_mr *enroll(struct rdma_link *self, const void *buffer, size_t bytes,
                             bool is_writable)
{
    return rdma_verbs.reg_mr(self->device->pd, (void *)buffer, bytes,
                             IBV_ACCESS_REMOTE_READ | (is_writable ? IBV_ACCESS_LOCAL_WRITE : 0));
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

int rdma_memory_make(struct rdma_link *self, size_t bytes, struct ibv_mr **out_region)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return core_fail(CORE_ERR_MEMORY, "cannot map %zu KiB for RDMA: %s", bytes / CORE_KIB,
                         strerror(errno));
    madvise(memory, bytes, MADV_DONTFORK);
    *out_region = enroll(self, memory, bytes, true);
    if (!*out_region && self->pins[CORE_PIN_SCRATCH]) {
        rdma_unpin(&self->link, CORE_PIN_SCRATCH);
        *out_region = enroll(self, memory, bytes, true);
    }
    if (*out_region)
        return CORE_OK;

    int status = explain_refusal(bytes, errno);

    munmap(memory, bytes);
    return status;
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

void rdma_memory_free(struct ibv_mr *region)
{
    if (!region)
        return;

    void *memory = region->addr;
    size_t bytes = region->length;

    rdma_verbs.dereg_mr(region);
    munmap(memory, bytes);
}

void rdma_pin(struct core_link *link, const void *buffer, size_t bytes, enum core_pin use)
{
    struct rdma_link *self = (struct rdma_link *)link;

    if (use == CORE_PIN_SCRATCH)
        madvise((void *)buffer, bytes, MADV_DONTFORK);
    else if (bytes < core_settings.rdma_register_min_bytes || bytes <= self->eager_bytes ||
             !rdma_verbs.is_fork_safe)
        return;
    self->pins[use] = enroll(self, buffer, bytes, use != CORE_PIN_SOURCE);
    if (!self->pins[use]) {
        explain_refusal(bytes, errno);
        core_log(CORE_LOG_DEBUG, "copying through staging memory: %s", core_error_text());
    }
}

void rdma_unpin(struct core_link *link, enum core_pin use)
{
    struct rdma_link *self = (struct rdma_link *)link;

    if (self->pins[use])
        rdma_verbs.dereg_mr(self->pins[use]);
    self->pins[use] = NULL;
}

const struct ibv_mr *rdma_find_pin(const struct rdma_link *self,
                                   const struct core_transfer *transfer, bool to_write)
{
    uintptr_t start = (uintptr_t)transfer->buffer;

    for (enum core_pin use = 0; use < CORE_PIN_COUNT; use++) {
        const struct ibv_mr *pin = self->pins[use];

        if (pin && !(to_write && use == CORE_PIN_SOURCE) && start >= (uintptr_t)pin->addr &&
            start + transfer->bytes <= (uintptr_t)pin->addr + pin->length)
            return pin;
    }
    return NULL;
}
