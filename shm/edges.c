/*
 * The calls of core/edges.h. Each is one step of the ring, in which a rank deals with its own peers
 * alone, in whatever order they come.
 *
 * The sender chooses a message's way. It writes a letter if the message is short, there is room,
 * and it expects nothing back; or else it opens a pipe. It opens its pipes before it publishes its
 * cell. So a rank that sees the cell knows all: it has a letter, or a pipe is open, or nothing
 * comes. tests/model/edges.pml checks this.
 */
#include "core/mover.h"
#include "shm/letters.h"
#include "shm/pipe.h"

struct edges {
    struct shm_traffic traffic;
    struct shm_link *links; /* those that are not done */
    int link_count, heard_count;
    bool may_finish_late, has_own;
    struct shm_cursor own_blocks, own_rooms;
};

enum progress { IDLE, MOVED, DONE };

/* MOVED means that the peer has opened a pipe. */
CORE_INLINE enum progress read_cell(struct edges *self, int peer, struct shm_cursor *rooms)
{
    struct shm_ring *ring = &self->traffic.shm->ring;
    const struct shm_cell *cell = shm_cell(ring, peer, ring->step);

    if (!shm_flag_is(&cell->flag, ring->step) && !(cell = shm_ring_look(ring, ring->step, peer)))
        return IDLE;
    if (!shm_unseal_detailed(ring, cell, peer))
        return DONE;

    const struct shm_letter *letter = shm_find_letter(ring, cell);
    if (CORE_LIKELY(letter))
        shm_read_letter(&self->traffic, rooms, peer, cell, letter);
    else if (shm_pipe_is_offered(ring, peer))
        return MOVED;
    else
        shm_check_room(&self->traffic, rooms, peer, 0);
    self->heard_count++;
    /* A writer with loans must hear of the step's end, and only its readers can tell. */
    self->may_finish_late = !(cell->stamp & SHM_LETTERS_ON_LOAN) &&
                            (ring->size == 2 || core_coll_is_from_root(self->traffic.call->coll));
    return DONE;
}

CORE_INLINE void add_link(struct edges *self, int peer, struct shm_cursor blocks,
                          struct shm_cursor rooms, bool opens_pipe)
{
    struct shm_link *link = &self->links[self->link_count++];

    link->out = blocks;
    link->in = rooms;
    link->peer = peer;
    link->has_rooms = shm_cursor_has_edges(&rooms);
    link->turns = 0;
    if (opens_pipe)
        shm_pipe_post(&self->traffic, link);
}

/* A short block for this rank itself is copied at once, and others between turns. */
CORE_INLINE void add_own(struct edges *self, struct shm_cursor blocks, struct shm_cursor rooms)
{
    const struct core_call *call = self->traffic.call;

    if (blocks.end == blocks.edge + 1 && rooms.end == rooms.edge + 1 && !call->mover &&
        blocks.edge->bytes == rooms.edge->bytes &&
        blocks.edge->bytes <= (size_t)2 * SHM_LINE_BYTES) {
        shm_copy(core_edge_at(call->recv, rooms.edge), core_edge_at(call->send, blocks.edge),
                 blocks.edge->bytes);
        return;
    }
    self->own_blocks = blocks;
    self->own_rooms = rooms;
    self->has_own = true;
}

