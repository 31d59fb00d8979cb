/*
 * A shadow has a buffer's layout at another address, so the call's types, its lists and a user's op
 * all work on it, in whichever allocations the data lies. Only the data is copied. If it is
 * sparse, the shadow is a mirror, and stock MPI moves a dense copy of that.
 */
#include "shim/device/shadow.h"

#include "shim/describe/describe.h"
#include "shim/device/survey.h"

#include <stdlib.h>
#include <sys/mman.h>

/* A shadow that is mostly gaps is not worth pinned memory, unless it is small. */
#define SMALL_SPAN_BYTES (16 * CORE_MIB)
enum { MAX_SPAN_PER_BYTE = 8 };

/* MPI and users' ops may count on the data's alignment. */
enum { ALIGNMENT_BYTES = 64 };

/* What this rank's part of a call does with a buffer. */
struct role {
    struct shim_side side;
    int block_count;
    bool is_read, is_written;
    MPI_Count written_count; /* for the side's: in place, a result may be shorter than the input */
};

/* A side of even blocks counts as one long block. Its count may be rubbish. */
static struct role role_of(struct shim_side side, int degree)
{
    if (side.blocks == CORE_BLOCKS_EVEN) {
        side.blocks = CORE_BLOCKS_ONE;
        (void)__builtin_mul_overflow(side.count, degree, &side.count);
    }
    return (struct role){side, side.blocks == CORE_BLOCKS_ONE ? 1 : degree,
                         .written_count = side.count};
}

static struct role role_of_elements(const void *buffer, MPI_Count count, MPI_Datatype type)
{
    return role_of((struct shim_side){CORE_BLOCKS_ONE, (uintptr_t)buffer, count, .type = type}, 1);
}

static void find_roles(const struct shim_comm *comm, const struct shim_args *args,
                       struct role *send, struct role *recv)
{
    const struct core_traits *traits = &core_traits[args->coll];
    bool in_place = args->send == MPI_IN_PLACE;
    bool sends = shim_is_among(traits->senders, args, comm->is_inter, comm->group.rank),
         receives = shim_is_among(traits->receivers, args, comm->is_inter, comm->group.rank) &&
                    args->recv != MPI_IN_PLACE;

    if (core_coll_reduces(args->coll)) {
        MPI_Count count = shim_whole_count(comm, args),
                  result_count = count > 0 ? shim_result_count(comm, args) : 0;

        *send = role_of_elements(args->send, count, args->type);
        *recv = role_of_elements(args->recv, in_place ? count : result_count, args->type);
        recv->written_count = result_count;
        recv->is_read = in_place && (receives || core_coll_scans(args->coll));
    } else {
        struct shim_degrees degrees = shim_degrees_of(args->comm, args->coll);

        *send = role_of(shim_send_side(args), degrees.sends);
        *recv = role_of(shim_recv_side(args), degrees.recvs);
        /* A rank may get less than it has room for. */
        recv->is_read = receives || (sends && in_place && !core_coll_has_edges(args->coll));
    }
    send->is_read = sends && !in_place;
    recv->is_written = receives;
}

static bool may_be_on_device(const struct role *role)
{
    return (role->is_read || role->is_written) && shim_side_has_its_lists(&role->side) &&
           !shim_survey_is_host(&role->side, role->block_count);
}

static int find_lane(struct shim_shadows *shadows, const struct gpu_memory *memory,
                     struct gpu_lane **out_lane)
{
    for (size_t i = 0; i < shadows->lane_count; i++)
        if (gpu_lane_serves(*out_lane = shadows->lanes[i], memory))
            return CORE_OK;

    struct gpu_lane **more =
        realloc(shadows->lanes, (shadows->lane_count + 1) * sizeof(struct gpu_lane *));
    if (!more)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a GPU stream");
    shadows->lanes = more;

    int status = gpu_lane_take(memory, out_lane);
    if (status == CORE_OK) {
        more[shadows->lane_count++] = *out_lane;
        shadows->lane = more[0];
    }
    return status;
}

struct listing {
    struct shim_shadows *shadows;
    struct shim_copies *copies;
    int status;
};

static void list_rows(void *context, struct shim_rows rows, const struct gpu_memory *memory)
{
    struct listing *listing = context;
    struct shim_copy copy = {rows, NULL, memory ? memory->base : NULL};

    if (listing->status == CORE_OK && memory)
        listing->status = find_lane(listing->shadows, memory, &copy.lane);
    if (listing->status == CORE_OK)
        listing->status = shim_copies_add(listing->copies, copy);
}

static int list(struct shim_shadows *shadows, struct role role, struct shim_copies *copies)
{
    struct listing listing = {shadows, copies, CORE_OK};
    int status = shim_survey(&role.side, role.block_count, list_rows, &listing);

    shim_copies_join(copies);
    return status != CORE_OK ? status : listing.status;
}

