/*
 * Programs that let a collective finish their communication, as stock MPI's does. The sender is the
 * last rank and a Bcast's root; the receiver is rank 0 and a Reduce's root. A scan goes backwards.
 */
#include "tests/mpi/calls.h"
#include "tests/mpi/order.h"

#define WORLD MPI_COMM_WORLD

enum { MOST_MESSAGES = 300 };

static volatile int in[MOST_MESSAGES];
static int out[MOST_MESSAGES];
static MPI_Request requests[MOST_MESSAGES];
static MPI_Status statuses[MOST_MESSAGES];

static MPI_Comm backwards;

static int sender(void)
{
    return world_size - 1;
}

/* A rank that comes last does not wait, and so would not poll. */
static void meet(MPI_Comm comm, enum coll coll, int last)
{
    signal_between(last == 0 ? sender() : 0, last);
    if (world_rank == last)
        usleep(500);
    check_plain(is_scan(coll) ? backwards : comm, coll, 1,
                coll == BCAST || is_scatter(coll) ? (uint64_t)size_of(comm) - 1 : 0);
}

static void start_messages(int count, bool with_receives)
{
    static int serial;

    serial++;
    for (int i = 0; i < count; i++) {
        out[i] = serial * MOST_MESSAGES + i;
        requests[i] = MPI_REQUEST_NULL;
        if (world_rank == 0 && with_receives)
            MPI_Irecv((int *)&in[i], 1, MPI_INT, sender(), 0, WORLD, &requests[i]);
    }
    signal_between(0, sender());
    for (int i = 0; world_rank == sender() && i < count; i++)
        MPI_Isend(&out[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]);
}

static void require_landed(int count)
{
    for (int i = 0; world_rank == 0 && i < count; i++)
        REQUIRE_EQUAL(in[i], out[i]);
}

static void set_up(void)
{
    MPI_Comm_split(WORLD, 0, -world_rank, &backwards);
    check_sum(backwards, 1);
    check_sum(WORLD, 1);
}

static void read_before_wait(void)
{
    for (enum coll coll = 0; coll < COLL_COUNT; coll++) {
        for (int count = 1; count <= 64; count *= 4) {
            /* There pgshim makes stock's own call, which on some MPIs passes them. */
            if (count == 16 && (coll == BARRIER || coll == ALLREDUCE))
                continue;
            DOING("%d messages", count);
            start_messages(count, true);
            meet(WORLD, coll, 0);
            require_landed(count);
            MPI_Waitall(count, requests, statuses);
        }
    }
}

/* Only an Alltoall has a message for each pair of ranks. Every rank sends to every other. */
static void alltoall_passes_behind_all(void)
{
    enum { RANKS = 4 };
    static volatile int rooms[RANKS][MOST_MESSAGES];
    static MPI_Request pairs[RANKS][MOST_MESSAGES][2];
    int one = 1;

    for (int peer = 0; peer < RANKS; peer++)
        for (int i = 0; i < MOST_MESSAGES; i++)
            MPI_Irecv((int *)&rooms[peer][i], 1, MPI_INT, peer, 0, WORLD, &pairs[peer][i][0]);
    for (int peer = 0; peer < RANKS; peer++)
        for (int i = 0; i < MOST_MESSAGES; i++)
            MPI_Isend(&one, 1, MPI_INT, peer, 0, WORLD, &pairs[peer][i][1]);
    check_plain(WORLD, ALLTOALL, 1, 0);
    for (int peer = 0; peer < RANKS; peer++)
        REQUIRE_EQUAL(rooms[peer][MOST_MESSAGES - 1], 1);
    for (int peer = 0; peer < RANKS; peer++)
        for (int i = 0; i < MOST_MESSAGES; i++)
            MPI_Waitall(2, pairs[peer][i], statuses);
}