/* Sends all that can go at once. Other peers get a link. */
CORE_INLINE void begin_sending(struct edges *self, bool may_bundle)
{
    struct shm_ring *ring = &self->traffic.shm->ring;
    const struct core_edges *edges = self->traffic.call->edges;
    const struct core_edge *block = edges->sends.items, *blocks_end = block + edges->sends.count;
    const struct core_edge *room = edges->recvs.items, *rooms_end = room + edges->recvs.count;
    struct shm_desk desk;

    if (!shm_desk_open(ring, &desk))
        return;
    while (block < blocks_end || room < rooms_end) {
        int peer = room == rooms_end || (block < blocks_end && block->peer < room->peer)
                       ? block->peer
                       : room->peer;
        size_t most_letters = core_min((size_t)(blocks_end - block), SHM_MAX_RANKS);
        struct shm_cursor blocks = shm_cursor_cut(&block, blocks_end, peer, may_bundle),
                          rooms = shm_cursor_cut(&room, rooms_end, peer, may_bundle);

        if (peer == ring->rank) {
            add_own(self, blocks, rooms);
        } else if (!shm_cursor_has_edges(&blocks)) {
            add_link(self, peer, blocks, rooms, false);
        } else {
            shm_begin_writing(&blocks, may_bundle);
            if (shm_cursor_has_edges(&rooms) ||
                !shm_desk_write(&self->traffic, &desk, most_letters, peer, &blocks))
                add_link(self, peer, blocks, rooms, true);
        }
    }
    /* After a failure the cell would say that nothing comes. */
    if (CORE_LIKELY(ring->status == CORE_OK))
        shm_desk_close(ring, &desk);
}

/* The same on a rank that publishes nothing: reads what has come. Its blocks are all for itself. */
CORE_INLINE void begin_reading(struct edges *self)
{
    struct shm_ring *ring = &self->traffic.shm->ring;
    const struct core_edges *edges = self->traffic.call->edges;
    const struct core_edge *room = edges->recvs.items, *rooms_end = room + edges->recvs.count;

    struct shm_cursor blocks = {.edge = edges->sends.items,
                                .end = edges->sends.items + edges->sends.count},
                      own_rooms = {.edge = room, .end = room};

    for (int ahead = 2; ahead < edges->recvs.count; ahead++)
        __builtin_prefetch(shm_cell(ring, room[ahead].peer, ring->step));
    while (room < rooms_end && ring->status == CORE_OK) {
        int peer = room->peer;
        struct shm_cursor rooms = shm_cursor_cut(&room, rooms_end, peer, false);

        if (peer == ring->rank) {
            own_rooms = rooms;
            continue;
        }
        shm_stream_read_ahead(ring, peer, ring->step);

        enum progress progress = read_cell(self, peer, &rooms);
        if (progress != DONE)
            add_link(self, peer, (struct shm_cursor){0}, rooms, progress == MOVED);
    }
    if (shm_cursor_has_edges(&blocks) || shm_cursor_has_edges(&own_rooms))
        add_own(self, blocks, own_rooms);
}

/* Copies a chunk of what this rank sends to itself. */
static void copy_own(struct edges *self)
{
    static const struct core_edge none;
    const struct core_call *call = self->traffic.call;
    struct shm_cursor *blocks = &self->own_blocks, *rooms = &self->own_rooms;
    bool has_block = shm_cursor_has_edges(blocks), has_room = shm_cursor_has_edges(rooms);

    const struct core_edge *block = has_block ? blocks->edge : &none,
                           *room = has_room ? rooms->edge : &none;
    size_t end = core_min(block->bytes, room->bytes), at = blocks->at,
           bytes = core_min(end - at, SHM_SLOT_BYTES);

    if (CORE_UNLIKELY(call->mover))
        core_move_own(call, block, room, at, at + bytes);
    else
        shm_copy_result(core_edge_at(call->recv, room) + at, core_edge_at(call->send, block) + at,
                        bytes, call->bytes);
    blocks->at += bytes;
    if (blocks->at == end) {
        shm_check_room(&self->traffic, rooms, self->traffic.shm->ring.rank, block->bytes);
        blocks->at = 0;
        blocks->edge += has_block;
        rooms->edge += has_room;
    }
    self->has_own = shm_cursor_has_edges(blocks) || shm_cursor_has_edges(rooms);
}

CORE_INLINE enum progress advance(struct edges *self, struct shm_link *link)
{
    if (link->turns == 0) {
        enum progress progress = read_cell(self, link->peer, &link->in);

        if (progress == MOVED)
            shm_pipe_post(&self->traffic, link);
        return progress;
    }

    const struct shm_cell *cell = shm_pipe_look(&self->traffic.shm->ring, link);
    if (!cell)
        return IDLE;
    if (shm_pipe_turn(&self->traffic, link, cell))
        return MOVED;
    self->heard_count++;
    return DONE;
}

