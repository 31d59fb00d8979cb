/*
 * Non-blocking and persistent collectives: who may wait for whom. Most cases hang if they fail.
 * Those whose names start with "threads" need a job of their own.
 */
#include "tests/mpi/job.h"

#include <pthread.h>

/* Each rank starts only once the one before it has. Each call is its communicator's first. */
static void start_never_waits(void)
{
    for (int turn = 0; turn < 4; turn++) {
        int step = turn % 2 ? -1 : 1, first = turn % 2 ? last() : 0;

        for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
            MPI_Comm ring = new_ring();
            struct job job = job_new(plan_of(ring, coll, turn < 2 ? 8 : 300000, coll),
                                     (enum form)((turn / 2 + turn + (int)coll) % FORM_COUNT));

            if (world_rank != first)
                receive_token(world_rank - step);
            job_start(&job);
            if (world_rank != last() - first)
                send_token(world_rank + step);
            job_finish(&job);
            MPI_Comm_free(&ring);
        }
    }
}

/* Odd ranks go through the communicators backwards, and even ones wait backwards. */
static void communicators_in_any_order(void)
{
    enum { COUNT = 4 };
    MPI_Comm rings[COUNT];
    struct job jobs[COUNT];

    for (int i = 0; i < COUNT; i++)
        rings[i] = new_ring();
    for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
        for (int i = 0; i < COUNT; i++)
            jobs[i] = job_new(plan_of(rings[i], coll, i < 2 ? 8 : 70000, (uint64_t)i),
                              (enum form)(i % FORM_COUNT));
        for (int i = 0; i < COUNT; i++)
            job_start(&jobs[world_rank % 2 ? COUNT - 1 - i : i]);
        for (int i = 0; i < COUNT; i++)
            job_finish(&jobs[world_rank % 2 ? i : COUNT - 1 - i]);
    }
    for (int i = 0; i < COUNT; i++)
        MPI_Comm_free(&rings[i]);
}

