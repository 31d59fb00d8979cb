/*
 * What the files behind include/pg.h share. Only libpg holds them. A call goes down through
 * collectives.c, then request.c if it is asynchronous, step.c, mean.c if it averages, and a
 * backend.
 */
#pragma once

#include "coord/job.h"
#include "coord/local.h"
#include "core/wait.h"
#include "group/group.h"

#include <pg.h>
#include <pthread.h>
#include <stdlib.h>

struct pg_coord {
    struct core_coord *core;
    bool is_finalized, has_group; /* it is freed once the first is set and the second is not */
    bool is_mpi;
    int local_rank, local_size;
    char (*names)[PG_HOST_NAME_BYTES];
    size_t piece_bytes; /* of each rank, in one exchange through `scratch` */
    char *scratch;
};

/* Settings are read anew whenever nothing holds them. Every coordinator does. */
int api_settings_hold(void);
void api_settings_release(void);

/* A bootstrap coordinator, for a list of hosts. */
int api_coord_from_list(const char *list, pg_coord **out_coord);

/* A user's reduction, on one type. */
struct api_reduction {
    struct core_reduction core;
    pg_reduce_fn *function;
    void *context;
    DATATYPE datatype;
};

int api_type_find(DATATYPE datatype, enum core_type *out_type);

/* `*out_reduction` may point into `room`. OP_AVG gives the sum. */
int api_reduction_find(DATATYPE datatype, OPERATION op, struct api_reduction *room,
                       const struct core_reduction **out_reduction);

/* A rank's share of `count` elements. */
struct core_block api_share_of(size_t count, size_t element_bytes, int rank, int size);

/* Where a buffer's blocks lie, in an uneven call. */
struct api_lists {
    const size_t *counts, *offsets;
};

/* A call as the program made it. */
struct api_arguments {
    enum core_coll coll; /* CORE_REDUCE_SCATTER, for any count */
    const void *send;
    void *recv;
    size_t count;
    DATATYPE datatype;
    OPERATION op;
    int root;
    struct api_lists sends, recvs;
};

/* A checked call. It points into itself, so it may not move. */
struct api_call {
    struct core_call core; /* its `blocks` are the group's, and filled in only as it starts */
    enum core_type type;
    size_t count;
    struct api_reduction user;
    bool averages, is_async, has_started, has_stream;
    void *stream;
    size_t result_bytes; /* of a reduction, at the start of core.recv */
    size_t shift_bytes;  /* how far from there the program expects them */
    /* Of a gather, a scatter or an all-to-all, even where `core` has none. */
    struct core_edges edges;
    struct core_edge *edge_memory; /* NULL in any other call */
};

/* No buffer has so many elements, and up to here no size overflows. */
#define API_MAX_COUNT ((size_t)1 << 43)

static inline void api_call_release(struct api_call *call)
{
    free(call->edge_memory);
}

/* If it succeeds, a call that may have edges must be released. */
int api_call_check(const pg_group *group, const struct api_arguments *arguments,
                   struct api_call *out_call);

/* The end of that, for a gather, a scatter or an all-to-all. It copies the lists. */
int api_edges_check(const pg_group *group, const struct api_arguments *arguments,
                    struct api_call *call);

/* Counts the call, and fills in its blocks. */
void api_call_begin(pg_group *group, const struct api_call *call);

/* Fails the group for good, on all ranks, with this thread's last message. Returns `status`. */
int api_group_fail(pg_group *group, enum core_coll coll, int status);

/* For the one thread that is running the group's calls. Unless `blocks`, it may return before the
 * call is done, and must then be called again. */
int api_call_step(pg_group *group, struct api_call *call, bool blocks, bool *out_done);

/* With no launcher to kill the job, a wait must itself notice that a rank is gone. */
struct api_lookout {
    struct core_watch watch;
    const pg_group *group;
};

void api_lookout_push(struct api_lookout *lookout, const pg_group *group);
void api_lookout_pop(struct api_lookout *lookout);

/* Calls in the order of issue. Whichever thread is free runs the first: the worker, or a waiter. */
struct api_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pg_request *first, *last;
    bool is_running, is_closing, has_worker;
    pthread_t worker;
};

void api_queue_init(struct api_queue *queue);

/* Finishes every request, so that the caller may run a call itself. */
void api_queue_drain(pg_group *group);

void api_queue_close(pg_group *group);

