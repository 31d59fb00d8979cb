#include "shim/comm/comm.h"

#include "core/clock.h"
#include "group/device/device.h"
#include "shim/comm/coord.h"
#include "shim/comm/life.h"
#include "shim/comm/setup.h"
#include "shim/report/counters.h"
#include "shim/requests/lock.h"
#include "shim/world.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct shim_comm *_Atomic shim_comm_cache[1 << SHIM_COMM_CACHE_BITS];

static int attribute_key;
static bool sees_births;
static struct shim_comm *unused_states;
static uint64_t state_count;
static pthread_mutex_t unused_states_lock = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local struct shim_comm *being_freed;
/* MPI also copies attributes in calls that only some of the parent's ranks make. */
static _Thread_local MPI_Comm being_copied;

int shim_attribute_not_copied(MPI_Comm comm, int key, void *extra, void *value, void *out_value,
                              int *out_copied)
{
    (void)comm, (void)key, (void)extra, (void)value, (void)out_value;
    *out_copied = 0;
    return MPI_SUCCESS;
}

static struct shim_comm *_Atomic *cache_entry(MPI_Comm handle)
{
    return &shim_comm_cache[MPI_HANDLE_HASH(handle, SHIM_COMM_CACHE_BITS)];
}

/* Other threads may be reading `handle`, which is 0. */
static struct shim_comm *new_state(int rank, int size, bool is_inter, bool is_from_birth)
{
    pthread_mutex_lock(&unused_states_lock);
    struct shim_comm *comm = unused_states;
    uint64_t serial = ++state_count;

    if (comm)
        unused_states = comm->next;
    pthread_mutex_unlock(&unused_states_lock);
    if (!comm) {
        comm = shim_allocate(sizeof *comm);
        atomic_init(&comm->handle, (MPI_Comm)0);
    }
    memset(&comm->last_route, 0, sizeof *comm - offsetof(struct shim_comm, last_route));
    comm->last_route = core_route_stock(CORE_REASON_BEFORE_SETUP);
    comm->serial = serial;
    comm->birth_ns = shim_counters.is_on ? core_clock_ns() : 0;
    comm->is_inter = is_inter;
    comm->is_from_birth = is_from_birth;
    shim_coord_init(comm, rank, size);
    group_init(&comm->group, &comm->coord.coord, &shim_world.options);
    if (is_inter)
        group_leave_to_stock(&comm->group, CORE_REASON_INTERCOMM);
    return comm;
}

struct closing {
    struct shim_chore chore;
    struct shm_board *board;
};

static void close_board(struct shim_chore *chore)
{
    shm_board_close(((struct closing *)chore)->board);
    free(chore);
}

static void release(struct shim_comm *comm)
{
    if (comm->board) {
        struct closing *closing = shim_allocate(sizeof *closing);

        *closing = (struct closing){{.run = close_board}, comm->board};
        shim_lock_soon(&closing->chore);
    }
    group_close(&comm->group);
    free(comm->blocks);
    free(comm->edge_room);
    free(comm->user_op);
    free(comm->topology);
    free(comm->guard);
    free(comm->tracks);
    pthread_mutex_lock(&unused_states_lock);
    comm->next = unused_states;
    unused_states = comm;
    pthread_mutex_unlock(&unused_states_lock);
}

static struct shim_comm *note_handle(struct shim_comm *comm, MPI_Comm handle)
{
    comm->coord.comm = handle;
    if (comm->is_from_birth) {
        atomic_store_explicit(&comm->handle, handle, memory_order_release);
        atomic_store_explicit(cache_entry(handle), comm, memory_order_release);
    }
    return comm;
}

static struct shim_comm *hang_on(struct shim_comm *comm, MPI_Comm handle)
{
    if (mpi_status(pmpi.Comm_set_attr(handle, attribute_key, comm), "set an attribute") != CORE_OK)
        shim_world_stop(true);
    return note_handle(comm, handle);
}

/* The children of one split differ in their ranks. Those with no parent are told apart by how many
 * of the same ranks came before; if two sets of ranks share a count, their late ranks go unseen. */
static void start_lineage(struct shim_comm *comm, bool has_parent)
{
    static _Atomic uint32_t counts[4096];
    int size = comm->group.size, ends[] = {0, size - 1}, world_ends[CORE_LENGTH(ends)];

    shim_comm_world_ranks(comm, CORE_LENGTH(ends), ends, world_ends);
    comm->lineage = core_mix(core_hash(0, world_ends, sizeof world_ends), (uint64_t)size);
    if (!has_parent)
        comm->lineage = core_mix(comm->lineage, counts[comm->lineage % CORE_LENGTH(counts)]++);
}

static struct shim_comm *create(MPI_Comm handle, bool is_from_birth, bool has_parent)
{
    int rank, size, is_inter = 0;

    pmpi.Comm_rank(handle, &rank);
    pmpi.Comm_size(handle, &size);
    pmpi.Comm_test_inter(handle, &is_inter);

    struct shim_comm *comm = hang_on(new_state(rank, size, is_inter, is_from_birth), handle);
    if (shim_counters.is_on && !is_inter && size > 1)
        start_lineage(comm, has_parent);
    return comm;
}

/* In a copy our attribute stays the oldest, and so the last that MPI deletes. That counts where it
 * deletes them only later, as MPICH does while requests are pending. */
