#include "group/device/muster.h"

#include "core/log.h"
#include "core/scratch.h"

struct muster {
    struct group *group;
    const struct core_call *call;
    struct core_edge *edges; /* as many as the call has */
    uint32_t *notes;         /* one for each of its rooms; 0 where none came */
};

static bool reaches_all(const struct group *group, struct core_edge_list list, size_t least_bytes)
{
    int count = 0, last = -1;

    for (const struct core_edge *edge = list.items; edge < list.items + list.count; edge++)
        if (edge->peer != group->rank && edge->peer != last &&
            edge->bytes >= core_max(least_bytes, 1)) {
            last = edge->peer;
            count++;
        }
    return count == group->size - 1;
}

static bool would_wait(const struct group *group, const struct core_call *call, uint32_t flags)
{
    const struct core_edges *edges = call->edges;
    size_t large_bytes =
        group->options->engine == CORE_CHOICE_NCCL ? 1 : core_settings.gpu_min_bytes;

    if (!core_coll_has_root(call->coll))
        return reaches_all(group, edges->sends, 1) && reaches_all(group, edges->recvs, 1);
    if (!(flags & GROUP_HAS_DEVICE) || edges->sends.count == 0)
        return false;
    return core_coll_is_from_root(call->coll) ? reaches_all(group, edges->sends, large_bytes)
                                              : edges->sends.items->bytes >= large_bytes;
}

static struct core_edge_list shrink(struct core_edge_list list, struct core_edge *room,
                                    ptrdiff_t pitch_bytes)
{
    for (int i = 0; i < list.count; i++)
        room[i] = (struct core_edge){list.items[i].peer, list.items[i].block, i * pitch_bytes,
                                     list.items[i].bytes > 0 ? sizeof(uint32_t) : 0};
    return (struct core_edge_list){room, list.count};
}

/* The call itself, with a note in place of each block. */
static int swap_notes(const struct muster *self, uint32_t own)
{
    const struct core_call *call = self->call;
    struct core_edges edges = *call->edges;

    edges.recvs = shrink(edges.recvs, self->edges, sizeof own);
    edges.sends = shrink(edges.sends, self->edges + edges.recvs.count, 0);
    memset(self->notes, 0, (size_t)edges.recvs.count * sizeof own);
    return group_run_edges(
        self->group,
        &(struct core_call){call->coll, call->root, &own, self->notes,
                            call->bytes > 0 ? (size_t)self->group->size * sizeof own : 0,
                            .edges = &edges});
}

/* Leaves in `edges` a note's for each other rank that waits, and adds their flags. */
static int count_waiting(const struct muster *self, uint32_t *flags)
{
    struct core_edge_list rooms = self->call->edges->recvs;
    int count = 0, last = -1;

    for (int i = 0; i < rooms.count; i++)
        if (self->notes[i] & GROUP_WAITS && rooms.items[i].peer != self->group->rank &&
            rooms.items[i].peer != last) {
            last = rooms.items[i].peer;
            self->edges[count++] = (struct core_edge){last, last, 0, sizeof *flags};
            *flags |= self->notes[i];
        }
    return count;
}

/* `flags` gets the root's. */
static int answer(const struct muster *self, int waiting_count, uint32_t *flags)
{
    int root = self->call->root;
    const struct core_edge room = {root, 0, 0, sizeof *flags};
    struct core_edges edges = {.is_matched = true};
    uint32_t verdict = *flags;

    if (self->group->rank == root)
        edges.sends = (struct core_edge_list){self->edges, waiting_count};
    else
        edges.recvs = (struct core_edge_list){&room, (*flags & GROUP_WAITS) != 0};
    return group_run_edges(self->group,
                           &(struct core_call){CORE_SCATTERV, root, &verdict, flags,
                                               (size_t)waiting_count * sizeof verdict + room.bytes,
                                               .edges = &edges});
}

static int run(const struct muster *self, uint32_t *flags)
{
    const struct core_call *call = self->call;
    bool is_root = self->group->rank == call->root;
    int status = swap_notes(self, *flags);

    if (!core_status_is_in_step(status))
        return status;
    /* The ranks must go on together, and this may be an earlier call's stray block. */
    if (status != CORE_OK)
        core_log(CORE_LOG_ERROR, "%s", core_error_text());
    if (core_coll_is_from_root(call->coll)) {
        if (!is_root)
            *flags = call->edges->recvs.count > 0 ? self->notes[0] : 0;
        return CORE_OK;
    }

    bool to_root = core_coll_is_to_root(call->coll), is_willing = to_root || *flags & GROUP_WAITS;
    int waiting_count = count_waiting(self, flags);

    if ((is_root || !to_root) && (!is_willing || waiting_count < self->group->size - 1))
        *flags &= ~(uint32_t)GROUP_WAITS;
    return to_root ? answer(self, waiting_count, flags) : CORE_OK;
}

int group_muster(struct group *group, const struct core_call *call, uint32_t *flags,
                 bool *out_all_wait)
{
    size_t room_count = (size_t)call->edges->recvs.count,
           edge_count = room_count + (size_t)call->edges->sends.count;
    struct core_scratch scratch;
    struct core_edge *edges = (void *)core_scratch_take(
        &scratch, CORE_SCRATCH_EDGES, edge_count * sizeof *edges + room_count * sizeof *flags);

    *out_all_wait = false;
    if (!edges)
        return CORE_ERR_MEMORY;
    *flags |= would_wait(group, call, *flags) ? GROUP_WAITS : 0U;

    int status = run(&(struct muster){group, call, edges, (void *)(edges + edge_count)}, flags);
    core_scratch_give_back(&scratch);
    *out_all_wait = status == CORE_OK && *flags & GROUP_WAITS;
    return status;
}