/* Returns whether anything has moved. */
CORE_INLINE bool advance_all(struct edges *self)
{
    bool has_moved = self->has_own;

    if (self->has_own)
        copy_own(self);

    for (int i = self->link_count - 1; i >= 0 && self->traffic.shm->ring.status == CORE_OK; i--) {
        enum progress progress = advance(self, &self->links[i]);

        has_moved |= progress != IDLE;
        if (progress == DONE && i < --self->link_count)
            self->links[i] = self->links[self->link_count];
    }
    return has_moved;
}

/* A peer that has no room for this rank's message ends the step without a look at it. */
static __attribute__((cold)) int suspect(const struct shm_ring *ring, const struct shm_link *link)
{
    const struct shm_region *theirs = shm_region(ring, link->peer);

    if (link->turns == 0 ||
        atomic_load_explicit(&theirs->finished, memory_order_acquire) < ring->step)
        return CORE_OK;

    int status = core_ledger_compare(&ring->ledger, &theirs->history);
    const char *name = core_ledger_call_name(&ring->ledger);
    return status != CORE_OK
               ? status
               : core_fail(CORE_ERR_ARGUMENT,
                           "ranks disagree: rank %d calls %s and sends a block, but "
                           "rank %d calls %s with no room for one",
                           ring->ledger.history->rank, name, theirs->history.rank, name);
}

CORE_INLINE void run_links(struct edges *self)
{
    struct shm_ring *ring = &self->traffic.shm->ring;
    struct shm_vigil vigil = {0};

    while (ring->status == CORE_OK) {
        bool has_moved = advance_all(self);

        if (self->link_count == 0)
            break;
        if (has_moved) {
            vigil = (struct shm_vigil){0};
            continue;
        }
        vigil.wait.peer = self->links->peer;
        if (shm_ring_keep_vigil(ring, &vigil) && CORE_UNLIKELY(vigil.wait.since_ns != 0)) {
            int suspicion = suspect(ring, self->links);

            vigil.suspicion = suspicion != CORE_OK ? suspicion : vigil.suspicion;
        }
    }
}

enum role { ONLY_READS, PUBLISHES, PUBLISHES_BUNDLES };

CORE_INLINE int run(struct shm_state *shm, const struct core_call *call, enum role role)
{
    _Static_assert(SHM_MAX_RANKS * sizeof(struct shm_link) <= SHM_SCRATCH_BYTES,
                   "room for the links");
    struct shm_ring *ring = &shm->ring;
    struct shm_step step = shm_begin(ring, 0);
    struct edges self;

    self.traffic = (struct shm_traffic){shm, call, CORE_OK};
    self.links = (struct shm_link *)ring->kit->carry;
    self.link_count = self.heard_count = 0;
    self.may_finish_late = self.has_own = false;
    if (role == ONLY_READS)
        begin_reading(&self);
    else
        begin_sending(&self, role == PUBLISHES_BUNDLES);
    if (self.link_count > 0)
        run_links(&self);
    while (self.has_own && ring->status == CORE_OK)
        copy_own(&self);
    if (CORE_UNLIKELY(ring->status != CORE_OK))
        return ring->status;
    if (self.may_finish_late)
        shm_finish(ring, &step);
    else
        shm_finish_now(ring, &step);
    if (self.heard_count == ring->size - 1)
        shm_all_reached(ring, step.number);
    return self.traffic.misfit;
}

int shm_edges_read(struct shm_state *shm, const struct core_call *call)
{
    return run(shm, call, ONLY_READS);
}

int shm_edges_publish(struct shm_state *shm, const struct core_call *call)
{
    return run(shm, call, PUBLISHES);
}

int shm_neighbours(struct shm_state *shm, const struct core_call *call)
{
    return run(shm, call, PUBLISHES_BUNDLES);
}
