/* Allreduce, Bcast and Reduce on two levels: the collectives on one whole buffer. */
#include "group/levels/stages.h"

#include "core/bcast.h"

enum {
    NOTICE_BYTES = CORE_EAGER_BYTES,
    SLICED_MIN_BYTES = 128 * CORE_KIB, /* from scripts/simulate */
};

static bool has_root(const struct levels *self)
{
    return self->roster->host_of[self->call->root] == self->host;
}

static int allreduce_up(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    return levels_reduce(self->inside, 0, piece.send, piece.recv, piece.bytes, piece.reduction);
}

static int allreduce_across(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    piece.send = piece.recv;
    return levels_run(self->between, &piece);
}

static int allreduce_down(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    return levels_bcast(self->inside, 0, piece.recv, piece.bytes);
}

/* The root's own host hears from the root itself, so the root waits for nobody there. */
static int bcast_up(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    if (!has_root(self))
        return CORE_OK;
    return levels_bcast(self->inside, group_roster_local_of(self->roster, piece.root), piece.recv,
                        piece.bytes);
}

static int bcast_across(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    return levels_bcast(self->between, self->roster->host_of[piece.root], piece.recv, piece.bytes);
}

static int bcast_down(struct levels *self, size_t round)
{
    return has_root(self) ? CORE_OK : allreduce_down(self, round);
}

/* The root's host reduces last, and its leader brings in the other hosts along with its own. */
static int reduce_up(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    if (has_root(self))
        return CORE_OK;
    return levels_reduce(self->inside, 0, piece.send,
                         self->between ? levels_slot(self, round) : NULL, piece.bytes,
                         piece.reduction);
}

static int reduce_across(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);
    char *slot = levels_slot(self, round);

    return levels_reduce(self->between, self->roster->host_of[piece.root],
                         has_root(self) ? piece.send : slot, has_root(self) ? slot : NULL,
                         piece.bytes, piece.reduction);
}

static int reduce_down(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    if (!has_root(self))
        return CORE_OK;
    return levels_reduce(self->inside, group_roster_local_of(self->roster, piece.root),
                         self->between ? levels_slot(self, round) : piece.send, piece.recv,
                         piece.bytes, piece.reduction);
}

static int run_in_pieces(struct levels *self, const struct levels_stages *stages)
{
    const struct core_call *call = self->call;
    bool needs_scratch = core_coll_is_to_root(call->coll) && self->between;
    size_t rounds = 1;

    self->piece_bytes = call->bytes;
    if (call->bytes > self->round_bytes) {
        self->piece_bytes = levels_whole_elements(call, self->round_bytes);
        rounds = core_div_up(call->bytes, self->piece_bytes);
    }
    if (rounds > 1 && !needs_scratch && self->between)
        levels_hold_pin(self, call->recv, call->bytes,
                        core_call_receives(call, self->rank) ? CORE_PIN_TARGET : CORE_PIN_SOURCE);
    return group_levels_pipeline(self, stages, rounds, needs_scratch ? self->piece_bytes : 0);
}

/* What a Bcast's root sends first. */
struct notice {
    size_t root_bytes;
    char data[NOTICE_BYTES]; /* if it all fits */
};

static size_t bytes_of(const struct notice *notice)
{
    return offsetof(struct notice, data) +
           (notice->root_bytes <= NOTICE_BYTES ? notice->root_bytes : 0);
}

/* A rank that is about to receive gives its room. */
static int pass_notice(struct core_engine *engine, int root, bool sends, struct notice *notice)
{
    return levels_bcast(engine, root, notice, sends ? bytes_of(notice) : sizeof *notice);
}

static int spread_notice(struct levels *self, struct notice *notice)
{
    int root = self->call->root, status = CORE_OK;

    if (has_root(self))
        status = pass_notice(self->inside, group_roster_local_of(self->roster, root),
                             self->rank == root, notice);
    if (status == CORE_OK && self->between)
        status = pass_notice(self->between, self->roster->host_of[root], has_root(self), notice);
    if (status == CORE_OK && !has_root(self))
        status = pass_notice(self->inside, 0, self->between, notice);
    return status;
}

/* The root's length decides the rounds, so it goes ahead. */
int group_levels_bcast(struct levels *self)
{
    static const struct levels_stages stages = {bcast_up, bcast_across, .down = bcast_down};
    const struct core_call *call = self->call;
    bool is_root = self->rank == call->root;
    struct core_call whole;
    struct notice notice;

    notice.root_bytes = call->bytes;
    if (is_root && call->bytes <= NOTICE_BYTES)
        memcpy(notice.data, call->recv, call->bytes);

    int status = spread_notice(self, &notice);
    if (status != CORE_OK)
        return status;
    if (notice.root_bytes <= NOTICE_BYTES) {
        if (!is_root)
            memcpy(call->recv, notice.data, core_min(call->bytes, notice.root_bytes));
        return core_ledger_received(self->engine.ledger, call->bytes, notice.root_bytes);
    }
    if ((status = core_bcast_adopt(call, notice.root_bytes, &whole)) != CORE_OK)
        return status;
    self->call = &whole;
    status = run_in_pieces(self, &stages);
    self->call = call;
    return core_bcast_conclude(self->engine.ledger, call, &whole, status);
}

int group_levels_allreduce(struct levels *self)
{
    static const struct levels_stages stages = {allreduce_up, allreduce_across,
                                                .down = allreduce_down};

    if (self->leader_count > 1 && self->call->bytes >= SLICED_MIN_BYTES)
        return group_levels_allreduce_in_slices(self);
    return run_in_pieces(self, &stages);
}

int group_levels_reduce(struct levels *self)
{
    static const struct levels_stages stages = {reduce_up, reduce_across, .down = reduce_down};

    return run_in_pieces(self, &stages);
}