/* More than MPI's queues hold. The sender makes no call until all have arrived. */
static void arrive_while_sender_computes(void)
{
    for (enum coll coll = 0; coll < COLL_COUNT; coll++) {
        for (int round = 0; round < 2; round++) {
            start_messages(MOST_MESSAGES, false);
            meet(WORLD, coll, round ? sender() : 0);
            for (int i = 0; world_rank == 0 && i < MOST_MESSAGES; i++)
                MPI_Recv((int *)&in[i], 1, MPI_INT, sender(), 0, WORLD, statuses);
            require_landed(MOST_MESSAGES);
            signal_between(0, sender());
            MPI_Waitall(MOST_MESSAGES, requests, statuses);
        }
    }
}

/* The lengths go from those that Open MPI queues at once, to those of which its queue holds only
 * four. Sixteen of either must all arrive while the sender makes no call. */
static void few_of_each_length(void)
{
    enum { COUNT = 16, MOST_INTS = 240 };
    static int message[MOST_INTS], rooms[COUNT][MOST_INTS];

    for (enum coll coll = 0; coll < COLL_COUNT; coll++) {
        for (int ints = 15; ints <= MOST_INTS; ints *= 4) {
            DOING("%d ints", ints);
            message[ints - 1]++;
            signal_between(0, sender());
            for (int i = 0; world_rank == sender() && i < COUNT; i++)
                MPI_Isend(message, ints, MPI_INT, 0, 0, WORLD, &requests[i]);
            meet(WORLD, coll, coll % 2 ? 0 : sender());
            for (int i = 0; world_rank == 0 && i < COUNT; i++) {
                MPI_Recv(rooms[i], ints, MPI_INT, sender(), 0, WORLD, statuses);
                REQUIRE_EQUAL(rooms[i][ints - 1], message[ints - 1]);
            }
            signal_between(0, sender());
            MPI_Waitall(world_rank == sender() ? COUNT : 0, requests, statuses);
        }
    }
}

/* Calls in which the receiver hears nothing of the sender do not make up for one in which it does.
 */
static void after_other_collectives(void)
{
    for (enum coll coll = 0; coll < COLL_COUNT; coll++) {
        start_messages(3, true);
        check_plain(WORLD, BCAST, 1, 0);
        if (coll < NINE_COUNT && coll != REDUCE)
            check_plain(WORLD, REDUCE, 1, (uint64_t)sender());
        check_plain(MPI_COMM_SELF, BARRIER, 1, 0);
        meet(WORLD, coll, 0);
        require_landed(3);
        MPI_Waitall(3, requests, statuses);
    }
}

/* The sender passes on as many messages as it has had from rank 1, which is not in the call. */
static void passed_on_from_outside(void)
{
    MPI_Comm pair;
    int found = 1;

    MPI_Comm_split(WORLD, world_rank == 1, 0, &pair);
    check_sum(pair, 1);
    for (int i = 0; i < 20; i++) {
        if (world_rank == sender())
            MPI_Recv(out, 1, MPI_INT, 1, 0, WORLD, statuses);
        if (world_rank > 0)
            MPI_Send(out, 1, MPI_INT, (world_rank + 1) % world_size, i == 19 && world_rank > 1,
                     WORLD);
    }
    meet(pair, BARRIER, 0);
    if (world_rank == 0)
        MPI_Iprobe(sender(), 1, WORLD, &found, statuses);
    REQUIRE(found);
    for (int i = 0; world_rank == 0 && i < 20; i++)
        MPI_Recv(out, 1, MPI_INT, sender(), MPI_ANY_TAG, WORLD, statuses);
    MPI_Comm_free(&pair);
}

/* The buffer has room for one step's messages, and MPI frees it only when it is polled. */
static void bsend_room_is_freed(void)
{
    enum { BYTES = 16384 };
    static char message[BYTES], room[2 * (BYTES + MPI_BSEND_OVERHEAD)];
    int peers[] = {(world_rank + 1) % world_size, (world_rank + world_size - 1) % world_size};
    int bytes = sizeof room;
    void *detached;

    MPI_Buffer_attach(room, bytes);
    for (int step = 0; step < 40; step++) {
        for (int side = 0; side < 2; side++)
            MPI_Bsend(message, BYTES, MPI_CHAR, peers[side], side, WORLD);
        for (int side = 0; side < 2; side++)
            MPI_Recv(message, BYTES, MPI_CHAR, peers[!side], side, WORLD, statuses);
        if (world_rank == step % world_size)
            usleep(500);
        check_sum(WORLD, step);
    }
    MPI_Buffer_detach(&detached, &bytes);
}

