/*
 * Scan and Exscan between hosts. Ranks form runs: the hosts, if each has consecutive ranks, and
 * otherwise single ranks. A run scans for itself. The last ranks of the runs then scan their
 * totals, by doubling, and hand them to the next run. So no rank waits for a later one.
 */
#include "group/levels/edges.h"

#include <assert.h>

enum { ROUND_BYTES = 256 * CORE_KIB, NOBODY = -1 };

struct scan {
    struct levels *levels;
    struct levels_round *round;
    bool goes_by_host;
    int run, run_count;
    char *total, *before; /* of the runs up to this one, and of those before it */
};

static int first_of(const struct scan *self, int run)
{
    return self->goes_by_host ? self->levels->hosts->first[run] : run;
}

static int last_of(const struct scan *self, int run)
{
    return first_of(self, run + 1) - 1;
}

/* Sends `total`, and receives in `before`. Where runs are single ranks, all take each step. */
static int step(const struct scan *self, int to, int from, size_t bytes)
{
    struct core_edge block = core_edge_of(to, self->total, bytes),
                     room = core_edge_of(from, self->before, bytes);
    struct core_edges edges = {{&block, to != NOBODY}, {&room, from != NOBODY}, true, true};
    struct core_call call = levels_call_of(CORE_ALLTOALLV, &edges);

    return self->goes_by_host ? levels_round_run(self->round, (struct levels_job){.call = &call})
                              : group_levels_all_edges(self->levels, self->round, &call);
}

/* The last run's total is of no use. */
static int scan_totals(const struct scan *self, const struct core_call *piece)
{
    int run = self->run, count = self->run_count - 1, status = CORE_OK;

    for (int far = 1; far < count && status == CORE_OK; far *= 2) {
        bool receives = run >= far && run < count;

        status = step(self, run + far < count ? last_of(self, run + far) : NOBODY,
                      receives ? last_of(self, run - far) : NOBODY, piece->bytes);
        if (status == CORE_OK && receives)
            core_reduce(piece->reduction, self->total, self->before, self->total, piece->bytes);
    }
    return status;
}

static int scan_piece(const struct scan *self, const struct core_call *piece)
{
    struct core_engine *inside = self->goes_by_host ? self->levels->inside : NULL;
    int rank = self->levels->rank, run = self->run, status = CORE_OK;
    bool is_first = rank == first_of(self, run), is_last = rank == last_of(self, run);
    bool is_inclusive = piece->coll == CORE_SCAN, has_next = is_last && run + 1 < self->run_count;

    assert(piece->recv || (!is_inclusive && run == 0 && is_first));
    if (has_next)
        memcpy(self->total, piece->send, piece->bytes);
    if (inside && !(is_first && is_last))
        status = core_engine_run(inside, piece);
    else if (is_inclusive && piece->recv != piece->send)
        memcpy(piece->recv, piece->send, piece->bytes);
    if (status != CORE_OK)
        return status;
    if (has_next && !is_first && is_inclusive)
        memcpy(self->total, piece->recv, piece->bytes);
    else if (has_next && !is_first)
        core_reduce(piece->reduction, self->total, piece->recv, self->total, piece->bytes);
    if (is_last)
        status = scan_totals(self, piece);
    if (status == CORE_OK)
        status = step(self, has_next ? rank + 1 : NOBODY, is_first && run > 0 ? rank - 1 : NOBODY,
                      piece->bytes);
    if (status == CORE_OK && run > 0 && inside)
        status = levels_bcast(inside, 0, self->before, piece->bytes);
    if (status != CORE_OK || run == 0)
        return status;
    if (is_first && !is_inclusive)
        memcpy(piece->recv, self->before, piece->bytes);
    else
        core_reduce(piece->reduction, piece->recv, self->before, piece->recv, piece->bytes);
    return CORE_OK;
}

int group_levels_scan(struct levels *self, struct levels_round *round)
{
    struct scan scan = {self, round, .goes_by_host = self->hosts->is_in_order};
    struct core_scratch scratch;

    scan.run = scan.goes_by_host ? self->host : self->rank;
    scan.run_count = scan.goes_by_host ? self->roster->host_count : self->size;
    self->piece_bytes = core_min(self->call->bytes, levels_whole_elements(self->call, ROUND_BYTES));

    size_t slot_bytes = core_round_up(self->piece_bytes, CORE_LINE_BYTES);
    int status = CORE_OK;

    if (!(scan.total = core_scratch_take(&scratch, CORE_SCRATCH_BUNDLES, 2 * slot_bytes)))
        return CORE_ERR_MEMORY;
    scan.before = scan.total + slot_bytes;
    for (size_t i = 0; i * self->piece_bytes < self->call->bytes && status == CORE_OK; i++) {
        struct core_call piece = levels_piece_of(self, i);

        status = scan_piece(&scan, &piece);
    }
    core_scratch_give_back(&scratch);
    return status;
}
