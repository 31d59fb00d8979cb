/*
 * usage: misfits BACKEND ENGINE [late]
 * One rank of a job whose gathers, scatters and all-to-alls are wrong: in one rank's own arguments,
 * and then between ranks 0 and 1. With `late`, rank 1 makes no call, and rank 0 must time out.
 */
#include "tests/pg/check.h"

enum { MAX_RANKS = 8, ROOM = 4 };

static pg_group *group;
static int rank, size;
static int32_t in[MAX_RANKS * ROOM], out[MAX_RANKS * ROOM];
static const size_t twos[MAX_RANKS] = {2, 2, 2, 2, 2, 2, 2, 2};
static const size_t spaced[MAX_RANKS] = {0, 4, 8, 12, 16, 20, 24, 28};

static void begin(char **argv)
{
    const char *engine;

    or_report(pg_init(argv[1], NULL, PG_AUTO, PG_AUTO));
    group = pg_default_group();
    OK(pg_group_rank(group, &rank));
    OK(pg_group_size(group, &size));
    OK(pg_group_engine(group, &engine));
    REQUIRE(size > 1 && size <= MAX_RANKS && strcmp(engine, argv[2]) == 0);
}

#define BAD(call, words) REFUSED(pg_group_##call, PG_ERR_ARGUMENT, words)

/* None of these begins, so one rank may make them alone. */
static void bad_arguments(void)
{
    static const size_t crossing[MAX_RANKS] = {1, 0, 8, 12, 16, 20, 24, 28};
    static const size_t longer[MAX_RANKS] = {2, 3, 2, 2, 2, 2, 2, 2};
    static const size_t huge[MAX_RANKS] = {2, SIZE_MAX};
    pg_request *request;

    BAD(gather(group, in, out, 2, DT_INT32, size), "root");
    BAD(scatter(group, in, out, 2, (DATATYPE)99, 0), "99");
    BAD(gather(group, NULL, out, 2, DT_INT32, 0), "sendbuf is NULL");
    BAD(scatter(group, in, NULL, 2, DT_INT32, 1), "recvbuf is NULL");
    BAD(gatherv(group, in, 2, out, NULL, NULL, DT_INT32, 0), "counts for recvbuf");
    BAD(gatherv(group, in, 2, out, huge, NULL, DT_INT32, 0), "a count of");
    BAD(gatherv(group, in, 2, out, twos, huge, DT_INT32, 0), "an offset of");
    BAD(gatherv(group, in, 1, out, twos, NULL, DT_INT32, 0), "sends itself 1 elements");
    BAD(gatherv(group, in, 2, out, twos, crossing, DT_INT32, 0), "ranks 1 and 0 overlap");
    BAD(gather(group, out + 2, out, 2, DT_INT32, 0), "sendbuf and recvbuf overlap");
    BAD(scatter(group, in, in + 1, 2, DT_INT32, 0), "sendbuf and recvbuf overlap");
    BAD(all_to_all(group, in + 2, in, 2, DT_INT32), "sendbuf and recvbuf overlap");
    BAD(all_to_allv(group, in, twos, spaced, in, longer, spaced, DT_INT32), "the same counts");
    BAD(scatterv_async(group, in, NULL, NULL, out, 2, DT_INT32, 0, &request), "counts for sendbuf");
    REQUIRE(!request);
}

/* Blocks may overlap each other, or lie between the rooms; and an empty side needs no buffer. */
static void odd_but_right(void)
{
    static const size_t zeros[MAX_RANKS], between[MAX_RANKS] = {2, 6, 10, 14, 18, 22, 26, 30};
    int32_t both[MAX_RANKS * ROOM] = {rank, 7};

    OK(pg_group_all_to_allv(group, both, twos, zeros, both, twos, between, DT_INT32));
    for (int peer = 0; peer < size; peer++)
        REQUIRE(both[between[peer]] == peer && both[between[peer] + 1] == 7);
    OK(pg_group_all_to_allv(group, NULL, zeros, NULL, NULL, zeros, NULL, DT_INT32));
    OK(pg_group_all_to_all(group, NULL, NULL, 0, DT_INT32));
    OK(pg_group_gather(group, NULL, NULL, 0, DT_INT32, 1));
}

enum call { GATHER, GATHERV, SCATTER, SCATTERV, ALL_TO_ALL, ALL_TO_ALLV, CALL_COUNT };

/* Rank 1 sends rank 0 `count` elements, where that has room for 2. */
static int misfit(enum call call, size_t count)
{
    size_t own = rank == 1 ? count : 2, counts[MAX_RANKS] = {own, 2, 2, 2, 2, 2, 2, 2};
    pg_request *request;

    switch (call) {
    case GATHER:
        return pg_group_gather(group, in, out, own, DT_INT32, 0);
    case GATHERV:
        return pg_group_gatherv(group, in, own, out, twos, spaced, DT_INT32, 0);
    case SCATTER:
        return pg_group_scatter(group, in, out, rank == 0 ? 2 : count, DT_INT32, 1);
    case SCATTERV:
        return pg_group_scatterv(group, in, counts, NULL, out, 2, DT_INT32, 1);
    case ALL_TO_ALL:
        return pg_group_all_to_all(group, in, out, own, DT_INT32);
    default:
        OK(pg_group_all_to_allv_async(group, in, counts, NULL, out, twos, spaced, DT_INT32,
                                      &request));
        return pg_request_wait(&request);
    }
}

static void try_misfit(enum call call, size_t count)
{
    char words[80];
    int status = misfit(call, count);

    if (rank != 0)
        return;
    printf("saw: %s\n", pg_last_error());
    snprintf(words, sizeof words, "and sends a block of %zu bytes, but rank 0 calls",
             count * sizeof *in);
    /* In an even all-to-all, another rank may be the first to find out. */
    if (call == ALL_TO_ALL)
        REQUIRE((status == PG_ERR_ARGUMENT || status == PG_ERR_PEER) &&
                strstr(pg_last_error(), "ranks disagree"));
    else
        REFUSED(status, PG_ERR_ARGUMENT, words);
    REFUSED(pg_group_barrier(group), status, "an earlier");
}

static void time_out(void)
{
    if (rank == 0) {
        REFUSED(misfit(GATHERV, 2), PG_ERR_TIMEOUT, "gatherv on rank 0");
        raise_flag("timed_out");
    }
    await_flag("timed_out");
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    begin_program();
    begin(argv);
    if (argc > 3) {
        time_out();
    } else {
        if (rank == 0)
            bad_arguments();
        odd_but_right();
    }
    OK(pg_destroy());
    for (enum call call = 0; argc == 3 && call < CALL_COUNT; call++) {
        static const size_t counts[] = {0, 1, 3};

        for (size_t i = 0; i < LENGTH(counts); i++) {
            begin(argv);
            try_misfit(call, counts[i]);
            OK(pg_destroy());
        }
    }
    return end_program();
}
