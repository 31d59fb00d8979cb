/* What starts.c, requests.c and habits.c share. */
#pragma once

#include "tests/mpi/pending.h"

#define WORLD MPI_COMM_WORLD
#define SUCCEEDS(call) REQUIRE_EQUAL(call, MPI_SUCCESS)

enum { TOKEN_TAG = 1, MESSAGE_TAG, GAP = -7 };

static inline int last(void)
{
    return world_size - 1;
}

static inline int right(void)
{
    return (world_rank + 1) % world_size;
}

static inline int left(void)
{
    return (world_rank + last()) % world_size;
}

/* A copy of the world that every collective can use. */
static inline MPI_Comm new_ring(void)
{
    MPI_Comm ring;

    MPI_Cart_create(WORLD, 1, &world_size, (int[]){1}, 0, &ring);
    return ring;
}

static inline void send_token(int to)
{
    SUCCEEDS(MPI_Send(NULL, 0, MPI_INT, to, TOKEN_TAG, WORLD));
}

static inline void receive_token(int from)
{
    SUCCEEDS(MPI_Recv(NULL, 0, MPI_INT, from, TOKEN_TAG, WORLD, MPI_STATUS_IGNORE));
}

/* A call whose larger buffer has at most that many bytes, unless a block would have none. */
static inline struct plan plan_of(MPI_Comm comm, enum coll coll, size_t bytes, uint64_t seed)
{
    size_t blocks = coll >= NEIGHBOR_ALLGATHER ? 2 : has_blocks(coll) ? (size_t)size_of(comm) : 1;
    int count = (int)core_max(bytes / sizeof(uint64_t) / blocks, 1);

    return (struct plan){comm, coll, type_of(MPI_UINT64_T), SUM, count, 0, seed, .tame = true};
}

static inline struct plan user_plan(MPI_Comm comm, enum coll coll, size_t bytes, uint64_t seed)
{
    struct plan plan = plan_of(comm, coll, bytes, seed);

    plan.user = reduces(coll);
    return plan;
}

/* A call in either form. Only job_new() may wait for a peer, as an _init may. */
struct job {
    struct call *call;
    enum form form;
    MPI_Request request;
};

static inline struct job job_for(struct call *call, enum form form)
{
    return (struct job){call, form,
                        form == PERSISTENT ? call_request(call, form, false) : MPI_REQUEST_NULL};
}

static inline struct job job_new(struct plan plan, enum form form)
{
    return job_for(call_new(&plan), form);
}

static inline void job_start(struct job *job)
{
    if (job->form == PERSISTENT)
        call_start(job->call, &job->request);
    else
        job->request = call_request(job->call, job->form, false);
}

static inline uint64_t job_wait(struct job *job)
{
    SUCCEEDS(MPI_Wait(&job->request, MPI_STATUS_IGNORE));
    return check_finished(job->call);
}

static inline void job_free(struct job *job)
{
    REQUIRE_EQUAL(job->request == MPI_REQUEST_NULL, job->form == NONBLOCKING);
    if (job->form == PERSISTENT)
        SUCCEEDS(MPI_Request_free(&job->request));
    REQUIRE(job->request == MPI_REQUEST_NULL);
    call_free(job->call);
}

static inline void job_finish(struct job *job)
{
    job_wait(job);
    job_free(job);
}
