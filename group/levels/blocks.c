/*
 * Reduce_scatter and Allgather on two levels. A round takes one piece from every rank's block.
 * Leaders deal in one block a host, so the pieces are packed in a slot, sorted by host.
 */
#include "group/levels/stages.h"

#include <stdlib.h>
#include <string.h>

/* From this mean block size, Allgather makes an inner call for each piece rather than pack them. */
enum { DIRECT_MIN_BYTES = 16 * CORE_KIB };

static struct core_block piece_of(const struct levels *self, int rank, size_t round)
{
    struct core_block block = core_call_block(self->call, rank);
    size_t done_bytes = core_min(round * self->piece_bytes, block.bytes);

    return (struct core_block){block.offset_bytes + (ptrdiff_t)done_bytes,
                               core_min(block.bytes - done_bytes, self->piece_bytes)};
}

/* Runs the rounds, with pieces that let `ranks_at_once` fill one. */
static int run_rounds(struct levels *self, const struct levels_stages *stages, size_t ranks_at_once,
                      bool packs)
{
    const struct core_call *call = self->call;
    size_t largest_bytes = 1, filled = 0;

    for (int rank = 0; rank < self->size; rank++) {
        size_t bytes = core_call_block(call, rank).bytes;

        largest_bytes = core_max(largest_bytes, bytes);
        filled += bytes > 0;
    }
    self->piece_bytes = largest_bytes;
    if (call->bytes > self->round_bytes)
        self->piece_bytes = levels_whole_elements(
            call, self->round_bytes / core_max(core_min(ranks_at_once, filled), 1));
    return group_levels_pipeline(self, stages, core_div_up(largest_bytes, self->piece_bytes),
                                 packs ? core_min(call->bytes, filled * self->piece_bytes) : 0);
}

/* One round in its slot: the hosts before this one, this one, and those after it. */
struct packed {
    char *start, *own, *after;
    size_t before_bytes, own_bytes, after_bytes, bytes;
};

/* Also fills `host_blocks`, counting from the slot's start, and `local_blocks`, from `own`. */
static struct packed lay_out(struct levels *self, size_t round)
{
    const struct group_hosts *hosts = self->hosts;
    size_t bytes = 0;

    for (int host = 0; host < hosts->host_count; host++) {
        size_t host_bytes = 0;

        for (int local = 0; local < group_hosts_width(hosts, host); local++) {
            int rank = hosts->by_host[hosts->first[host] + local];
            size_t piece_bytes = piece_of(self, rank, round).bytes;

            if (host == self->host)
                self->local_blocks[local] = (struct core_block){(ptrdiff_t)host_bytes, piece_bytes};
            host_bytes += piece_bytes;
        }
        self->host_blocks[host] = (struct core_block){(ptrdiff_t)bytes, host_bytes};
        bytes += host_bytes;
    }

    char *start = levels_slot(self, round);
    size_t before_bytes = (size_t)self->host_blocks[self->host].offset_bytes;
    size_t own_bytes = self->host_blocks[self->host].bytes;

    return (struct packed){.start = start,
                           .own = start + before_bytes,
                           .after = start + before_bytes + own_bytes,
                           .before_bytes = before_bytes,
                           .own_bytes = own_bytes,
                           .after_bytes = bytes - before_bytes - own_bytes,
                           .bytes = bytes};
}

static int reduce_scatter(const struct levels *self, struct core_engine *engine,
                          const struct core_block *blocks, const void *send, void *recv,
                          size_t bytes)
{
    return levels_run(engine, &(struct core_call){.coll = CORE_REDUCE_SCATTER,
                                                  .send = send,
                                                  .recv = recv,
                                                  .bytes = bytes,
                                                  .blocks = blocks,
                                                  .reduction = self->call->reduction});
}

/*
 * Only what belongs to other hosts goes up. A host's own share is reduced on the way down, where
 * its leader brings in the other hosts. In place, a round overwrites only input that is packed.
 */
