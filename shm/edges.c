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
    size_t letter_count;
    bool may_finish_late;
    struct shm_cursor own_blocks, own_rooms;
};

CORE_INLINE void make_links(struct edges *self)
{
    const struct core_edges *edges = self->traffic.call->edges;
    const struct core_edge *block = edges->sends.items, *blocks_end = block + edges->sends.count;
    const struct core_edge *room = edges->recvs.items, *rooms_end = room + edges->recvs.count;

    while (block < blocks_end || room < rooms_end) {
        int peer = room == rooms_end || (block < blocks_end && block->peer < room->peer)
                       ? block->peer
                       : room->peer;

        if (peer == self->traffic.shm->ring.rank) {
            self->own_blocks = shm_cursor_cut(&block, blocks_end, peer);
            self->own_rooms = shm_cursor_cut(&room, rooms_end, peer);
            continue;
        }

        struct shm_link *link = &self->links[self->link_count++];
        link->out = shm_cursor_cut(&block, blocks_end, peer);
        link->in = shm_cursor_cut(&room, rooms_end, peer);
        link->peer = peer;
        link->has_rooms = shm_cursor_has_edges(&link->in);
        link->turns = 0;
        if (!shm_cursor_has_edges(&link->out))
            continue;
        shm_begin_writing(&link->out);
        if (link->has_rooms || link->out.left_bytes > SHM_LETTER_MAX_BYTES)
            shm_pipe_post(&self->traffic, link);
        else
            self->letter_count++;
    }
}

CORE_INLINE void write_letters(struct edges *self)
{
    struct shm_ring *ring = &self->traffic.shm->ring;
    struct shm_desk desk;

    if (!shm_desk_open(ring, self->letter_count, &desk))
        return;
    if (self->letter_count > 0) {
        int kept = 0;

        for (struct shm_link *link = self->links; link < self->links + self->link_count; link++) {
            if (link->turns == 0 && !link->has_rooms) {
                if (shm_desk_write(&self->traffic, &desk, link->peer, &link->out))
                    continue;
                shm_pipe_post(&self->traffic, link);
            }
            self->links[kept++] = *link;
        }
        self->link_count = kept;
    }
    /* After a failure the cell would say that nothing comes. */
    if (ring->status == CORE_OK)
        shm_desk_close(ring, &desk);
}

/* Copies a chunk of what this rank sends to itself. False if nothing was left. */
CORE_INLINE bool copy_own(struct edges *self)
{
    static const struct core_edge none;
    const struct core_call *call = self->traffic.call;
    struct shm_cursor *blocks = &self->own_blocks, *rooms = &self->own_rooms;
    bool has_block = shm_cursor_has_edges(blocks), has_room = shm_cursor_has_edges(rooms);

    if (!has_block && !has_room)
        return false;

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
    return true;
}

enum progress { IDLE, MOVED, DONE };

CORE_INLINE enum progress read_cell(struct edges *self, struct shm_link *link)
{
    struct shm_ring *ring = &self->traffic.shm->ring;
    const struct shm_cell *cell = shm_cell(ring, link->peer, ring->step);

    if (!shm_flag_is(&cell->flag, ring->step) &&
        !(cell = shm_ring_look(ring, ring->step, link->peer)))
        return IDLE;
    if (!shm_unseal_detailed(ring, cell, link->peer))
        return DONE;

    const struct shm_letter *letter = shm_find_letter(ring, cell);
    if (!letter && shm_pipe_is_offered(ring, link->peer)) {
        shm_pipe_post(&self->traffic, link);
        return MOVED;
    }
    if (letter)
        shm_read_letter(&self->traffic, &link->in, link->peer, cell, letter);
    else
        shm_check_room(&self->traffic, &link->in, link->peer, 0);
    /* A writer with loans must hear of the step's end, and only its readers can tell. */
    self->may_finish_late = !(cell->stamp & SHM_LETTERS_ON_LOAN) &&
                            (ring->size == 2 || core_coll_is_from_root(self->traffic.call->coll));
    return DONE;
}

CORE_INLINE enum progress advance(struct edges *self, struct shm_link *link)
{
    if (link->turns == 0)
        return read_cell(self, link);

    const struct shm_cell *cell = shm_pipe_look(&self->traffic.shm->ring, link);
    if (!cell)
        return IDLE;
    return shm_pipe_turn(&self->traffic, link, cell) ? MOVED : DONE;
}

/* Returns whether anything has moved. */
CORE_INLINE bool advance_all(struct edges *self)
{
    bool has_moved = copy_own(self);

    for (int i = self->link_count - 1; i >= 0 && self->traffic.shm->ring.status == CORE_OK; i--) {
        enum progress progress = advance(self, &self->links[i]);

        has_moved |= progress != IDLE;
        if (progress == DONE) {
            self->heard_count++;
            if (i < --self->link_count)
                self->links[i] = self->links[self->link_count];
        }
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
    return status != CORE_OK ? status
                             : core_fail(CORE_ERR_ARGUMENT,
                                         "ranks disagree: rank %d calls %s and sends a block, but "
                                         "rank %d calls %s with no room for one",
                                         ring->rank, name, link->peer, name);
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
    while (ring->status == CORE_OK && copy_own(self))
        continue;
}

int shm_edges(struct shm_state *shm, const struct core_call *call)
{
    _Static_assert(SHM_MAX_RANKS * sizeof(struct shm_link) <= SHM_SCRATCH_BYTES,
                   "room for the links");
    struct shm_ring *ring = &shm->ring;
    struct edges self = {{shm, call, CORE_OK}, .links = (struct shm_link *)ring->kit->carry};
    const struct core_edge_list rooms = call->edges->recvs;

    if (core_coll_has_root(call->coll) && rooms.count > 0)
        shm_stream_read_ahead(
            ring, rooms.items[rooms.items->peer == ring->rank ? rooms.count - 1 : 0].peer);

    struct shm_step step = shm_begin(ring, 0);
    make_links(&self);
    if (core_call_sends(call, ring->rank) && ring->status == CORE_OK)
        write_letters(&self);
    run_links(&self);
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
