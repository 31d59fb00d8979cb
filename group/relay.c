/*
 * A call with edges, made of Allgathervs. The ranks first tell each other of all their blocks. Each
 * round then takes the same range of every block to every rank, which keeps what is meant for it.
 * So a room that is also a block is overwritten only where it has been read.
 */
#include "group/relay.h"

#include "core/mover.h"
#include "core/scratch.h"

#include <stdlib.h>

enum { ROUND_BYTES = 4 * CORE_MIB, MIN_PIECE_BYTES = 16 };

/* A block, as all ranks know it. */
struct note {
    int sender, receiver;
    size_t bytes;
};

struct relay {
    struct group *group;
    const struct core_call *call;
    struct core_block *parts; /* of each rank, in the next Allgatherv */
    struct note *notes;       /* by sender, and then in its order */
    size_t note_count;
    size_t at, piece_bytes;       /* the round's range of each block */
    const struct core_edge *room; /* the next to be filled in this round */
    int misfit;
};

static int out_of_memory(const struct group *group)
{
    return core_fail(CORE_ERR_MEMORY, "out of memory for the blocks of %d ranks", group->size);
}

/* Puts the parts back to back, and returns their sum. */
static size_t line_up(struct relay *self)
{
    size_t bytes = 0;

    for (int rank = 0; rank < self->group->size; rank++) {
        self->parts[rank].offset_bytes = (ptrdiff_t)bytes;
        bytes += self->parts[rank].bytes;
    }
    return bytes;
}

static void *own_part(const struct relay *self, void *all)
{
    return (char *)all + self->parts[self->group->rank].offset_bytes;
}

static int share_parts(struct relay *self, void *all, size_t bytes)
{
    return group_run_bare(self->group, &(struct core_call){.coll = CORE_ALLGATHERV,
                                                           .send = own_part(self, all),
                                                           .recv = all,
                                                           .bytes = bytes,
                                                           .blocks = self->parts});
}

static int share_notes(struct relay *self)
{
    const struct core_edge_list sends = self->call->edges->sends;
    struct group *group = self->group;
    struct core_block mine = {.bytes = (size_t)sends.count * sizeof(struct note)};
    int status =
        group_run_bare(group, &(struct core_call){.coll = CORE_ALLGATHER,
                                                  .send = &mine,
                                                  .recv = self->parts,
                                                  .bytes = (size_t)group->size * sizeof mine,
                                                  .block_bytes = sizeof mine});
    size_t bytes = status == CORE_OK ? line_up(self) : 0;

    if (bytes == 0)
        return status;
    if (!(self->notes = calloc(1, bytes)))
        return out_of_memory(group);
    self->note_count = bytes / sizeof *self->notes;

    struct note *own = own_part(self, self->notes);
    for (int i = 0; i < sends.count; i++)
        own[i] = (struct note){group->rank, sends.items[i].peer, sends.items[i].bytes};
    return share_parts(self, self->notes, bytes);
}

/* How much of the block travels in this round. */
static size_t piece_of(const struct relay *self, const struct note *note)
{
    return note->sender == note->receiver ? 0
                                          : core_piece(note->bytes, self->at, self->piece_bytes);
}

/* Returns the round's bytes; 0 once all blocks are through. */
static size_t plan_round(struct relay *self)
{
    size_t unfinished = 0;

    for (size_t i = 0; i < self->note_count; i++)
        unfinished += piece_of(self, &self->notes[i]) > 0;
    self->piece_bytes = core_max(ROUND_BYTES / core_max(unfinished, 1), MIN_PIECE_BYTES);
    memset(self->parts, 0, (size_t)self->group->size * sizeof *self->parts);
    for (size_t i = 0; i < self->note_count; i++)
        self->parts[self->notes[i].sender].bytes += piece_of(self, &self->notes[i]);
    return line_up(self);
}