/* Maps memory for the shadow, if the staging memory does not suit it. */
static int measure(struct shim_shadow *shadow, const struct shim_copies *all)
{
    intptr_t high = INTPTR_MIN;
    size_t bytes = 0;

    for (size_t i = 0; i < all->count; i++) {
        struct shim_rows rows = all->items[i].rows;

        shadow->is_device |= all->items[i].lane != NULL;
        high = shim_rows_end(rows) > high ? shim_rows_end(rows) : high;
        bytes += rows.count * rows.bytes;
    }
    if (!shadow->is_device)
        return CORE_OK;
    shadow->low = all->items->rows.address;
    shadow->span_bytes = (size_t)(high - shadow->low);
    if (shadow->span_bytes <= core_max(SMALL_SPAN_BYTES, MAX_SPAN_PER_BYTE * bytes))
        return CORE_OK;
    for (size_t i = 0; i < shadow->reads.count; i++)
        shim_mirror_cover(&shadow->mirror, shadow->reads.items[i].rows);
    for (size_t i = 0; i < shadow->writes.count; i++)
        shim_mirror_cover(&shadow->mirror, shadow->writes.items[i].rows);

    int status = shim_mirror_map(&shadow->mirror);
    shadow->shift = shadow->mirror.shift;
    return status;
}

static int plan(struct shim_shadows *shadows, struct role role, struct shim_shadow *shadow)
{
    int status = role.is_read ? list(shadows, role, &shadow->reads) : CORE_OK;

    role.side.count = role.written_count;
    if (status == CORE_OK && role.is_written)
        status = list(shadows, role, &shadow->writes);
    if (status != CORE_OK)
        return status;
    shim_copies_bridge(&shadow->reads);
    return measure(shadow, role.is_read ? &shadow->reads : &shadow->writes);
}

static size_t staging_bytes(const struct shim_shadow *shadow)
{
    return shadow->is_device && shadow->mirror.count == 0
               ? core_round_up(shadow->span_bytes, ALIGNMENT_BYTES) + 2 * (size_t)ALIGNMENT_BYTES
               : 0;
}

/* Returns the buffer to pass in place of the program's. */
static void *settle(struct shim_shadow *shadow, const void *buffer, uintptr_t staging)
{
    if (staging_bytes(shadow) > 0)
        shadow->shift = (intptr_t)staging + shadow->low % ALIGNMENT_BYTES - shadow->low;
    return (void *)((intptr_t)buffer + shadow->shift);
}

static int place(struct shim_shadows *shadows)
{
    struct shim_args *args = &shadows->args;
    size_t send_bytes = staging_bytes(&shadows->send);
    char *staging = NULL;

    gpu_lane_enter(shadows->lane);
    int status =
        gpu_lane_staging(shadows->lane, send_bytes + staging_bytes(&shadows->recv), &staging);
    gpu_lane_leave(shadows->lane);

    args->send = settle(&shadows->send, args->send, (uintptr_t)staging);
    args->recv = settle(&shadows->recv, args->recv, (uintptr_t)staging + send_bytes);
    /* With displacements the two may meet by chance, which MPI refuses. Either has room to move. */
    if (args->send == args->recv && shadows->recv.is_device) {
        shadows->recv.shift += ALIGNMENT_BYTES;
        args->recv = (void *)((intptr_t)args->recv + ALIGNMENT_BYTES);
    } else if (args->send == args->recv) {
        shadows->send.shift += ALIGNMENT_BYTES;
        args->send = (void *)((intptr_t)args->send + ALIGNMENT_BYTES);
    }
    return status;
}

static void copy(const struct shim_shadow *shadow, struct gpu_lane *lane, bool fills)
{
    if (shadow->is_device)
        shim_copies_run(fills ? &shadow->reads : &shadow->writes, lane, shadow->shift, fills);
}

/* The host's pieces come last, as a default stream may still be writing pinned ones. */
static int copy_all(const struct shim_shadows *shadows, bool fills)
{
    int status = CORE_OK;

    for (size_t i = 0; i < shadows->lane_count && status == CORE_OK; i++) {
        struct gpu_lane *lane = shadows->lanes[i];

        gpu_lane_enter(lane);
        if (!fills || (status = gpu_stream_wait(NULL)) == CORE_OK) {
            copy(&shadows->send, lane, fills);
            copy(&shadows->recv, lane, fills);
            status = gpu_lane_wait(lane);
        }
        gpu_lane_leave(lane);
    }
    copy(&shadows->send, NULL, fills);
    copy(&shadows->recv, NULL, fills);
    return status;
}