static int copy(MPI_Comm handle, int key, void *extra, void *value, void *out_value,
                int *out_copied)
{
    struct shim_comm *parent = value;

    (void)key, (void)extra;
    if ((*out_copied = handle == being_copied)) {
        struct shim_comm *comm =
            new_state(parent->group.rank, parent->group.size, parent->is_inter, true);

        being_copied = 0;
        shim_setup_inherit(comm, parent, ++parent->child_count, true);
        *(struct shim_comm **)out_value = comm;
    }
    return MPI_SUCCESS;
}

static int detach(MPI_Comm handle, int key, void *value, void *extra)
{
    struct shim_comm *comm = value;

    (void)handle, (void)key, (void)extra;
    atomic_store_explicit(&comm->handle, (MPI_Comm)0, memory_order_release);
    comm->is_detached = true;
    if (!comm->is_being_freed)
        release(comm);
    return MPI_SUCCESS;
}

struct shim_comm *shim_comm_attach(MPI_Comm handle)
{
    struct shim_comm *comm;
    int found = 0;

    if (!handle || handle == pmpi.comm_null)
        return NULL;
    for (comm = being_freed; comm; comm = comm->next)
        if (comm->coord.comm == handle)
            return comm;
    if (pmpi.Comm_get_attr(handle, attribute_key, &comm, &found) != MPI_SUCCESS)
        return NULL;
    return found ? note_handle(comm, handle) : create(handle, false, false);
}

static struct shim_comm *attached_to(MPI_Comm handle)
{
    struct shim_comm *comm;
    int found = 0;

    pmpi.Comm_get_attr(handle, attribute_key, &comm, &found);
    return found ? note_handle(comm, handle) : NULL;
}

static uintptr_t expect_copy(uintptr_t parent)
{
    MPI_Comm earlier = being_copied;

    /* Now, so that there is an attribute to copy. */
    if (shim_comm_find((MPI_Comm)parent) && sees_births)
        being_copied = (MPI_Comm)parent;
    return (uintptr_t)earlier;
}

static void stop_expecting(uintptr_t earlier)
{
    being_copied = (MPI_Comm)earlier;
}

/* A communicator may never have a call in which all wait, but they all have just made it. */
static void take_census(struct shim_comm *comm)
{
#ifdef HAVE_GPU
    if (shim_world.has_gpu && (comm->has_id || comm->group.is_without_fabric))
        group_device_take_census(&comm->group);
#else
    (void)comm;
#endif
}

static void was_made(uintptr_t parent_word, const void *address, enum shim_birth birth)
{
    struct shim_comm *parent =
        birth >= SHIM_BIRTH_OTHER ? NULL : shim_comm_find((MPI_Comm)parent_word);
    MPI_Comm handle = *(const MPI_Comm *)address;

    if (birth == SHIM_BIRTH_LATE_COPY && parent)
        parent->has_had_idup = true;
    if (birth == SHIM_BIRTH_LATE_COPY || !sees_births)
        return;

    /* A parent that is being freed may have lost its attribute. */
    struct shim_comm *comm = birth == SHIM_BIRTH_COPY ? attached_to(handle) : NULL;
    if (!comm) {
        uint64_t number = parent ? ++parent->child_count : 0;

        if (handle == pmpi.comm_null)
            return;
        comm = create(handle, true, parent);
        if (birth == SHIM_BIRTH_SESSION)
            comm->board_route = core_route_stock(CORE_REASON_SESSION);
        if (parent)
            shim_setup_inherit(comm, parent, number, birth == SHIM_BIRTH_COPY);
    }
    shim_setup_at_birth(comm, parent && parent->has_id);
    take_census(comm);
}

static void *will_be_freed(const void *address)
{
    struct shim_comm *comm = shim_comm_find(*(const MPI_Comm *)address);

    /* It is marked already if an error handler has jumped out of an earlier try. */
    if (comm && !comm->is_being_freed) {
        comm->is_being_freed = true;
        comm->next = being_freed;
        being_freed = comm;
    }
    return comm;
}

static void was_freed(void *state, bool has_failed)
{
    struct shim_comm *comm = state, **link = &being_freed;

    while (*link && *link != comm)
        link = &(*link)->next;
    if (*link)
        *link = comm->next;
    comm->is_being_freed = false;
    if (comm->is_detached && has_failed) {
        comm->is_detached = false;
        hang_on(comm, comm->coord.comm);
    } else if (comm->is_detached) {
        release(comm);
    }
}

void shim_comms_start(bool all_see_births)
{
    static const struct shim_life life = {expect_copy, stop_expecting, was_made, will_be_freed,
                                          was_freed};

    sees_births = all_see_births;
    pmpi.Comm_create_keyval(copy, detach, &attribute_key, NULL);
    /* Before the program's own attributes, so that they outlast their callbacks in MPI_Finalize. */
    create(pmpi.comm_self, true, false);

    struct shim_comm *world = create(pmpi.comm_world, true, false);
    shim_setup_world(world);
    take_census(world);
    shim_life = &life;
}

void shim_comm_world_ranks(const struct shim_comm *comm, int count, const int *ranks,
                           int *out_ranks)
{
    MPI_Group members, world;

    pmpi.Comm_group(comm->coord.comm, &members);
    pmpi.Comm_group(pmpi.comm_world, &world);
    pmpi.Group_translate_ranks(members, count, ranks, world, out_ranks);
    pmpi.Group_free(&world);
    pmpi.Group_free(&members);
}