static void pack(const struct relay *self, char *out)
{
    const struct core_edge_list sends = self->call->edges->sends;

    for (int i = 0; i < sends.count; i++) {
        const struct core_edge *block = &sends.items[i];
        size_t bytes = piece_of(self, &(struct note){self->group->rank, block->peer, block->bytes});

        if (bytes > 0)
            out = mempcpy(out, core_edge_at(self->call->send, block) + self->at, bytes);
    }
}

static void check_fit(struct relay *self, int sender, size_t sent_bytes, size_t room_bytes)
{
    if (self->misfit == CORE_OK && !core_edges_fit(self->call->edges, sent_bytes, room_bytes))
        self->misfit = core_edges_misfit(core_ledger_call_name(self->group->ledger), sender,
                                         sent_bytes, self->group->rank, room_bytes);
}

/* For the sender's next block. The rooms of earlier senders that it passes get none. */
static const struct core_edge *next_room(struct relay *self, int sender)
{
    static const struct core_edge none;
    const struct core_edge_list recvs = self->call->edges->recvs;
    const struct core_edge *end = recvs.items + recvs.count;

    for (; self->room < end && self->room->peer < sender; self->room++)
        check_fit(self, self->room->peer, 0, self->room->bytes);
    return self->room < end && self->room->peer == sender ? self->room++ : &none;
}

/* The first round also copies this rank's blocks for itself. */
static void unpack(struct relay *self, const char *in)
{
    const struct core_call *call = self->call;
    int rank = self->group->rank, sent = 0;

    self->room = call->edges->recvs.items;
    for (size_t i = 0; i < self->note_count; i++) {
        const struct note *note = &self->notes[i];
        size_t bytes = piece_of(self, note);

        if (note->receiver == rank) {
            const struct core_edge *room = next_room(self, note->sender);
            size_t kept_bytes = core_piece(room->bytes, self->at, bytes);

            check_fit(self, note->sender, note->bytes, room->bytes);
            if (kept_bytes > 0)
                memcpy(core_edge_at(call->recv, room) + self->at, in, kept_bytes);
            if (note->sender == rank && self->at == 0)
                core_move_own(call, &call->edges->sends.items[sent], room, 0,
                              core_min(note->bytes, room->bytes));
        }
        sent += note->sender == rank;
        in += bytes;
    }
    next_room(self, self->group->size);
}

static int run_round(struct relay *self, size_t bytes)
{
    struct core_scratch scratch;
    char *all = core_scratch_take(&scratch, CORE_SCRATCH_PACKED, bytes);

    if (!all)
        return CORE_ERR_MEMORY;
    pack(self, own_part(self, all));

    int status = bytes > 0 ? share_parts(self, all, bytes) : CORE_OK;
    if (status == CORE_OK)
        unpack(self, all);
    core_scratch_give_back(&scratch);
    self->at += self->piece_bytes;
    return status;
}

static int relay_edges(struct group *group, const struct core_call *call)
{
    struct relay self = {group, call, calloc((size_t)group->size, sizeof *self.parts),
                         .piece_bytes = MIN_PIECE_BYTES};
    int status = self.parts ? share_notes(&self) : out_of_memory(group);

    for (size_t bytes; status == CORE_OK && ((bytes = plan_round(&self)) > 0 || self.at == 0);)
        status = run_round(&self, bytes);
    free(self.notes);
    free(self.parts);
    return status != CORE_OK ? status : self.misfit;
}

static int relay_alltoall(struct group *group, struct core_call call)
{
    struct core_edge *each = calloc((size_t)group->size, sizeof *each);

    if (!each)
        return out_of_memory(group);
    for (int rank = 0; rank < group->size; rank++)
        each[rank] = (struct core_edge){rank, rank, core_call_block(&call, rank).offset_bytes,
                                        call.block_bytes};
    call.edges = &(struct core_edges){{each, group->size}, {each, group->size}, .is_exact = true};

    int status = relay_edges(group, &call);
    free(each);
    return status;
}

int group_relay(struct group *group, const struct core_call *call)
{
    return call->edges ? relay_edges(group, call) : relay_alltoall(group, *call);
}