static void shuffle(int *order, int count, uint64_t random)
{
    for (int i = 0; i < count; i++) {
        int other = draw(&random, (size_t)i + 1);

        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* On one communicator, with twins that only their _init tells apart. A blocking and a non-blocking
 * call come at another point on each rank. */
static void persistent_in_any_order(void)
{
    enum { COUNT = 2 * ALL_COLL_COUNT };
    MPI_Comm ring = new_ring();
    struct job jobs[COUNT];
    int order[COUNT];

    for (int i = 0; i < COUNT; i++)
        jobs[i] = job_new(plan_of(ring, (enum coll)(i / 2), i / 2 % 3 ? 64 : 70000, (uint64_t)i),
                          PERSISTENT);
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t random = mix(round, (uint64_t)world_rank);
        struct job between = job_new(plan_of(ring, ALLREDUCE, 64, round), NONBLOCKING);
        MPI_Request requests[COUNT];
        int point = draw(&random, COUNT);

        shuffle(order, COUNT, random);
        for (int i = 0; i < COUNT; i++) {
            call_renew(jobs[i].call);
            requests[i] = jobs[order[i]].request;
        }
        for (int i = 0; i < point; i++)
            job_start(&jobs[order[i]]);
        job_start(&between);
        check_sum(ring, (long)round);
        SUCCEEDS(MPI_Startall(COUNT - point, requests + point));
        for (int i = point; i < COUNT; i++)
            call_started(jobs[order[i]].call);

        shuffle(order, COUNT, random + 1);
        for (int i = 0; i < COUNT; i++)
            job_wait(&jobs[order[i]]);
        job_finish(&between);
    }
    for (int i = 0; i < COUNT; i++)
        job_free(&jobs[i]);
    MPI_Comm_free(&ring);
}

/* Each holds `held` inside MPI until all other ranks have called it. */
static void in_recv(int held)
{
    for (int rank = 0; rank < world_size; rank++)
        if (world_rank == held && rank != held)
            receive_token(rank);
    if (world_rank != held)
        send_token(held);
}

static void in_split(int held)
{
    MPI_Comm part;

    SUCCEEDS(MPI_Comm_split(WORLD, world_rank == held, 0, &part));
    MPI_Comm_free(&part);
}

static void in_file(int held)
{
    MPI_File file;

    SUCCEEDS(MPI_File_open(WORLD, "held", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    SUCCEEDS(MPI_File_write_at_all(file, world_rank * (MPI_Offset)sizeof held, &held, 1, MPI_INT,
                                   MPI_STATUS_IGNORE));
    SUCCEEDS(MPI_File_close(&file));
}

static void in_pmpi(int held)
{
    SUCCEEDS(PMPI_Allreduce(MPI_IN_PLACE, &held, 1, MPI_INT, MPI_MAX, WORLD));
}

static void (*const holds[])(int) = {in_recv, in_split, in_file, in_pmpi};

/* The others finish the call while one rank, which has started it, is held. */
static void wait_around(int held, size_t way, MPI_Request *request)
{
    if (world_rank == held)
        holds[way % CORE_LENGTH(holds)](held);
    SUCCEEDS(MPI_Wait(request, MPI_STATUS_IGNORE));
    if (world_rank != held)
        holds[way % CORE_LENGTH(holds)](held);
}

/* Rank 0 is the root, so each end of each call is held in turn. */
static void held_with(MPI_Comm ring, enum coll coll, size_t bytes, size_t way)
{
    for (int end = 0; end < 2; end++) {
        struct job job = job_new(plan_of(ring, coll, bytes, way),
                                 (enum form)((way + coll / 4 + (size_t)end) % FORM_COUNT));

        DOING("rank %d is held in way %zu", end * last(), way % CORE_LENGTH(holds));
        job_start(&job);
        wait_around(end * last(), way, &job.request);
        check_finished(job.call);
        job_free(&job);
    }
}

static void held_rank_stalls_nobody(void)
{
    MPI_Comm ring = new_ring();

    for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
        for (size_t way = 0; way < CORE_LENGTH(holds); way++)
            held_with(ring, coll, 8, way);
        held_with(ring, coll, 2 * CORE_MIB, coll);
    }
    MPI_Comm_free(&ring);
}

/* Past any limit. In the uneven calls, only the first and the last rank can see that. For each end
 * there is one Ibcast, Iallreduce, Igatherv and Ialltoallv. */
static void held_over_the_limit(void)
{
    enum { COUNT = (32 << 20) / sizeof(int) + 1024 };
    int *data = allocate(COUNT * sizeof *data), zeros[MAX_RANKS] = {0};
    int sent[MAX_RANKS] = {0}, rooms[MAX_RANKS] = {0}, other;

    sent[last()] = world_rank == 0 ? COUNT : 0;
    rooms[0] = world_rank == last() ? COUNT : 0;
    for (int turn = 0; turn < 8; turn++) {
        int kind = turn / 2, factor = kind == 1 ? world_size : 1;
        void *send = world_rank == 0 ? data : &other, *recv = world_rank == 0 ? &other : data;
        MPI_Comm ring = new_ring();
        MPI_Request request;

        DOING("turn %d over the limit", turn);
        for (int i = 0; (world_rank == 0 || kind == 1) && i < COUNT; i++)
            data[i] = i + turn;
        if (kind == 0)
            SUCCEEDS(MPI_Ibcast(data, COUNT, MPI_INT, 0, ring, &request));
        else if (kind == 1)
            SUCCEEDS(MPI_Iallreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, ring, &request));
        else if (kind == 2)
            SUCCEEDS(MPI_Igatherv(world_rank == 0 ? data : &other, sent[last()], MPI_INT, data,
                                  rooms, zeros, MPI_INT, last(), ring, &request));
        else
            SUCCEEDS(MPI_Ialltoallv(send, sent, zeros, MPI_INT, recv, rooms, zeros, MPI_INT, ring,
                                    &request));
        wait_around(turn % 2 * last(), (size_t)kind + (size_t)turn % 2, &request);
        for (int i = 0; (kind < 2 || world_rank == last()) && i < COUNT; i++)
            REQUIRE_EQUAL(data[i], (long)(i + turn) * factor);

        /* Later calls may go either way, and must be right. */
        for (uint64_t i = 0; kind >= 2 && i < 20; i++) {
            struct job job = job_new(plan_of(ring, i % 2 ? SCATTERV : ALLTOALLV, 64, i),
                                     i % 3 ? NONBLOCKING : PERSISTENT);

            job_start(&job);
            job_finish(&job);
        }
        MPI_Comm_free(&ring);
    }
    free(data);
}

/* Each rank waits in another order. The last starts only once the first has started them all. */
static void hundreds_pending(void)
{
    enum { COUNT = 600 };
    static struct job jobs[COUNT];
    MPI_Comm ring = new_ring();
    int order[COUNT];

    for (int is_ahead = 0; is_ahead < 2; is_ahead++) {
        for (uint64_t i = 0; i < COUNT; i++)
            jobs[i] =
                job_new((i % 7 ? plan_of : user_plan)(ring, (enum coll)(i % ALL_COLL_COUNT),
                                                      (size_t)8 << i % 13 / (i % 5 ? 2 : 1), i),
                        i % 3 ? NONBLOCKING : PERSISTENT);
        if (is_ahead && world_rank == last())
            receive_token(0);
        for (int i = 0; i < COUNT; i++) {
            job_start(&jobs[i]);
            if (!is_ahead && i % 9 == 0)
                check_plain(ring, (enum coll)(i / 9 % ALL_COLL_COUNT), 1 + i, (uint64_t)i);
        }
        if (is_ahead && world_rank == 0)
            send_token(last());
        check_every_collective(ring, 5000, 1);
        shuffle(order, COUNT, (uint64_t)world_rank);
        for (int i = 0; i < COUNT; i++)
            job_finish(&jobs[order[i]]);
    }
    MPI_Comm_free(&ring);
}

/* The last rank reads from the others, and comes only once they have finished all their calls. */
static void senders_run_ahead(void)
{
    static const enum coll colls[] = {BCAST, REDUCE, GATHER, GATHERV, SCATTER, SCATTERV};

    for (size_t i = 0; i < 4 * CORE_LENGTH(colls); i++) {
        struct plan plan = plan_of(WORLD, colls[i / 4], i % 2 ? 4096 : 8, i);
        bool from_root = plan.coll == BCAST || is_scatter(plan.coll);
        int sender = from_root ? 0 : last();
        struct job job = job_new(plan, (enum form)(i / 2 % FORM_COUNT));

        if (world_rank == last() - sender)
            receive_token(sender);
        for (int call = 0; call < 256; call++) {
            call_renew(job.call);
            job_start(&job);
            job_wait(&job);
        }
        if (world_rank == sender)
            send_token(last() - sender);
        job_free(&job);
        MPI_Barrier(WORLD);
    }
}

static bool sends_to(int round, int from, int to)
{
    return mix((uint64_t)round, (uint64_t)from * MAX_RANKS + (uint64_t)to) % 3 != 0;
}

/* Hoefler's sparse exchange: a rank that sees the Ibarrier end has got all that was sent to it. */
static void nbx(void)
{
    for (int round = 0; round < 100; round++) {
        MPI_Request sends[MAX_RANKS], barrier = MPI_REQUEST_NULL;
        int count = 0, got[MAX_RANKS] = {0}, tag = MESSAGE_TAG + round % 2, flag, value;
        MPI_Status status;

        for (int to = 0; to < world_size; to++)
            if (sends_to(round, world_rank, to))
                MPI_Issend(&round, 1, MPI_INT, to, tag, WORLD, &sends[count++]);
        for (int is_done = 0; !is_done;) {
            MPI_Iprobe(MPI_ANY_SOURCE, tag, WORLD, &flag, &status);
            if (flag) {
                MPI_Recv(&value, 1, MPI_INT, status.MPI_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
                REQUIRE_EQUAL(value, round);
                got[status.MPI_SOURCE]++;
            }
            if (barrier != MPI_REQUEST_NULL) {
                SUCCEEDS(MPI_Test(&barrier, &is_done, MPI_STATUS_IGNORE));
            } else if (end_some(TESTALL, false, count, sends, (int[MAX_RANKS]){0}, NULL) == count) {
                SUCCEEDS(MPI_Ibarrier(WORLD, &barrier));
                tally(form_names[NONBLOCKING][BARRIER], WORLD, 0);
            }
        }
        for (int from = 0; from < world_size; from++)
            REQUIRE_EQUAL(got[from], sends_to(round, from, world_rank));
    }
}

/* A Wait keeps the rest of MPI moving: rank 1 starts only once its large message has arrived. */
static void waiting_drives_mpi(void)
{
    enum { COUNT = 100000 };
    int *data = allocate(COUNT * sizeof *data);

    for (enum ending ending = 0; ending < ENDING_COUNT; ending++) {
        struct job job = job_new(plan_of(WORLD, ALLREDUCE, 8, ending), ending % FORM_COUNT);
        MPI_Request receive = MPI_REQUEST_NULL;

        if (world_rank == 0) {
            MPI_Irecv(data, COUNT, MPI_INT, 1, MESSAGE_TAG, WORLD, &receive);
            send_token(1);
        } else if (world_rank == 1) {
            receive_token(0);
            MPI_Ssend(data, COUNT, MPI_INT, 0, MESSAGE_TAG, WORLD);
        }
        job_start(&job);
        while (end_some(ending, false, 1, &job.request, (int[1]){0}, NULL) == 0)
            continue;
        check_finished(job.call);
        job_free(&job);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
    free(data);
}

/* Needs more than 2 ranks. One Allreduce in each form. */
static void large_user_op(void)
{
    for (enum form form = 0; form < FORM_COUNT; form++) {
        struct job job = job_new(user_plan(WORLD, ALLREDUCE, 200000, form), form);

        job_start(&job);
        wait_around(0, 0, &job.request);
        check_finished(job.call);
        job_free(&job);
    }
}

static void *wait_for_all(void *jobs)
{
    for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++)
        job_wait((struct job *)jobs + coll);
    return NULL;
}

/* Meanwhile the first thread makes blocking calls, and starts others, on the same communicator. */
static void threads_hand_over(void)
{
    MPI_Comm ring = new_ring();

    for (uint64_t round = 0; round < 8; round++) {
        struct job jobs[ALL_COLL_COUNT];
        pthread_t waiter;

        for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
            jobs[coll] = job_new(plan_of(ring, coll, round % 4 < 2 ? 8 : 70000, round),
                                 (enum form)((round + coll) % FORM_COUNT));
            job_start(&jobs[coll]);
        }
        REQUIRE(pthread_create(&waiter, NULL, wait_for_all, jobs) == 0);
        check_sum(ring, (long)round);

        struct job own = job_new(plan_of(ring, ALLTOALL, 8, round), NONBLOCKING);
        job_start(&own);
        job_finish(&own);
        pthread_join(waiter, NULL);
        for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++)
            job_free(&jobs[coll]);
    }
    MPI_Comm_free(&ring);
}