static void pack(const struct shim_shadow *shadow)
{
    if (shadow->dense && shadow->reads.count > 0)
        shim_dense_copy(shadow->dense, true);
}

int shim_shadows_refill(struct shim_shadows *shadows)
{
    int status = copy_all(shadows, true);

    pack(&shadows->send);
    pack(&shadows->recv);
    return status;
}

int shim_shadows_keep(struct shim_shadows *shadows)
{
    if (shadows->recv.writes.count == 0)
        return CORE_OK;
    if (shadows->recv.dense)
        shim_dense_copy(shadows->recv.dense, false);
    return copy_all(shadows, false);
}

int shim_shadows_open(const struct shim_comm *comm, const struct shim_args *args,
                      struct shim_shadows *out_shadows)
{
    struct role send, recv;

    find_roles(comm, args, &send, &recv);

    bool plans_send = may_be_on_device(&send), plans_recv = may_be_on_device(&recv);
    out_shadows->lane = NULL;
    if (!plans_send && !plans_recv)
        return CORE_OK;
    *out_shadows = (struct shim_shadows){.args = *args};

    int status = plans_recv ? plan(out_shadows, recv, &out_shadows->recv) : CORE_OK;
    if (status == CORE_OK && plans_send)
        status = plan(out_shadows, send, &out_shadows->send);
    if (status == CORE_OK && out_shadows->lane && (status = place(out_shadows)) == CORE_OK)
        status = shim_shadows_refill(out_shadows);
    if (status != CORE_OK || !out_shadows->lane)
        (void)shim_shadows_close(out_shadows, false);
    return status;
}

/* A user's op needs the type as it is. */
static int check_span(const struct shim_shadows *shadows)
{
    size_t bytes = core_max(shadows->send.span_bytes, shadows->recv.span_bytes);
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return core_fail(CORE_ERR_MEMORY,
                         "%s: its datatype spans allocations that lie %zu bytes apart, and stock "
                         "MPI, which must run this call, would allocate all of that; keep the "
                         "pieces in one allocation",
                         core_coll_names[shadows->args.coll], bytes);
    munmap(trial, bytes);
    return CORE_OK;
}

/* False if the shadow stays as it is. */
static bool make_dense(struct shim_shadow *shadow, struct role role, struct shim_side *out_side)
{
    if (shadow->mirror.count == 0 ||
        !(shadow->dense = shim_dense_make(&role.side, role.block_count, out_side)))
        return false;
    if (out_side->blocks != CORE_BLOCKS_TYPED)
        shadow->dense_type = out_side->type;
    pack(shadow);
    return true;
}

int shim_shadows_suit_stock(const struct shim_comm *comm, struct shim_shadows *shadows,
                            bool may_pack)
{
    struct shim_args *args = &shadows->args;
    struct role send, recv;
    struct shim_side side;

    if (shadows->send.mirror.count == 0 && shadows->recv.mirror.count == 0)
        return CORE_OK;
    if (core_coll_reduces(args->coll))
        return check_span(shadows);
    find_roles(comm, args, &send, &recv);
    if (may_pack && make_dense(&shadows->send, send, &side)) {
        args->send = (void *)side.address;
        args->send_type = side.type;
        args->send_types = side.types;
        args->send_counts = side.counts;
        args->send_displacements = args->send_addresses = side.displacements;
    }
    if (may_pack && make_dense(&shadows->recv, recv, &side)) {
        args->recv = (void *)side.address;
        args->type = side.type;
        args->types = side.types;
        args->counts = side.counts;
        args->displacements = args->addresses = side.displacements;
    }
    return CORE_OK;
}

/* The type lasts as long as the data, since Open MPI 4's requests may take no reference to it. */
static void drop_dense(struct shim_shadow *shadow)
{
    if (shadow->dense_type)
        pmpi.Type_free(&shadow->dense_type);
    free(shadow->dense);
    shadow->dense_type = 0;
    shadow->dense = NULL;
}

void shim_shadows_drop_dense(struct shim_shadows *shadows)
{
    drop_dense(&shadows->send);
    drop_dense(&shadows->recv);
}

static void release(struct shim_shadow *shadow)
{
    drop_dense(shadow);
    free(shadow->reads.items);
    free(shadow->writes.items);
    shim_mirror_free(&shadow->mirror);
}

int shim_shadows_close(struct shim_shadows *shadows, bool keep)
{
    int status = keep ? shim_shadows_keep(shadows) : CORE_OK;

    release(&shadows->send);
    release(&shadows->recv);
    for (size_t i = 0; i < shadows->lane_count; i++)
        gpu_lane_give_back(shadows->lanes[i]);
    free(shadows->lanes);
    return status;
}
