/*
 * Gather and Scatter between hosts. Records (group/levels/records.h) follow a binomial tree of
 * hosts, in the order of their distance from the root's. The root stands for its own host, whose
 * blocks go through shared memory as they are, and the leaders for the others.
 *
 * A rank with an empty call waits for nobody, as on stock MPI.
 */
#include "group/levels/edges.h"
#include "group/levels/records.h"

enum {
    MIN_LIMIT_BYTES = 512,
    MAX_LIMIT_BYTES = 32 * CORE_KIB,
    ALL_RECORDS_BYTES = 2 * CORE_MIB,
    MAX_CHILDREN = 32,
};

struct tree {
    struct levels *levels;
    struct levels_round *round;
    const struct core_call *call;
    int root_host, place, span; /* this host's distance, and the hosts in its subtree */
    size_t limit_bytes, record_room;
    struct core_edge children[MAX_CHILDREN]; /* `block` is the place */
    int child_count;
    struct core_edge *locals; /* room for one a rank of this host */
    uint8_t *done;
    char *own, *records; /* this rank's record, and those of its subtree */
};

static int host_at(const struct tree *self, int place)
{
    return (self->root_host + place) % self->levels->roster->host_count;
}

static int head_at(const struct tree *self, int place)
{
    return place == 0 ? self->call->root : self->levels->hosts->leaders[host_at(self, place)];
}

static int span_at(const struct tree *self, int place)
{
    int left = self->levels->roster->host_count - place;

    return place > 0 && (place & -place) < left ? place & -place : left;
}

/* Where the subtree's ranks begin among all, counted in the order of `by_host` from host 0. */
static int first_at(const struct tree *self, int place)
{
    int count = self->levels->roster->host_count, host = self->root_host + place;

    return self->levels->hosts->first[host % count] + host / count * self->levels->size;
}

static int ranks_at(const struct tree *self, int place)
{
    return first_at(self, place + span_at(self, place)) - first_at(self, place);
}

static int rank_at(const struct tree *self, int place, int index)
{
    return self->levels->hosts->by_host[(first_at(self, place) + index) % self->levels->size];
}

static bool is_head(const struct tree *self)
{
    return self->levels->rank == head_at(self, self->place);
}

static bool is_empty(const struct tree *self)
{
    return self->call->edges->sends.count + self->call->edges->recvs.count == 0;
}

static bool root_leaves(const struct tree *self)
{
    const struct core_edges *edges = self->call->edges;

    return is_empty(self) ||
           (self->levels->habits.empty_root_leaves && core_coll_is_to_root(self->call->coll) &&
            edges->sends.count == 0 && edges->recvs.count == self->levels->size);
}

/* Gives each child room for its subtree's records, from `at` on. */
static void find_children(struct tree *self, char *at)
{
    for (int step = 1; step < self->span; step *= 2) {
        int place = self->place + step;
        struct core_edge *child = &self->children[self->child_count++];

        *child = core_edge_of(head_at(self, place), at,
                              (size_t)ranks_at(self, place) * self->record_room);
        child->block = place;
        at += child->bytes;
    }
}

/* One step along the tree, while the root's own host does its part. */
static int pass(const struct tree *self, const struct core_edge *list, int count, bool sends)
{
    struct core_edge sorted[MAX_CHILDREN];
    struct core_edges edges = {.is_matched = true};
    struct core_call call = levels_call_of(CORE_ALLTOALLV, &edges);

    levels_sort_edges(memcpy(sorted, list, (size_t)count * sizeof *list), count);
    *(sends ? &edges.sends : &edges.recvs) = (struct core_edge_list){sorted, count};

    int status = levels_round_start(self->round, (struct levels_job){&call, .is_bundle = true});

    if (status == CORE_OK)
        status = group_levels_local_edges(self->levels, self->round, self->call);
    return status == CORE_OK ? levels_round_finish(self->round) : status;
}

static int pass_with_parent(const struct tree *self, size_t bytes, bool sends)
{
    struct core_edge parent =
        core_edge_of(head_at(self, self->place & (self->place - 1)), self->records, bytes);

    return pass(self, &parent, 1, sends);
}

/* Between the leader's `locals` and each rank's own record. */
static int pass_inside(const struct tree *self, size_t own_bytes)
{
    struct core_edge own = core_edge_of(0, self->own, own_bytes);
    struct core_edge_list one = {&own, !is_empty(self)},
                          all = {self->locals, is_head(self) && !is_empty(self)
                                                   ? self->levels->roster->local_count
                                                   : 0};
    bool gathers = core_coll_is_to_root(self->call->coll);
    struct core_edges edges = {gathers ? one : all, .recvs = gathers ? all : one};
    struct core_call call = levels_call_of(self->call->coll, &edges);

    return core_engine_run(self->levels->inside, &call);
}

static int finish_directly(const struct tree *self, int status)
{
    return status == CORE_OK
               ? levels_round_run(self->round, (struct levels_job){self->call, .done = self->done})
               : status;
}

static int gather_at_root(struct tree *self)
{
    find_children(self, self->records);

    int status = pass(self, self->children, self->child_count, false);

    for (int i = 0; i < self->child_count && status == CORE_OK; i++) {
        char *at = core_edge_at(NULL, &self->children[i]);

        for (int index = 0, place = self->children[i].block; index < ranks_at(self, place);
             index++) {
            int rank = rank_at(self, place, index);

            at = levels_record_read(self->round, self->call,
                                    levels_edge_of(self->call->edges->recvs, rank), at,
                                    &self->done[rank]);
        }
    }
    return finish_directly(self, status);
}

