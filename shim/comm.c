#include "shim/comm.h"

#include "shim/coord.h"
#include "shim/world.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/*
 * The program's own delete callbacks may run collectives on a communicator that is being freed. A
 * state made then would never be detached, and the cache would give it to the handle's next owner.
 * So detaching renames the communicator. One that had no state to detach shows no such sign; for
 * its sake a state enters the cache only after more calls than a callback makes.
 * The name is no longer than MPI_COMM_SELF's, over which Open MPI 5 writes it in place.
 */
#define NAME_WHILE_FREED "pgshim: freed"
enum { CALLS_BEFORE_CACHING = 64 };

struct shim_comm *_Atomic shim_comm_cache[1 << SHIM_COMM_CACHE_BITS];

static int attribute_key;
static struct shim_comm *free_states;
static pthread_mutex_t free_states_lock = PTHREAD_MUTEX_INITIALIZER;

void *shim_allocate(size_t bytes)
{
    void *memory = aligned_alloc(64, core_round_up(bytes, 64));

    if (!memory) {
        core_error_set("out of memory: a collective needs %zu bytes more; use smaller calls, or "
                       "leave it to MPI with PGSHIM_COLLECTIVES",
                       bytes);
        shim_world_stop(true);
    }
    return memory;
}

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

static int detach(MPI_Comm handle, int key, void *value, void *extra)
{
    struct shim_comm *comm = value;

    (void)key, (void)extra;
    pmpi.Comm_set_name(handle, NAME_WHILE_FREED);
    atomic_store_explicit(cache_entry(handle), NULL, memory_order_relaxed);
    atomic_store_explicit(&comm->handle, (MPI_Comm)0, memory_order_release);
    group_close(&comm->group);
    free(comm->blocks);
    free(comm->guard);
    pthread_mutex_lock(&free_states_lock);
    comm->next_free = free_states;
    free_states = comm;
    pthread_mutex_unlock(&free_states_lock);
    return MPI_SUCCESS;
}

static void init_state(struct shim_comm *comm, MPI_Comm handle)
{
    int is_inter = 0;

    pmpi.Comm_test_inter(handle, &is_inter);
    comm->is_inter = is_inter;
    comm->last_route = CORE_STOCK_BEFORE_SETUP;
    comm->uncached_calls = 0;
    comm->news = (struct shim_news){0};
    comm->blocks = NULL;
    comm->guard = NULL;
    comm->has_had_idup = false;
    shim_coord_init(comm, handle);
    group_init(&comm->group, &comm->coord.coord, &shim_world.options);
    if (is_inter)
        group_set_route(&comm->group, CORE_STOCK_INTERCOMM);
}

static struct shim_comm *create(MPI_Comm handle)
{
    pthread_mutex_lock(&free_states_lock);
    struct shim_comm *comm = free_states;
    if (comm)
        free_states = comm->next_free;
    pthread_mutex_unlock(&free_states_lock);
    if (!comm)
        comm = shim_allocate(sizeof *comm);

    init_state(comm, handle);
    atomic_store_explicit(&comm->handle, handle, memory_order_release);
    if (mpi_status(pmpi.Comm_set_attr(handle, attribute_key, comm), "set an attribute") != CORE_OK)
        shim_world_stop(true);
    return comm;
}

void shim_comms_start(void)
{
    pmpi.Comm_create_keyval(shim_attribute_not_copied, detach, &attribute_key, NULL);
    /* Before the program's own attributes, so that it outlasts their callbacks in MPI_Finalize. */
    create(pmpi.comm_self);
}

/* Good for one call, which it leaves to stock MPI. */
static struct shim_comm *state_while_freed(MPI_Comm handle)
{
    static _Thread_local struct shim_comm *comm;

    if (comm)
        free(comm->blocks);
    else
        comm = shim_allocate(sizeof *comm);
    init_state(comm, handle);
    group_set_route(&comm->group, CORE_STOCK_BEING_FREED);
    return comm;
}

struct shim_comm *shim_comm_attach(MPI_Comm handle)
{
    char name[2 * MPI_MAX_OBJECT_NAME];
    struct shim_comm *comm;
    int found = 0, length;

    if (!handle || handle == pmpi.comm_null ||
        pmpi.Comm_get_name(handle, name, &length) != MPI_SUCCESS)
        return NULL;
    if (strcmp(name, NAME_WHILE_FREED) == 0)
        return state_while_freed(handle);
    pmpi.Comm_get_attr(handle, attribute_key, &comm, &found);
    if (!found)
        comm = create(handle);
    if (comm->uncached_calls < CALLS_BEFORE_CACHING)
        comm->uncached_calls++;
    else
        atomic_store_explicit(cache_entry(handle), comm, memory_order_release);
    return comm;
}

/* Local, and the same on every rank: if two worlds meet, each sees strangers. */
static bool reaches_outside_world(MPI_Comm handle)
{
    MPI_Group members, world, strangers;
    int stranger_count = 0;

    if (handle == pmpi.comm_world)
        return false;
    pmpi.Comm_group(handle, &members);
    pmpi.Comm_group(pmpi.comm_world, &world);
    pmpi.Group_difference(members, world, &strangers);
    pmpi.Group_size(strangers, &stranger_count);
    if (stranger_count > 0)
        pmpi.Group_free(&strangers);
    pmpi.Group_free(&world);
    pmpi.Group_free(&members);
    return stranger_count > 0;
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

void shim_comm_setup(struct shim_comm *comm)
{
    if (reaches_outside_world(comm->coord.comm))
        group_set_route(&comm->group, CORE_STOCK_OUTSIDE_WORLD);
    else if (group_setup(&comm->group) != CORE_OK)
        shim_world_stop(comm->group.rank == 0 || core_team_out_of_step());
}