/* An asynchronous call. */
int api_issue(pg_group *group, const struct api_arguments *arguments, pg_request **out_request);

/* What the nccl and rccl backends add to opening the engines. */
int api_device_open(pg_group *group);

int api_device_check_stream(const pg_group *group, const struct api_call *call);
int api_device_refuse_per_thread(const void *stream);

/* If the result is on a GPU, moves it there, and sets `out_done`. */
int api_device_conclude(const struct api_call *call, bool *out_done);

/* Moves the result to where the program expects it, which is never onto itself: on the call's
 * stream, or else on the lane's and to the end. */
struct gpu_lane;
int api_device_conclude_on(struct gpu_lane *lane, const struct api_call *call);

/* Runs a call with edges, whose buffers may be on a GPU. */
int api_staging_run(pg_group *group, const struct core_call *call);

/* A call between this process's GPUs. The lists take the place of the arguments' buffers. */
int api_gpus_run(pg_group *group, struct api_arguments arguments, const void *const *sendbufs,
                 void *const *recvbufs, void *const *streams);
void api_gpus_close(pg_group *group);

struct api_backend {
    const char *name;
    /* Local: whether this process can use it. */
    int (*check)(void);
    /* Collective, and fails on all ranks or on none. Sets the group's names. */
    int (*open)(pg_group *group);
    /* As api_call_step. A backend that keeps `may_use_thread` set always blocks. */
    int (*step)(pg_group *group, struct api_call *call, bool blocks, bool *out_done);
    /* Never waits for a peer. Follows a failed `open` too. */
    void (*close)(pg_group *group);
    size_t max_count; /* of elements in one call; 0 for no limit */
};

/* NULL means "auto". Needs the settings. */
int api_backend_find(const char *name, const struct api_backend **out_backend);

/* RDMA, or gloo with a warning, unless PGSHIM_ENGINE says otherwise. */
int api_backend_find_for_ring(const struct api_backend **out_backend);

extern const struct api_backend api_backend_mpi;

/* MPI_COMM_WORLD of the program's MPI. */
int api_mpi_coord_open(struct core_coord **out_coord);

/* From now on this thread's waits drive the coordinator's MPI, if it has one. NULL ends that. */
void api_mpi_drive(const pg_coord *coord);

struct pg_group {
    uint64_t magic;
    pg_group *next;    /* of the open groups */
    bool is_inherited; /* this process is a forked child of the one that made it */
    int rank, size;
    pg_coord *coord;
    const struct api_backend *backend;
    const char *backend_name;
    const char *_Atomic engine_name;
    int first_gpu, gpu_count; /* 0 but on the nccl and rccl backends */
    bool may_use_thread;
    struct api_queue queue;
    /* The running thread's, from here on. */
    uint64_t calls;
    int status; /* of the first call that failed */
    char message[CORE_MESSAGE_BYTES];
    struct core_block *blocks;
    struct group_options options;
    struct group engines;
    struct api_mpi *mpi;
    struct api_gpus *gpus;
    struct api_mean *mean; /* NULL until the first OP_AVG */
};

#define API_GROUP_MAGIC 0x70675f67726f7570U

static inline int api_group_check(const pg_group *group)
{
    if (!group)
        return core_fail(CORE_ERR_STATE, "the group is NULL; call pg_init or connect first");
    if (group->magic != API_GROUP_MAGIC)
        return core_fail(CORE_ERR_STATE, "the handle is not that of an open group");
    return CORE_OK;
}

/* For calls that need the other ranks. */
static inline int api_group_check_own(const pg_group *group)
{
    int status = api_group_check(group);

    if (status == CORE_OK && group->is_inherited)
        return core_fail(CORE_ERR_STATE, "a forked child cannot use its parent's group");
    return status;
}

static inline bool api_group_is_local(const pg_group *group)
{
    return group->coord->core == &coord_local;
}

static inline int api_count_check(const pg_group *group, size_t count)
{
    size_t max_count = group->backend->max_count ? group->backend->max_count : API_MAX_COUNT;

    if (count > max_count)
        return core_fail(CORE_ERR_ARGUMENT, "a count of %zu is over the %s backend's limit of %zu",
                         count, group->backend_name, max_count);
    return CORE_OK;
}

static inline int api_require(const void *pointer, const char *name)
{
    return pointer ? CORE_OK : core_fail(CORE_ERR_ARGUMENT, "%s is NULL", name);
}
