/*
 * pgshim knows when messages are under way. If none is, a collective asks nothing of stock MPI, and
 * a long wait sleeps. Link with spy.c.
 */
#include "tests/mpi/calls.h"
#include "tests/mpi/persistent.h"
#include "tests/mpi/spy.h"

#include <dlfcn.h>
#include <pthread.h>

#define WORLD MPI_COMM_WORLD

/* More messages than a few polls would do for, and more requests than fit on pgshim's stack. */
enum { MESSAGES = 300, REQUESTS = 2 * MESSAGES };

static int in[MESSAGES], out;
static MPI_Request requests[REQUESTS];
static MPI_Status statuses[REQUESTS];

#if MPI_VERSION >= 4
/* Compiles only if pgshim passes on as many arguments as each function has. */
#include "shim/names/name.h"
#define PLAIN(c_name, name, NAME, n, kind) _Static_assert(sizeof c_name(SHIM_WORDS_##n()), "");
#define LARGE(c_name, name, NAME, n, kind) PLAIN(c_name, , , n, ) PLAIN(c_name##_c, , , n, )
static inline void count_arguments(void)
{
    enum { a, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0, i = 0, j = 0, k = 0, l = 0, m = 0 };
#include "shim/traffic/calls.def"
}
#endif

static int right(void)
{
    return (world_rank + 1) % world_size;
}

static int left(void)
{
    return (world_rank + world_size - 1) % world_size;
}

static int stock_calls_in(MPI_Comm comm, enum coll coll)
{
    int before = spy_stock_calls();

    check_plain(comm, coll, 1, 0);
    return spy_stock_calls() - before;
}

static void post_receives(MPI_Comm comm, MPI_Request *out_requests, int count)
{
    for (int i = 0; i < count; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, left(), 0, comm, &out_requests[i]);
}

static void start_sends(MPI_Comm comm, MPI_Request *out_requests, int count)
{
    for (int i = 0; i < count; i++)
        MPI_Isend(&out, 1, MPI_INT, right(), 0, comm, &out_requests[i]);
}

enum ending { WAITALL, WAIT, WAITANY, WAITSOME, TEST, TESTALL, TESTANY, TESTSOME, ENDING_COUNT };

/* Says how many requests have completed, after `done` others. */
static int complete_some(enum ending ending, int done)
{
    int count = 1, indices[REQUESTS];

    switch (ending) {
    case WAITALL:
        MPI_Waitall(REQUESTS, requests, statuses);
        return REQUESTS;
    case WAIT:
        MPI_Wait(&requests[done], statuses);
        break;
    case WAITANY:
        MPI_Waitany(REQUESTS, requests, indices, statuses);
        break;
    case WAITSOME:
        MPI_Waitsome(REQUESTS, requests, &count, indices, statuses);
        break;
    case TEST:
        MPI_Test(&requests[done], &count, statuses);
        break;
    case TESTALL:
        MPI_Testall(REQUESTS, requests, &count, statuses);
        return count ? REQUESTS : 0;
    case TESTANY:
        MPI_Testany(REQUESTS, requests, indices, &count, statuses);
        break;
    default:
        MPI_Testsome(REQUESTS, requests, &count, indices, statuses);
    }
    return count;
}

static void complete_all(enum ending ending)
{
    DOING("ending %d", ending);
    for (int done = 0; done < REQUESTS;)
        done += complete_some(ending, done);
    /* These find nothing to complete. */
    complete_some(WAITALL, 0);
    complete_some(ending, 0);
    REQUIRE_EQUAL(stock_calls_in(WORLD, ALLREDUCE), 0);
}

/* How pgshim remembers the handles depends on their number. */
static void end_arrays_of_each_length(void)
{
    for (int count = 1; count <= 40; count++) {
        DOING("%d requests", count);
        post_receives(WORLD, requests, count);
        start_sends(WORLD, requests + count, count);
        for (int done = 0, index; done < count; done++)
            MPI_Waitany(count, requests, &index, statuses);
        MPI_Waitall(count, requests + count, statuses);
        REQUIRE_EQUAL(stock_calls_in(WORLD, ALLREDUCE), 0);
    }
}

