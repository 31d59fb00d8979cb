#include "group/levels/bundles.h"

#include "group/levels/edges.h"
#include "group/levels/records.h"

enum {
    MIN_LIMIT_BYTES = 512,
    MAX_LIMIT_BYTES = 8 * CORE_KIB,
    FULL_BUNDLE_BYTES = 128 * CORE_KIB, /* beyond this, a message's own cost does not count */
    ALL_BLOCKS_BYTES = 8 * CORE_MIB,    /* of a rank; it bounds the scratch memory */
};

/* Every bundle begins with one. It is 0 where none has come, and else has the sender's lengths. */
typedef uint64_t mark;
#define MARK_PRESENT ((mark)1 << 32)
#define MARK_ABSTAINS ((mark)1 << 33)

struct work {
    struct levels *levels;
    struct levels_round *round;
    const struct core_call *call;
    uint8_t *done;
    const struct group_hosts *hosts;
    int width, agents;
    int own_hosts; /* of which this rank is the agent */
    size_t limit_bytes, record_room;
    mark mark;
    bool needs_all; /* a host that sends no bundle is dissent */
    char *out, *in; /* what the current step sends, and its rooms */
    struct core_edge *sends, *recvs;
    char **rooms;   /* of the last step, by local rank or in the order of this agent's hosts */
    char **cursors; /* as many as those hosts have ranks */
};

size_t group_levels_bundle_limit(const struct levels *self)
{
    size_t widest = (size_t)self->roster->widest;

    return core_min(core_max(FULL_BUNDLE_BYTES / widest / widest, MIN_LIMIT_BYTES),
                    core_min(MAX_LIMIT_BYTES, ALL_BLOCKS_BYTES / (size_t)self->size));
}

static int agents_of(const struct group_hosts *hosts, int host)
{
    int width = group_hosts_width(hosts, host);

    return width < hosts->host_count ? width : hosts->host_count - 1;
}

static int hosts_of(const struct work *self, int agent)
{
    return agent < self->agents ? (self->hosts->host_count - 2 - agent) / self->agents + 1 : 0;
}

static int host_at(const struct work *self, int agent, int index)
{
    return (self->levels->host + 1 + agent + index * self->agents) % self->hosts->host_count;
}

static int rank_on(const struct work *self, int host, int local)
{
    return self->hosts->by_host[self->hosts->first[host] + local];
}

/* That host's agent for this one. */
static int far_agent(const struct work *self, int host)
{
    int count = self->hosts->host_count;

    return rank_on(self, host,
                   (self->levels->host + count - 1 - host) % count % agents_of(self->hosts, host));
}

static size_t ranks_of(const struct work *self, int agent)
{
    size_t ranks = 0;

    for (int i = 0; i < hosts_of(self, agent); i++)
        ranks += (size_t)group_hosts_width(self->hosts, host_at(self, agent, i));
    return ranks;
}

/* For what a rank and an agent on its host send each other. */
static size_t room_of(const struct work *self, int agent)
{
    return (size_t)hosts_of(self, agent) * sizeof(mark) + ranks_of(self, agent) * self->record_room;
}

static mark mark_of(const char *bundle)
{
    mark theirs;

    memcpy(&theirs, bundle, sizeof theirs);
    return theirs;
}

/* Returns what follows the mark, or NULL if no bundle has come. */
static char *open_bundle(const struct work *self, char *bundle)
{
    mark theirs = mark_of(bundle);

    if (theirs != self->mark && (theirs != 0 || self->needs_all))
        self->levels->engine.ledger->news |= CORE_NEWS_DISSENT;
    return theirs != 0 ? bundle + sizeof theirs : NULL;
}

static int swap_inside(const struct work *self, int send_count, int recv_count)
{
    struct core_edges edges = {
        {self->sends, send_count}, {self->recvs, recv_count}, .is_matched = true};
    struct core_call call = levels_call_of(CORE_ALLTOALLV, &edges);

    return core_engine_run(self->levels->inside, &call);
}

static char *write_records(const struct work *self, int host, char *at)
{
    static const uint32_t empty;

    for (int local = 0; local < group_hosts_width(self->hosts, host); local++) {
        int rank = rank_on(self, host, local);
        uint8_t ignored = 0;

        at = self->call
                 ? levels_record_write(self->call, levels_edge_of(self->call->edges->sends, rank),
                                       self->limit_bytes, at, &ignored)
                 : mempcpy(at, &empty, sizeof empty);
    }
    return at;
}

