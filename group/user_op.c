#include "group/user_op.h"

#include "core/scratch.h"
#include "group/guards/ordered.h"
#include "group/guards/verify.h"

enum {
    WIDE_RADIX = 8,           /* of the tree, up to CORE_EAGER_BYTES */
    ROUND_BYTES = 128 * 1024, /* what a rank takes in of a split buffer, so that it is in cache */
};

/* `count` ranks, `step` apart. */
struct ranks {
    int first, step, count;
};

static const struct ranks nobody;

struct work {
    struct group *group;
    const struct core_call *call;
    struct core_edge *sends, *recvs; /* room for one of each for every rank */
    char *slots;                     /* for other ranks' values */
    size_t slot_bytes;
};

static struct ranks just(int rank)
{
    return (struct ranks){rank, 1, 1};
}

static struct ranks everyone(const struct work *self)
{
    return (struct ranks){0, 1, self->group->size};
}

static int rank_at(struct ranks ranks, int index)
{
    return ranks.first + index * ranks.step;
}

static char *slot(const struct work *self, int index)
{
    return self->slots + (size_t)index * self->slot_bytes;
}

CORE_INLINE int move(const struct work *self, int send_count, int recv_count)
{
    struct core_edges edges = {{self->sends, send_count}, {self->recvs, recv_count}, true, true};
    struct core_call step = *self->call;

    step.coll = CORE_ALLTOALLV;
    step.send = step.recv = NULL;
    step.blocks = NULL;
    step.reduction = NULL;
    step.edges = &edges;
    return group_verify_move(self->group, &step);
}

/* Takes the blocks that `sends` lists to their ranks, and combines the values of `sources` in
 * `out`. This rank's own is `input`, which is `out` or apart from it. The last value lands in `out`
 * itself, since MPI's ops leave their result on the right. */
CORE_INLINE int combine(const struct work *self, int send_count, struct ranks sources,
                        const char *input, char *out, size_t bytes)
{
    int rank = self->group->rank, recv_count = 0;
    char *own_place = NULL;

    for (int i = 0; i < sources.count; i++) {
        char *place = i == sources.count - 1 ? out : slot(self, i);

        if (rank_at(sources, i) == rank)
            own_place = place;
        else
            self->recvs[recv_count++] = core_edge_of(rank_at(sources, i), place, bytes);
    }
    if (input == out && bytes > 0 && sources.count > 0 && own_place != out) {
        own_place = own_place ? own_place : slot(self, sources.count - 1);
        for (struct core_edge *edge = self->sends; edge < self->sends + send_count; edge++)
            if (core_edge_at(NULL, edge) == input)
                *edge = core_edge_of(edge->peer, own_place, edge->bytes);
    }

    bool uses_input = self->call->reduction->spares_left && own_place != out && input != out;
    if (own_place && own_place != input && bytes > 0 && !uses_input)
        memcpy(own_place, input, bytes);

    int status = move(self, send_count, recv_count);
    for (int i = sources.count - 2; i >= 0 && status == CORE_OK && bytes > 0; i--)
        core_reduce(self->call->reduction, out,
                    uses_input && slot(self, i) == own_place ? input : slot(self, i), out, bytes);
    return status;
}

/* The same, where this rank's whole value goes to each of `targets`. */
CORE_INLINE int combine_whole(const struct work *self, struct ranks targets, struct ranks sources,
                              const char *input, char *out)
{
    int send_count = 0;

    for (int i = 0; i < targets.count; i++)
        if (rank_at(targets, i) != self->group->rank)
            self->sends[send_count++] = core_edge_of(rank_at(targets, i), input, self->call->bytes);
    return combine(self, send_count, sources, input, out, self->call->bytes);
}

/* Small values go straight to a Reduce's root, so that no other rank waits. */
static int radix_of(const struct group *group, const struct core_call *call)
{
    if (call->bytes > CORE_EAGER_BYTES)
        return 2;
    return core_coll_is_to_root(call->coll) || group->size < WIDE_RADIX ? group->size : WIDE_RADIX;
}

/* The ranks that a leader stands for end with it. */
static struct ranks led_by(int leader, int step, int radix)
{
    int count = leader / step < radix ? leader / step + 1 : radix;

    return (struct ranks){leader - (count - 1) * step, step, count};
}

/* Reduce and Allreduce, where one level will do. */
static int combine_all(const struct work *self)
{
    const struct core_call *call = self->call;

    return combine_whole(self, core_coll_is_to_root(call->coll) ? just(call->root) : everyone(self),
                         core_call_receives(call, self->group->rank) ? everyone(self) : nobody,
                         call->send, call->recv);
}

/* The same on a tree. */
static int climb(const struct work *self, int radix)
{
    const struct core_call *call = self->call;
    int rank = self->group->rank, last = self->group->size - 1, step = 1, status = CORE_OK;
    bool has_root = core_coll_is_to_root(call->coll);
    char *sum = has_root && rank != call->root ? slot(self, radix) : call->recv;
    const char *value = call->send;

    for (; step * radix <= last && status == CORE_OK; step *= radix) {
        int to_leader = (last - rank) % (step * radix);

        status = combine_whole(self, to_leader % step == 0 ? just(rank + to_leader) : nobody,
                               to_leader == 0 ? led_by(rank, step, radix) : nobody, value, sum);
        value = to_leader == 0 ? sum : value;
    }
    if (status != CORE_OK)
        return status;

    int top = has_root ? call->root : last;
    status = combine_whole(self, (last - rank) % step == 0 ? just(top) : nobody,
                           rank == top ? led_by(last, step, radix) : nobody, value, sum);
    if (status != CORE_OK || has_root)
        return status;
    return group_verify_move(self->group,
                             &(struct core_call){CORE_BCAST, last, sum, sum, .bytes = call->bytes});
}