static int scatter_up(struct levels *self, size_t round)
{
    const struct core_reduction *reduction = self->call->reduction;
    struct packed slot = lay_out(self, round);
    char *at = slot.start;

    for (int i = 0; i < self->size; i++) {
        struct core_block piece = piece_of(self, self->hosts->by_host[i], round);

        at = mempcpy(at, (const char *)self->call->send + piece.offset_bytes, piece.bytes);
    }
    int status =
        levels_reduce(self->inside, 0, slot.start, slot.start, slot.before_bytes, reduction);
    if (status != CORE_OK)
        return status;
    return levels_reduce(self->inside, 0, slot.after, slot.after, slot.after_bytes, reduction);
}

static int scatter_across(struct levels *self, size_t round)
{
    struct packed slot = lay_out(self, round);

    return reduce_scatter(self, self->between, self->host_blocks, slot.start, slot.start,
                          slot.bytes);
}

static int scatter_down(struct levels *self, size_t round)
{
    struct packed slot = lay_out(self, round);
    bool receives = piece_of(self, self->rank, round).bytes > 0;

    return reduce_scatter(
        self, self->inside, self->local_blocks, self->between ? slot.start : slot.own,
        receives ? (char *)self->call->recv + round * self->piece_bytes : NULL, slot.own_bytes);
}

static int run_reduce_scatter(struct levels *self)
{
    static const struct levels_stages stages = {scatter_up, scatter_across, .down = scatter_down};
    bool has_empty_block = false;

    for (int rank = 0; rank < self->size; rank++)
        has_empty_block |= core_call_block(self->call, rank).bytes == 0;
    /* Inner calls would be left out, and some ranks not hear of others. */
    int status = has_empty_block ? group_levels_barrier(self) : CORE_OK;
    if (status != CORE_OK)
        return status;
    return run_rounds(self, &stages, (size_t)self->size, true);
}

/* Dissent is no reason to stop before every rank has heard of it. */
static int allgather(const struct levels *self, struct core_engine *engine,
                     const struct core_block *blocks, const void *send, void *recv, size_t bytes)
{
    struct core_call call = {.coll = CORE_ALLGATHERV, .send = send, .recv = recv};

    if (!core_ledger_has_dissent(self->engine.ledger)) {
        call.bytes = bytes;
        call.blocks = blocks;
    }

    int status = levels_run(engine, &call);
    return status == CORE_ERR_LENGTHS ? CORE_OK : status;
}

static const void *own_piece(const struct levels *self, size_t round)
{
    bool sends = piece_of(self, self->rank, round).bytes > 0;

    return sends ? (const char *)self->call->send + round * self->piece_bytes : self->call->send;
}

static int packed_up(struct levels *self, size_t round)
{
    struct packed slot = lay_out(self, round);

    return allgather(self, self->inside, self->local_blocks, own_piece(self, round), slot.own,
                     slot.own_bytes);
}

static int packed_across(struct levels *self, size_t round)
{
    struct packed slot = lay_out(self, round);

    return allgather(self, self->between, self->host_blocks, slot.own, slot.start, slot.bytes);
}

static int packed_down(struct levels *self, size_t round)
{
    struct packed slot = lay_out(self, round);
    int status = levels_bcast(self->inside, 0, slot.start,
                              core_ledger_has_dissent(self->engine.ledger) ? 0 : slot.before_bytes);

    if (status == CORE_OK && core_ledger_has_dissent(self->engine.ledger))
        return CORE_ERR_LENGTHS;
    if (status == CORE_OK && slot.after_bytes > 0)
        status = levels_bcast(self->inside, 0, slot.after, slot.after_bytes);
    for (int i = 0; i < self->size && status == CORE_OK; i++) {
        struct core_block piece = piece_of(self, self->hosts->by_host[i], round);

        if (piece.bytes > 0)
            memcpy((char *)self->call->recv + piece.offset_bytes, slot.start, piece.bytes);
        slot.start += piece.bytes;
    }
    return status;
}

