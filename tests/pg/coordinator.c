/* usage: coordinator MODE SIZE [RANK [ADDRESS]]
 * One rank of the conformance test, which is the same for all four coordinators. */
#include "tests/pg/check.h"

enum { MAX_RANKS = 64, LARGE_BYTES = 2500001 };

static pg_coord *coord;
static int rank, size;

static unsigned char pattern(int of_rank, size_t index)
{
    return (unsigned char)((index + (size_t)of_rank * 37) % 251);
}

static void try_names(void)
{
    char own[PG_HOST_NAME_BYTES] = "", all[MAX_RANKS][PG_HOST_NAME_BYTES];
    int local_rank, local_size, before = 0, here = 0;
    const char *name;

    gethostname(own, sizeof own - 1);
    OK(pg_coord_gather(coord, own, all, sizeof own, 0));
    OK(pg_coord_broadcast(coord, all, (size_t)size * sizeof own, 0));
    for (int other = 0; other < size; other++) {
        OK(pg_coord_host_name(coord, other, &name));
        REQUIRE(strcmp(name, all[other]) == 0);
        here += strcmp(name, own) == 0;
        before += strcmp(name, own) == 0 && other < rank;
    }
    OK(pg_coord_local_rank(coord, &local_rank));
    OK(pg_coord_local_size(coord, &local_size));
    REQUIRE(local_rank == before && local_size == here);
    REFUSED(pg_coord_host_name(coord, size, &name), PG_ERR_ARGUMENT, "out of range");
}

static void try_barrier(void)
{
    char flag[32];

    if (rank == size - 1)
        usleep(50000);
    snprintf(flag, sizeof flag, "arrived.%d", rank);
    raise_flag(flag);
    OK(pg_coord_barrier(coord));
    for (int other = 0; other < size; other++) {
        snprintf(flag, sizeof flag, "arrived.%d", other);
        REQUIRE(access(flag, F_OK) == 0);
    }
}

static void try_moving(size_t bytes, int root)
{
    unsigned char *mine = malloc(bytes + 1), *all = calloc(bytes * (size_t)size + 1, 1);

    REQUIRE(mine && all);
    for (size_t i = 0; i < bytes; i++)
        mine[i] = pattern(rank, i);
    OK(pg_coord_gather(coord, mine, rank == root ? all : NULL, bytes, root));
    for (size_t i = 0; rank == root && i < bytes * (size_t)size; i++)
        REQUIRE(all[i] == pattern((int)(i / bytes), i % bytes));
    OK(pg_coord_broadcast(coord, mine, bytes, root));
    for (size_t i = 0; i < bytes; i++)
        REQUIRE(mine[i] == pattern(root, i));
    free(mine);
    free(all);
}

static void try_nccl_id(void)
{
    unsigned char id[PG_NCCL_ID_BYTES + 1];

    memset(id, rank + 1, sizeof id);
    OK(pg_coord_broadcast_nccl_id(coord, id));
    REQUIRE(id[0] == 1 && id[PG_NCCL_ID_BYTES - 1] == 1 && id[PG_NCCL_ID_BYTES] == rank + 1);
}

static void try_sum(size_t count)
{
    double *values = malloc(count * sizeof *values);

    REQUIRE(values);
    for (size_t i = 0; i < count; i++)
        values[i] = 1.0 / (double)(i + (size_t)rank + 1);
    OK(pg_coord_sum(coord, values, count));
    for (size_t i = 0; i < count; i++) {
        double sum = 0;

        for (size_t other = 0; other < (size_t)size; other++)
            sum += 1.0 / (double)(i + other + 1);
        REQUIRE(values[i] == sum);
    }
    free(values);
}

/* One after another, with exchanges in between. */
static void try_groups(void)
{
    for (int round = 1; round <= 2; round++) {
        pg_group *group, *second;
        int value = rank;

        OK(pg_group_create(coord, "gloo", &group));
        REFUSED(pg_group_create(coord, "gloo", &second), PG_ERR_STATE, "already serves");
        if (round == 2 && rank == 0)
            usleep(100000);
        for (int i = 0; i < round; i++)
            OK(pg_group_all_reduce(group, &value, &value, 1, DT_INT32, OP_MAX));
        REQUIRE(value == size - 1);
        OK(pg_coord_barrier(coord));
        OK(pg_close(group));
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    int given_rank = argc > 3 ? atoi(argv[3]) : PG_AUTO;
    bool is_numbered = strcmp(argv[1], "socket") == 0 && given_rank != 0;

    begin_program();
    or_report(pg_coord_init(argv[1], argc > 4 ? argv[4] : NULL, given_rank,
                            argc > 3 && !is_numbered ? atoi(argv[2]) : PG_AUTO, &coord));
    OK(pg_coord_rank(coord, &rank));
    OK(pg_coord_size(coord, &size));
    REQUIRE(size == atoi(argv[2]) && size <= MAX_RANKS);
    REQUIRE(given_rank == PG_AUTO || is_numbered || rank == given_rank);
    printf("rank %d of %d\n", rank, size);
    try_names();
    try_barrier();
    try_moving(0, 0);
    try_moving(1, size - 1);
    try_moving(size > 8 ? 5000 : LARGE_BYTES, size / 2);
    try_nccl_id();
    try_sum(1);
    try_sum(size > 8 ? 700 : 50000);
    try_groups();
    REFUSED(pg_coord_broadcast(coord, &rank, 1, -1), PG_ERR_ARGUMENT, "out of range");
    REFUSED(pg_coord_sum(coord, NULL, 1), PG_ERR_ARGUMENT, "NULL");
    OK(pg_coord_finalize(coord));
    return end_program();
}