/* Moves `count` records up to `at`, and returns their end. */
static char *close_up(char *at, const struct core_edge *room, int count)
{
    char *start = core_edge_at(NULL, room);
    size_t bytes = (size_t)(levels_records_end(start, count) - start);

    return (char *)memmove(at, start, bytes) + bytes;
}

static int gather_elsewhere(struct tree *self)
{
    int width = is_head(self) && !is_empty(self) ? self->levels->roster->local_count : 0;
    char *own_end = self->own, *at = self->records;

    if (!is_empty(self))
        own_end = levels_record_write(self->call, self->call->edges->sends.items, self->limit_bytes,
                                      self->own, &self->done[self->call->root]);
    /* A block that is missing leaves an empty record. */
    for (int local = 0; local < width; local++, at += self->record_room)
        self->locals[local] =
            core_edge_of(local, memset(at, 0, sizeof(uint32_t)), self->record_room);

    int status = pass_inside(self, (size_t)(own_end - self->own));

    if (status != CORE_OK || width == 0)
        return finish_directly(self, status);
    find_children(self, at);
    if ((status = pass(self, self->children, self->child_count, false)) != CORE_OK)
        return status;
    at = self->records;
    for (int local = 0; local < width; local++)
        at = close_up(at, &self->locals[local], 1);
    for (int i = 0; i < self->child_count; i++)
        at = close_up(at, &self->children[i], ranks_at(self, self->children[i].block));
    return finish_directly(self, pass_with_parent(self, (size_t)(at - self->records), true));
}

static int scatter_at_root(struct tree *self)
{
    find_children(self, self->records);
    for (int i = 0; i < self->child_count; i++) {
        char *start = core_edge_at(NULL, &self->children[i]), *at = start;

        for (int index = 0, place = self->children[i].block; index < ranks_at(self, place);
             index++) {
            int rank = rank_at(self, place, index);

            at = levels_record_write(self->call, levels_edge_of(self->call->edges->sends, rank),
                                     self->limit_bytes, at, &self->done[rank]);
        }
        self->children[i].bytes = (size_t)(at - start);
    }
    return finish_directly(self, pass(self, self->children, self->child_count, true));
}

/* Points the edge at the next `count` records, and returns their end. */
static char *cut_off(char *at, struct core_edge *edge, int count)
{
    char *end = levels_records_end(at, count);

    edge->offset_bytes = (ptrdiff_t)(uintptr_t)at;
    edge->bytes = (size_t)(end - at);
    return end;
}

static int hand_down(struct tree *self)
{
    int status =
        pass_with_parent(self, (size_t)ranks_at(self, self->place) * self->record_room, false);
    char *at = self->records;

    if (status != CORE_OK)
        return status;
    find_children(self, at);
    for (int local = 0; local < self->levels->roster->local_count; local++) {
        self->locals[local] = (struct core_edge){.peer = local};
        at = cut_off(at, &self->locals[local], 1);
    }
    for (int i = 0; i < self->child_count; i++)
        at = cut_off(at, &self->children[i], ranks_at(self, self->children[i].block));
    return pass(self, self->children, self->child_count, true);
}

static int scatter_elsewhere(struct tree *self)
{
    int status = is_head(self) && !is_empty(self) ? hand_down(self) : CORE_OK;

    memset(self->own, 0, sizeof(uint32_t));
    if (status == CORE_OK)
        status = pass_inside(self, self->record_room);
    if (status == CORE_OK && !is_empty(self))
        levels_record_read(self->round, self->call, self->call->edges->recvs.items, self->own,
                           &self->done[self->call->root]);
    return finish_directly(self, status);
}

static int run(struct levels *levels, struct levels_round *round, int (*at_root)(struct tree *),
               int (*elsewhere)(struct tree *))
{
    const struct group_roster *roster = levels->roster;
    const struct core_call *call = levels->call;
    size_t size = (size_t)roster->size, width = (size_t)roster->local_count;
    struct tree self = {levels, round, call, .root_host = roster->host_of[call->root]};

    self.place = (roster->host + roster->host_count - self.root_host) % roster->host_count;
    if (self.place == 0 && (!is_head(&self) || root_leaves(&self)))
        return group_levels_local_edges(levels, round, call);
    self.span = span_at(&self, self.place);
    self.limit_bytes =
        core_min(core_max(ALL_RECORDS_BYTES / size, MIN_LIMIT_BYTES), MAX_LIMIT_BYTES);
    self.record_room = levels_record_room(self.limit_bytes);

    struct core_scratch scratch;
    size_t records = 1 + (size_t)(is_head(&self) ? ranks_at(&self, self.place) : 0);

    self.locals =
        (void *)core_scratch_take(&scratch, CORE_SCRATCH_BUNDLES,
                                  width * sizeof *self.locals + size + records * self.record_room);
    if (!self.locals)
        return CORE_ERR_MEMORY;
    self.done = memset(self.locals + width, 0, size);
    self.own = (char *)self.done + size;
    self.records = self.own + self.record_room;

    int status = (self.place == 0 ? at_root : elsewhere)(&self);

    core_scratch_give_back(&scratch);
    return status;
}

int group_levels_gather(struct levels *self, struct levels_round *round)
{
    return run(self, round, gather_at_root, gather_elsewhere);
}

int group_levels_scatter(struct levels *self, struct levels_round *round)
{
    return run(self, round, scatter_at_root, scatter_elsewhere);
}