static void every_ending(void)
{
    MPI_Barrier(WORLD); /* set-up */
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++) {
        post_receives(WORLD, requests, MESSAGES);
        start_sends(WORLD, requests + MESSAGES, MESSAGES);
        complete_all(ending);
    }
    end_arrays_of_each_length();
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv_init(&in[i], 1, MPI_INT, left(), 0, WORLD, &requests[i]);
        (i % 2 ? MPI_Send_init : MPI_Ssend_init)(&out, 1, MPI_INT, right(), 0, WORLD,
                                                 &requests[MESSAGES + i]);
    }
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++) {
        MPI_Start(requests);
        MPI_Startall(REQUESTS - 1, requests + 1);
        complete_all(ending);
    }
    for (int i = 0; i < REQUESTS; i++)
        MPI_Request_free(&requests[i]);
}

static void exchange_in_every_way(int to, int from)
{
    MPI_Message message;

    for (int i = 0; i < 5; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, from, 0, WORLD, &requests[i]);
    PMPI_Barrier(WORLD);
    MPI_Ssend(&out, 1, MPI_INT, to, 0, WORLD);
    MPI_Rsend(&out, 1, MPI_INT, to, 0, WORLD);
    MPI_Issend(&out, 1, MPI_INT, to, 0, WORLD, &requests[5]);
    MPI_Irsend(&out, 1, MPI_INT, to, 0, WORLD, &requests[6]);
    MPI_Send(&out, 1, MPI_INT, to, 0, WORLD);
    MPI_Waitall(7, requests, statuses);
    MPI_Sendrecv(&out, 1, MPI_INT, to, 0, in, 1, MPI_INT, from, 0, WORLD, statuses);
    MPI_Sendrecv_replace(in, 1, MPI_INT, to, 0, from, 0, WORLD, statuses);
    MPI_Isend(&out, 1, MPI_INT, to, 0, WORLD, requests);
    MPI_Recv(in, 1, MPI_INT, from, 0, WORLD, statuses);
    MPI_Wait(requests, statuses);
#if MPI_VERSION >= 4
    MPI_Isend_c(&out, 1, MPI_INT, to, 0, WORLD, requests);
    MPI_Recv(in, 1, MPI_INT, from, 0, WORLD, statuses);
    MPI_Wait(requests, statuses);
#endif
    if (to == MPI_PROC_NULL || from == MPI_PROC_NULL)
        return;
    start_sends(WORLD, requests, 2);
    MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &message, statuses);
    MPI_Mrecv(in, 1, MPI_INT, &message, statuses);
    MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &message, statuses);
    MPI_Imrecv(in, 1, MPI_INT, &message, &requests[2]);
    MPI_Waitall(3, requests, statuses);
#if MPI_VERSION >= 4
    MPI_Isendrecv(&out, 1, MPI_INT, to, 0, in, 1, MPI_INT, from, 0, WORLD, requests);
    MPI_Wait(requests, statuses);
#endif
}