static MPI_Group group_of(int rank)
{
    MPI_Group all, one;

    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &rank, &one);
    MPI_Group_free(&all);
    return one;
}

static void one_sided_lands(void)
{
    MPI_Group peer = group_of(world_rank == 0 ? sender() : 0);
    MPI_Win window;

    MPI_Win_create((int *)in, sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int step = 0; step < 20; step++) {
        out[step] = -1 - step;
        if (world_rank == sender()) {
            MPI_Put(&out[step], 1, MPI_INT, 0, step, 1, MPI_INT, window);
            MPI_Win_flush_local(0, window);
        }
        MPI_Barrier(WORLD);
        MPI_Win_sync(window);
        require_landed(step + 1);
    }
    MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);
    for (int step = 0, done = 1; step < 20; step++) {
        if (world_rank == 0) {
            MPI_Win_post(peer, 0, window);
        } else if (world_rank == sender()) {
            MPI_Win_start(peer, 0, window);
            MPI_Put(&out[step], 1, MPI_INT, 0, step, 1, MPI_INT, window);
            MPI_Win_complete(window);
        }
        MPI_Barrier(WORLD);
        if (world_rank == 0)
            MPI_Win_test(window, &done);
        REQUIRE(done);
    }
    MPI_Win_free(&window);
    MPI_Group_free(&peer);
}

/* Whatever is under way, all ranks must draw the same conclusion from a collective's news. */
static void ranks_act_alike(void)
{
    static const int counts[] = {0, 1, 3, 10, 40};
    MPI_Comm comms[] = {WORLD, MPI_COMM_NULL};
    uint64_t state = 1;

    MPI_Comm_split(WORLD, world_rank % 2, -world_rank, &comms[1]);
    for (int step = 0; step < 100; step++) {
        int from = draw(&state, (size_t)world_size), to = draw(&state, (size_t)world_size);
        int count = counts[draw(&state, CORE_LENGTH(counts))],
            sends = world_rank == from ? count : 0;

        for (int i = 0; i < count; i++)
            out[i] = step * MOST_MESSAGES + i;
        for (int i = 0; i < sends; i++)
            MPI_Isend(&out[i], 1, MPI_INT, to, 0, WORLD, &requests[i]);
        for (int calls = draw(&state, 3); calls > 0; calls--) {
            MPI_Comm comm = comms[one_in(&state, 3)];
            enum coll coll = (enum coll)draw(&state, COLL_COUNT);
            int elements = one_in(&state, 8) ? 20000 : 1;

            check_plain(comm, coll, elements, state);
        }
        for (int i = 0; world_rank == to && i < count; i++) {
            MPI_Recv((int *)&in[i], 1, MPI_INT, from, 0, WORLD, statuses);
            REQUIRE_EQUAL(in[i], out[i]);
        }
        MPI_Waitall(sends, requests, statuses);
    }
    /* These would meet what a rank has sent or expects alone. */
    for (size_t i = 0; i < CORE_LENGTH(comms); i++) {
        for (int root = 0; root < size_of(comms[i]); root++) {
            int value = rank_in(comms[i]) == root ? 1000 : 0;

            PMPI_Bcast(&value, 1, MPI_INT, root, comms[i]);
            REQUIRE_EQUAL(value, 1000);
        }
    }
    MPI_Comm_free(&comms[1]);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(set_up),
        CASE(read_before_wait),
        CASE(alltoall_passes_behind_all),
        CASE(arrive_while_sender_computes),
        CASE(few_of_each_length),
        CASE(after_other_collectives),
        CASE(passed_on_from_outside),
        CASE(bsend_room_is_freed),
        CASE(one_sided_lands),
        CASE(ranks_act_alike),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