static void *use_own_ring(void *ring)
{
    uint64_t seed = (uint64_t)size_of(*(MPI_Comm *)ring);

    for (int round = 0; round < 2; round++) {
        struct job jobs[ALL_COLL_COUNT];

        for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
            jobs[coll] = job_new(plan_of(*(MPI_Comm *)ring, coll, round ? 24000 : 8, seed++),
                                 (enum form)((round + coll) % FORM_COUNT));
            job_start(&jobs[coll]);
        }
        for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
            while (end_some(coll % ENDING_COUNT, false, 1, &jobs[coll].request, (int[1]){0},
                            NULL) == 0)
                sched_yield();
            check_finished(jobs[coll].call);
            job_free(&jobs[coll]);
        }
    }
    return NULL;
}

/* Each thread's communicator is new, and odd ranks begin with the last. */
static void threads_with_own_communicators(void)
{
    enum { COUNT = 3 };
    pthread_t threads[COUNT];
    MPI_Comm rings[COUNT];

    for (int i = 0; i < COUNT; i++)
        rings[i] = new_ring();
    for (int i = 0; i < COUNT; i++)
        REQUIRE(pthread_create(&threads[i], NULL, use_own_ring,
                               &rings[world_rank % 2 ? COUNT - 1 - i : i]) == 0);
    for (int i = 0; i < COUNT; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < COUNT; i++)
        MPI_Comm_free(&rings[i]);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(start_never_waits),
        CASE(communicators_in_any_order),
        CASE(persistent_in_any_order),
        CASE(held_rank_stalls_nobody),
        CASE(held_over_the_limit),
        CASE(hundreds_pending),
        CASE(senders_run_ahead),
        CASE(nbx),
        CASE(waiting_drives_mpi),
        CASE(large_user_op),
        CASE(threads_hand_over),
        CASE(threads_with_own_communicators),
        {0},
    };
    bool has_threads = argc > 1 && strncmp(argv[1], "threads", strlen("threads")) == 0;

    return run_cases(cases, argv + 1, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
}