/* The piece of a host's rank number `local`; empty if the host has fewer ranks. */
static struct core_block piece_at(const struct levels *self, int host, int local, size_t round)
{
    if (local >= group_hosts_width(self->hosts, host))
        return (struct core_block){0};
    return piece_of(self, self->hosts->by_host[self->hosts->first[host] + local], round);
}

static int direct_up(struct levels *self, size_t round)
{
    size_t bytes = 0;

    for (int local = 0; local < group_hosts_width(self->hosts, self->host); local++) {
        self->local_blocks[local] = piece_at(self, self->host, local, round);
        bytes += self->local_blocks[local].bytes;
    }
    return allgather(self, self->inside, self->local_blocks, own_piece(self, round),
                     self->call->recv, bytes);
}

/* The first rank of every host, then the second, and so on. The leaders take those in turn. */
static int direct_across(struct levels *self, size_t round)
{
    char *recv = self->call->recv;
    int status = CORE_OK;

    for (int local = self->roster->local_rank; local < self->hosts->widest && status == CORE_OK;
         local += self->leader_count) {
        size_t bytes = 0;

        for (int host = 0; host < self->hosts->host_count; host++) {
            self->host_blocks[host] = piece_at(self, host, local, round);
            bytes += self->host_blocks[host].bytes;
        }
        status = allgather(self, self->team, self->host_blocks,
                           recv + self->host_blocks[self->host].offset_bytes, recv, bytes);
    }
    return status;
}

static int direct_down(struct levels *self, size_t round)
{
    int status = CORE_OK;

    for (int rank = 0; rank < self->size && status == CORE_OK; rank++) {
        struct core_block piece = piece_of(self, rank, round);

        if (self->hosts->host_of[rank] != self->host && piece.bytes > 0)
            status = levels_bcast(self->inside, self->hosts->local_of[rank] % self->leader_count,
                                  (char *)self->call->recv + piece.offset_bytes, piece.bytes);
    }
    return status;
}

static int run_allgather(struct levels *self)
{
    static const struct levels_stages packed = {packed_up, packed_across, .down = packed_down};
    static const struct levels_stages direct = {direct_up, direct_across, direct_down, true};

    size_t bytes = self->call->bytes;
    bool packs = bytes / (size_t)self->size < DIRECT_MIN_BYTES;

    /* The ranks compare their lengths in one packed round, which is empty unless it is the only. */
    if (!packs || bytes == 0 || bytes > self->round_bytes) {
        self->piece_bytes = 0;

        int status = group_levels_pipeline(self, &packed, 1, 1);
        if (status != CORE_OK || bytes == 0)
            return status;
    }
    if (packs)
        return run_rounds(self, &packed, (size_t)self->size, true);

    struct core_block span = core_call_span(self->call, self->size);

    levels_hold_pin(self, (char *)self->call->recv + span.offset_bytes, span.bytes,
                    CORE_PIN_TARGET);
    return run_rounds(self, &direct, (size_t)self->hosts->host_count, false);
}

int group_levels_blocks(struct levels *self)
{
    const struct group_roster *roster = self->roster;
    int status = group_levels_find_hosts(self);

    if (status != CORE_OK)
        return status;
    self->host_blocks =
        malloc((size_t)(roster->host_count + roster->local_count) * sizeof(struct core_block));
    if (self->host_blocks) {
        self->local_blocks = self->host_blocks + roster->host_count;
        status =
            core_coll_gathers(self->call->coll) ? run_allgather(self) : run_reduce_scatter(self);
    } else {
        status =
            core_fail(CORE_ERR_MEMORY, "out of memory for %d hosts' blocks", roster->host_count);
    }
    free(self->host_blocks);
    return status;
}