static void every_send(void)
{
    int above = world_rank + 1 < world_size ? world_rank + 1 : MPI_PROC_NULL;
    int below = world_rank > 0 ? world_rank - 1 : MPI_PROC_NULL;

#if MPI_VERSION < 4
    /* Programs probe for it, and pgshim only passes it on. */
    extern int MPI_Send_c(void) __attribute__((weak));
    REQUIRE(!MPI_Send_c);
    REQUIRE(!dlsym(RTLD_DEFAULT, "MPI_Send_c"));
#endif
    for (enum coll coll = 0; coll < COLL_COUNT; coll++) {
        exchange_in_every_way(right(), left());
        exchange_in_every_way(MPI_PROC_NULL, MPI_PROC_NULL);
        MPI_Send(&out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        MPI_Mrecv(in, 1, MPI_INT, &(MPI_Message){MPI_MESSAGE_NO_PROC}, statuses);
        MPI_Imrecv(in, 1, MPI_INT, &(MPI_Message){MPI_MESSAGE_NO_PROC}, requests);
        MPI_Wait(requests, statuses);
        MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, requests);
        MPI_Cancel(requests);
        MPI_Iallreduce(&out, in + 1, 1, MPI_INT, MPI_SUM, WORLD, requests + 1);
        MPI_Waitall(2, requests, statuses);
        REQUIRE_EQUAL(stock_calls_in(WORLD, coll), 0);
    }
    if (world_size > 2)
        return;
    exchange_in_every_way(above, below);
    exchange_in_every_way(below, above);
    REQUIRE_EQUAL(stock_calls_in(WORLD, BARRIER), 0);
}

/* Once ended they leave nothing under way, whether we took them or, being empty, MPI did. */
static void collectives_with_requests(void)
{
    for (int count = 0; count < 2; count++) {
        MPI_Iallreduce(&out, in, count, MPI_INT, MPI_SUM, WORLD, requests);
        MPI_Wait(requests, statuses);
        REQUIRE_EQUAL(stock_calls_in(WORLD, BARRIER), 0);

        MPI_Allreduce_init(&out, in, count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
        MPI_Start(requests);
        MPI_Wait(requests, statuses);
        MPI_Request_free(requests);
        REQUIRE_EQUAL(stock_calls_in(WORLD, BARRIER), 0);
    }
    spy_await_sleeps();
}

static void exchange(MPI_Comm comm, MPI_Request *some_requests, int count)
{
    MPI_Status some_statuses[2 * count];

    post_receives(comm, some_requests, count);
    start_sends(comm, some_requests + count, count);
    MPI_Waitall(2 * count, some_requests, some_statuses);
}

static void beside_a_standing_receive(void)
{
    MPI_Request standing;

    MPI_Irecv(in, 1, MPI_INT, left(), 1, WORLD, &standing);
    exchange(WORLD, requests, 26);
    REQUIRE_EQUAL(stock_calls_in(WORLD, ALLREDUCE), 0);
    MPI_Send(&out, 1, MPI_INT, right(), 1, WORLD);
    MPI_Wait(&standing, statuses);
}

static void send_one_way(int count)
{
    for (int i = 0; i < count && world_rank == 1; i++)
        MPI_Send(&out, 1, MPI_INT, 0, 0, WORLD);
}

static void receive_one_way(int count)
{
    for (int i = 0; i < count && world_rank == 0; i++)
        MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, statuses);
}

/* The first step shows that such steps leave nothing under way. One that differs is seen. */
static void unequal_steps(void)
{
    for (int step = 0; step < 4; step++) {
        send_one_way(10);
        receive_one_way(10);
        REQUIRE_EQUAL(stock_calls_in(WORLD, ALLREDUCE), step == 0);
    }
    for (int step = 0; step < 3; step++) {
        send_one_way(10);
        REQUIRE_EQUAL(stock_calls_in(WORLD, ALLREDUCE), 1);
        receive_one_way(10);
    }
    REQUIRE_EQUAL(stock_calls_in(WORLD, ALLREDUCE), 1);
    exchange(WORLD, requests, 10);
    REQUIRE_EQUAL(stock_calls_in(WORLD, ALLREDUCE), 0);
}

static int stock_calls_beside_tiny_sends(int steps)
{
    int stock_calls = 0;

    for (int step = 0; step < steps; step++) {
        post_receives(WORLD, requests, 6);
        start_sends(WORLD, requests + 6, 6);
        stock_calls += stock_calls_in(WORLD, ALLREDUCE);
        MPI_Waitall(12, requests, statuses);
    }
    return stock_calls;
}

