#include "group/levels/stages.h"

#include <stdlib.h>

enum { SLOT_ALIGNMENT = 128 };

static int reserve_scratch(struct levels *self, size_t slot_bytes)
{
    if (slot_bytes <= self->slot_bytes)
        return CORE_OK;
    slot_bytes = core_round_up(slot_bytes, SLOT_ALIGNMENT);
    free(self->scratch);
    self->scratch = aligned_alloc(SLOT_ALIGNMENT, 2 * slot_bytes);
    self->slot_bytes = self->scratch ? slot_bytes : 0;
    if (!self->scratch)
        return core_fail(CORE_ERR_MEMORY,
                         "out of memory for %zu bytes of scratch space; lower PG_CHUNK_BYTES",
                         2 * slot_bytes);
    return CORE_OK;
}

/*
 * A round goes up before the one ahead of it comes down. So while a leader is across with round N,
 * the rest of its host finishes N - 1 and starts N + 1.
 */
int group_levels_pipeline(struct levels *self, const struct levels_stages *stages, size_t rounds,
                          size_t slot_bytes)
{
    bool crosses = stages->uses_all_leaders ? self->team : self->between;
    int status = reserve_scratch(self, slot_bytes);

    if (status == CORE_OK && crosses && rounds > 1 && slot_bytes > 0)
        levels_hold_pin(self, self->scratch, 2 * self->slot_bytes, CORE_PIN_TARGET);
    if (status == CORE_OK)
        status = stages->up(self, 0);
    for (size_t round = 0; round < rounds && status == CORE_OK; round++) {
        if (crosses)
            status = stages->across(self, round);
        if (status == CORE_OK && round + 1 < rounds)
            status = stages->up(self, round + 1);
        if (status == CORE_OK)
            status = stages->down(self, round);
    }
    return status;
}

int group_levels_find_hosts(struct levels *self)
{
    return self->hosts ? CORE_OK
                       : group_hosts_from(self->roster->host_of, self->size, &self->hosts);
}

/* One byte up and one down: a rank waits once, where two barriers inside would make it twice. */
int group_levels_barrier(struct levels *self)
{
    uint8_t token = 0;
    int status = levels_reduce(self->inside, 0, &token, &token, sizeof token,
                               core_reduction_find(CORE_UINT8, CORE_BOR));

    if (status == CORE_OK && self->between)
        status = levels_run(self->between, &(struct core_call){.coll = CORE_BARRIER});
    if (status == CORE_OK)
        status = levels_bcast(self->inside, 0, &token, sizeof token);
    return status;
}
