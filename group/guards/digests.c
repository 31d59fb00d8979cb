#include "group/guards/digests.h"

#include <stdlib.h>

/* Of a block that is sent. A rank's list is padded with empty ones for nobody. */
struct record {
    int64_t peer;
    uint64_t bytes, digest;
};

struct records {
    const struct group *group;
    const struct core_call *call;
    struct record *all; /* `count` of each rank */
    size_t count;
};

static uint64_t digest_of(const void *buffer, const struct core_edge *edge)
{
    return core_hash(0, core_edge_at(buffer, edge), edge->bytes);
}

static int fail_for_memory(void)
{
    return core_fail(CORE_ERR_MEMORY, "out of memory for the check");
}

static int find_most_blocks(const struct group *group, size_t own_count, size_t *out_count)
{
    size_t *counts = calloc((size_t)group->size, sizeof *counts);
    int status =
        counts ? group->coord->ops->allgather(group->coord, &own_count, counts, sizeof own_count)
               : fail_for_memory();

    for (int rank = 0; counts && rank < group->size; rank++)
        *out_count = core_max(*out_count, counts[rank]);
    free(counts);
    return status;
}

static int gather(struct records *self)
{
    const struct core_edge_list sends = self->call->edges->sends;
    struct core_coord *coord = self->group->coord;
    int status = find_most_blocks(self->group, (size_t)sends.count, &self->count);

    if (status != CORE_OK)
        return status;
    if (!(self->all = calloc(((size_t)coord->size + 1) * self->count, sizeof *self->all)))
        return fail_for_memory();

    struct record *mine = self->all + (size_t)coord->size * self->count;
    for (size_t i = 0; i < self->count; i++)
        mine[i].peer = -1;
    for (int i = 0; i < sends.count; i++)
        mine[i] = (struct record){sends.items[i].peer, sends.items[i].bytes,
                                  digest_of(self->call->send, &sends.items[i])};
    return coord->ops->allgather(coord, mine, self->all, self->count * sizeof *mine);
}

static int compare_block(const struct records *self, int from, const struct record *record,
                         const struct core_edge *room, bool has_run)
{
    size_t sent_bytes = record ? record->bytes : 0, room_bytes = room ? room->bytes : 0;

    if (sent_bytes != room_bytes)
        return core_edges_misfit(core_ledger_call_name(self->group->ledger), from, sent_bytes,
                                 self->group->rank, room_bytes);
    if (has_run && record && room && record->digest != digest_of(self->call->recv, room))
        return core_fail(
            CORE_ERR_STATE,
            "the %zu bytes of data from the communicator's rank %d are not those that it sent",
            room_bytes, from);
    return CORE_OK;
}

/* Pairs every block for this rank with its room. */
static int compare(const struct records *self, bool has_run)
{
    const struct core_edge_list recvs = self->call->edges->recvs;
    const struct core_edge *room = recvs.items, *rooms_end = room + recvs.count;
    int status = CORE_OK;

    for (int from = 0; from < self->group->size; from++) {
        const struct record *record = self->all + (size_t)from * self->count,
                            *end = record + self->count;

        while (status == CORE_OK) {
            while (record < end && record->peer != self->group->rank)
                record++;

            bool has_room = room < rooms_end && room->peer == from;
            if (record == end && !has_room)
                break;
            status = compare_block(self, from, record < end ? record++ : NULL,
                                   has_room ? room++ : NULL, has_run);
        }
    }
    return status;
}

int group_verify_edges(struct group *group, const struct core_call *call,
                       int (*run)(struct group *group, const struct core_call *call))
{
    struct records self = {group, call, .count = 1};
    int status = gather(&self);

    if (status == CORE_OK && (status = compare(&self, false)) == CORE_OK &&
        (status = run(group, call)) == CORE_OK)
        status = compare(&self, true);
    free(self.all);
    return status;
}