/* Open MPI says that it has queued such sends, and takes them all in one poll. The calls that
 * remain are the first step's, and one that looks for a usual balance. */
static void tiny_sends_need_only_polls(void)
{
    REQUIRE(stock_calls_beside_tiny_sends(10) <= 2);
}

static void tiny_sends_need_stock_calls(void)
{
    REQUIRE_EQUAL(stock_calls_beside_tiny_sends(10), 10);
}

static void alone_does_nothing(void)
{
    send_one_way(10);
    for (enum coll coll = 0; coll < COLL_COUNT; coll++)
        REQUIRE_EQUAL(stock_calls_in(MPI_COMM_SELF, coll), 0);
    receive_one_way(10);
    MPI_Barrier(WORLD);
}

/* On MPICH, each probe would walk them all. */
static void unexpected_messages_are_not_probed(void)
{
    int before = spy_probes();

    send_one_way(2000);
    MPI_Barrier(WORLD);
    if (world_rank == 1)
        usleep(200 * 1000);
    MPI_Barrier(WORLD);
    REQUIRE_EQUAL(spy_probes(), before);
    receive_one_way(2000);
}

static void *exchange_often(void *comm)
{
    MPI_Request own[16];
    MPI_Status own_statuses[16];
    int values[16] = {0};

    for (int step = 0; step < 20; step++) {
        for (int i = 0; i < 8; i++) {
            MPI_Irecv(&values[i], 1, MPI_INT, world_rank, 0, *(MPI_Comm *)comm, &own[i]);
            MPI_Isend(&out, 1, MPI_INT, world_rank, 0, *(MPI_Comm *)comm, &own[8 + i]);
        }
        for (int done = 0; !done;)
            MPI_Testall(16, own, &done, own_statuses);
        check_sum(*(MPI_Comm *)comm, step);
    }
    return NULL;
}

static void in_threads(void)
{
    MPI_Comm comms[3];
    pthread_t threads[3];

    for (int i = 0; i < 3; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        MPI_Barrier(comms[i]);
    }
    for (int i = 0; i < 3; i++)
        REQUIRE(pthread_create(&threads[i], NULL, exchange_often, &comms[i]) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    /* Threads have shifted the balance between ranks, but its sum is 0. */
    exchange(WORLD, requests, 10);
    MPI_Barrier(WORLD);
    exchange(WORLD, requests, 10);
    REQUIRE_EQUAL(stock_calls_in(WORLD, BARRIER), 0);
}

static void idle_ranks_sleep(void)
{
    spy_await_sleeps();
}

static void require_awake(void)
{
    int before = spy_sleeps();

    if (world_rank == 1)
        usleep(200 * 1000);
    MPI_Barrier(WORLD);
    REQUIRE(world_rank == 1 || spy_sleeps() == before);
}

/* A window stays on pgshim's mind, so this case comes last. */
static void needed_ranks_stay_awake(void)
{
    MPI_Win window;
    int *base;

    post_receives(WORLD, requests, 1);
    require_awake();
    MPI_Send(&out, 1, MPI_INT, right(), 0, WORLD);
    MPI_Wait(requests, statuses);
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &window);
    require_awake();
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(every_ending),
        CASE(every_send),
        CASE(collectives_with_requests),
        CASE(beside_a_standing_receive),
        CASE(unequal_steps),
        CASE(tiny_sends_need_only_polls),
        CASE(tiny_sends_need_stock_calls),
        CASE(alone_does_nothing),
        CASE(unexpected_messages_are_not_probed),
        CASE(in_threads),
        CASE(idle_ranks_sleep),
        CASE(needed_ranks_stay_awake),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1,
                     argv[1] && strcmp(argv[1], "in_threads") == 0 ? MPI_THREAD_MULTIPLE
                                                                   : MPI_THREAD_SINGLE);
}