/* An Exscan is a shift, and then a Scan without rank 0. */
static int scan(const struct work *self)
{
    const struct core_call *call = self->call;
    int rank = self->group->rank, size = self->group->size, status = CORE_OK;
    int first = !core_call_receives(call, 0);
    const char *value = call->send;

    if (first > 0) {
        status = combine_whole(self, rank + 1 < size ? just(rank + 1) : nobody,
                               rank > 0 ? just(rank - 1) : nobody, value, call->recv);
        value = call->recv;
    }
    for (int step = 1; first + step < size && status == CORE_OK; step *= 2, value = call->recv) {
        struct ranks sources =
            rank - step >= first ? (struct ranks){rank - step, step, 2} : just(rank);

        status = rank < first ? move(self, 0, 0)
                              : combine_whole(self, rank + step < size ? just(rank + step) : nobody,
                                              sources, value, call->recv);
    }
    return status;
}

static int reduce_scatter(const struct work *self)
{
    const struct core_call *call = self->call;
    const char *send = call->send;
    int send_count = 0;
    struct core_block own = core_call_block(call, self->group->rank);
    char *out = send == call->recv ? slot(self, self->group->size - 1) : call->recv;

    for (int rank = 0; rank < self->group->size; rank++) {
        struct core_block block = core_call_block(call, rank);

        if (rank != self->group->rank)
            self->sends[send_count++] = core_edge_of(rank, send + block.offset_bytes, block.bytes);
    }

    int status = combine(self, send_count, everyone(self), send + own.offset_bytes, out, own.bytes);
    if (status == CORE_OK && out != call->recv)
        memcpy(call->recv, out, own.bytes);
    return status;
}

/* One round of a Reduce or Allreduce in which each rank combines a slice. */
static int reduce_slices(const struct work *self, size_t start, size_t end)
{
    const struct core_call *call = self->call;
    size_t element_bytes = call->reduction->element_bytes;
    size_t slice_bytes =
        core_div_up((end - start) / element_bytes, (size_t)self->group->size) * element_bytes;
    size_t own_at = core_min(start + slice_bytes * (size_t)self->group->rank, end),
           own_bytes = core_piece(end, own_at, slice_bytes);
    const char *send = call->send;
    char *recv = call->recv;
    bool receives = core_call_receives(call, self->group->rank);
    char *own = receives ? recv + own_at : slot(self, self->group->size - 1);
    int count = 0, send_count = 0;

    for (int rank = 0; rank < self->group->size; rank++) {
        size_t at = core_min(start + slice_bytes * (size_t)rank, end);

        if (rank != self->group->rank)
            self->sends[count++] = core_edge_of(rank, send + at, core_piece(end, at, slice_bytes));
    }

    int status = combine(self, count, everyone(self), send + own_at, own, own_bytes);
    for (int i = 0; i < count; i++) {
        int peer = self->sends[i].peer;

        if (receives)
            self->recvs[i] =
                core_edge_of(peer, recv + core_min(start + slice_bytes * (size_t)peer, end),
                             self->sends[i].bytes);
        if (core_call_receives(call, peer))
            self->sends[send_count++] = core_edge_of(peer, own, own_bytes);
    }
    return status == CORE_OK ? move(self, send_count, receives ? count : 0) : status;
}

static int reduce_split(const struct work *self, size_t slice_bytes)
{
    size_t round_bytes = slice_bytes * (size_t)self->group->size;
    int status = CORE_OK;

    for (size_t at = 0; at < self->call->bytes && status == CORE_OK; at += round_bytes)
        status = reduce_slices(self, at, core_min(at + round_bytes, self->call->bytes));
    return status;
}

int group_user_op_radix(const struct group *group, const struct core_call *call)
{
    if (core_coll_scatters(call->coll) || call->reduction->may_split)
        return group->size;
    return core_coll_scans(call->coll) ? 2 : radix_of(group, call);
}

int group_run_user_op(struct group *group, const struct core_call *call)
{
    if (group->size == 1 && group->engine)
        return group_run_bare(group, call);
    if (core_settings.reproducible)
        return group_ordered_reduce(group, call);

    size_t size = (size_t)group->size, element_bytes = call->reduction->element_bytes;
    bool scatters = core_coll_scatters(call->coll),
         splits = call->reduction->may_split && !scatters;
    int radix = group_user_op_radix(group, call);
    size_t value_bytes = scatters ? core_call_block(call, group->rank).bytes
                         : splits ? core_max(ROUND_BYTES / size / element_bytes, 1) * element_bytes
                                  : call->bytes;
    size_t slot_count = scatters || splits ? size : (size_t)radix + 1;
    size_t edges_bytes = core_round_up(2 * size * sizeof(struct core_edge), CORE_LINE_BYTES);
    struct work self = {group, call, .slot_bytes = core_round_up(value_bytes, CORE_LINE_BYTES)};
    struct core_scratch scratch;
    char *memory = core_scratch_take(&scratch, CORE_SCRATCH_OPERANDS,
                                     edges_bytes + slot_count * self.slot_bytes);
    int status;

    if (!memory)
        return CORE_ERR_MEMORY;
    self.sends = (struct core_edge *)memory;
    self.recvs = self.sends + size;
    self.slots = memory + edges_bytes;
    if (core_coll_scans(call->coll))
        status = scan(&self);
    else if (scatters)
        status = reduce_scatter(&self);
    else if (splits)
        status = reduce_split(&self, value_bytes);
    else
        status = radix >= group->size ? combine_all(&self) : climb(&self, radix);
    core_scratch_give_back(&scratch);
    return status;
}