/* To each agent: a mark, and the records for the ranks of its hosts. */
static int go_up(const struct work *self)
{
    size_t room_bytes = room_of(self, self->levels->roster->local_rank);
    int recv_count = self->own_hosts > 0 ? self->width : 0;
    char *at = self->out;

    for (int agent = 0; agent < self->agents; agent++) {
        const char *start = at;

        at = mempcpy(at, &self->mark, sizeof(mark));
        for (int i = 0; i < hosts_of(self, agent); i++)
            at = write_records(self, host_at(self, agent, i), at);
        self->sends[agent] = core_edge_of(agent, start, (size_t)(at - start));
    }
    for (int local = 0; local < recv_count; local++) {
        self->rooms[local] = self->in + (size_t)local * room_bytes;
        self->recvs[local] = core_edge_of(local, self->rooms[local], room_bytes);
    }
    return swap_inside(self, self->agents, recv_count);
}

/* Opens what has come up, and says whether no rank of this host abstains. */
static bool all_take_part(const struct work *self)
{
    mark all = 0;

    for (int local = 0; local < self->width; local++) {
        all |= mark_of(self->rooms[local]);
        self->rooms[local] = open_bundle(self, self->rooms[local]);
    }
    return !(all & MARK_ABSTAINS);
}

/* As if no bundle had come. */
static void stay_at_home(const struct work *self)
{
    for (int i = 0; i < self->own_hosts; i++)
        self->rooms[i] = memset(self->in, 0, sizeof(mark));
}

/* To each host: a mark, and the records by sender and then by receiver. */
static int go_across(const struct work *self)
{
    int agent = self->levels->roster->local_rank, count = self->own_hosts;
    char *at = self->out, *room = self->in;

    for (int i = 0; i < count; i++) {
        int host = host_at(self, agent, i);
        const char *start = at;

        at = mempcpy(at, &self->mark, sizeof(mark));
        for (int local = 0; local < self->width; local++) {
            char *records = self->rooms[local];

            self->rooms[local] = levels_records_end(records, group_hosts_width(self->hosts, host));
            at = mempcpy(at, records, (size_t)(self->rooms[local] - records));
        }
        self->sends[i] = core_edge_of(far_agent(self, host), start, (size_t)(at - start));
    }
    for (int i = 0; i < count; i++) {
        size_t blocks =
            (size_t)self->width * (size_t)group_hosts_width(self->hosts, host_at(self, agent, i));

        self->rooms[i] = memset(room, 0, sizeof(mark));
        self->recvs[i] =
            core_edge_of(self->sends[i].peer, room, sizeof(mark) + blocks * self->record_room);
        room += self->recvs[i].bytes;
    }
    levels_sort_edges(self->sends, count);
    levels_sort_edges(self->recvs, count);

    struct core_edges edges = {{self->sends, count}, {self->recvs, count}, .is_matched = true};
    struct core_call call = levels_call_of(CORE_ALLTOALLV, &edges);

    return levels_round_run(self->round, (struct levels_job){&call, self->done, .is_bundle = true});
}

/* Points a cursor at the records of each far sender. */
static void find_senders(const struct work *self)
{
    char **cursor = self->cursors;

    for (int i = 0; i < self->own_hosts; i++) {
        int host = host_at(self, self->levels->roster->local_rank, i);
        char *records = open_bundle(self, self->rooms[i]);

        for (int far = 0; records && far < group_hosts_width(self->hosts, host); far++)
            records = levels_records_end(*cursor++ = records, self->width);
    }
}

static char *pass_on(const struct work *self, char *at)
{
    char **cursor = self->cursors;

    for (int i = 0; i < self->own_hosts; i++) {
        int host = host_at(self, self->levels->roster->local_rank, i);
        int senders = open_bundle(self, self->rooms[i]) ? group_hosts_width(self->hosts, host) : 0;

        at = mempcpy(at, self->rooms[i], sizeof(mark));
        for (; senders > 0; senders--, cursor++) {
            char *record = *cursor;

            *cursor = levels_records_end(record, 1);
            at = mempcpy(at, record, (size_t)(*cursor - record));
        }
    }
    return at;
}

/* To each rank of this host, for each of the agent's hosts: its mark, and a record a sender. */
static int go_down(const struct work *self)
{
    int send_count = self->own_hosts > 0 ? self->width : 0;
    char *at = self->out, *room = self->in;

    find_senders(self);
    for (int local = 0; local < send_count; local++) {
        const char *start = at;

        at = pass_on(self, at);
        self->sends[local] = core_edge_of(local, start, (size_t)(at - start));
    }
    for (int agent = 0; agent < self->agents; room += self->recvs[agent++].bytes)
        self->recvs[agent] = core_edge_of(agent, room, room_of(self, agent));
    return swap_inside(self, send_count, self->agents);
}

/* A host whose bundle has come has also had this one's. */
static char *read_records(const struct work *self, int host, char *at)
{
    const struct core_edges *edges = self->call->edges;

    for (int local = 0; local < group_hosts_width(self->hosts, host); local++) {
        int rank = rank_on(self, host, local);

        at = levels_record_read(self->round, self->call, levels_edge_of(edges->recvs, rank), at,
                                &self->done[rank]);
        if (levels_edge_of(edges->sends, rank)->bytes <= self->limit_bytes)
            self->done[rank] |= LEVELS_SENT;
    }
    return at;
}

static char *drop_records(const struct work *self, int host, char *at)
{
    int width = group_hosts_width(self->hosts, host);

    for (int local = 0; local < width; local++)
        self->done[rank_on(self, host, local)] = LEVELS_DONE;
    return levels_records_end(at, width);
}

static void deliver(const struct work *self)
{
    bool is_void = self->needs_all && core_ledger_has_dissent(self->levels->engine.ledger);
    char *(*take)(const struct work *, int, char *) =
        self->call && !is_void ? read_records : drop_records;

    for (int agent = 0; agent < self->agents; agent++) {
        char *at = core_edge_at(NULL, &self->recvs[agent]), *records;

        for (int i = 0; i < hosts_of(self, agent); i++)
            at = (records = open_bundle(self, at)) ? take(self, host_at(self, agent, i), records)
                                                   : at + sizeof(mark);
    }
}

static int run(const struct work *self)
{
    int status = go_up(self);

    if (status == CORE_OK && self->own_hosts > 0) {
        if (all_take_part(self))
            status = go_across(self);
        else
            stay_at_home(self);
    }
    if (status == CORE_OK)
        status = go_down(self);
    if (status == CORE_OK)
        deliver(self);
    return status;
}

static int take_part(struct levels *self, struct levels_round *round, const struct core_call *call,
                     uint8_t *done, bool abstains)
{
    const struct group_roster *roster = self->roster;
    struct work work = {self, round, call, .hosts = self->hosts, .width = roster->local_count};

    work.done = done;
    work.agents = agents_of(self->hosts, self->host);
    work.own_hosts = hosts_of(&work, roster->local_rank);
    work.limit_bytes = group_levels_bundle_limit(self);
    work.record_room = levels_record_room(work.limit_bytes);
    work.mark = MARK_PRESENT | (abstains ? MARK_ABSTAINS : 0) | self->engine.ledger->lengths;
    work.needs_all = !abstains && self->call->coll == CORE_ALLTOALL;

    size_t width = (size_t)work.width, peers = core_max(width, (size_t)work.own_hosts),
           cursors = ranks_of(&work, roster->local_rank);
    size_t side_bytes = core_max(width * room_of(&work, roster->local_rank),
                                 (size_t)self->size * (sizeof(mark) + work.record_room));
    struct core_scratch scratch;

    work.sends = (void *)core_scratch_take(&scratch, CORE_SCRATCH_BUNDLES,
                                           2 * peers * sizeof(struct core_edge) +
                                               (peers + cursors) * sizeof(char *) + 2 * side_bytes);
    if (!work.sends)
        return CORE_ERR_MEMORY;
    work.recvs = work.sends + peers;
    work.rooms = (char **)(work.recvs + peers);
    work.cursors = work.rooms + peers;
    work.out = (char *)(work.cursors + cursors);
    work.in = work.out + side_bytes;

    int status = run(&work);

    core_scratch_give_back(&scratch);
    return status;
}

int group_levels_bundle(struct levels *self, struct levels_round *round,
                        const struct core_call *call, uint8_t *done)
{
    return take_part(self, round, call, done, false);
}

int group_levels_abstain(struct levels *self)
{
    return take_part(self, NULL, NULL, NULL, true);
}
