/* Programs that run long enough for a verdict. Rank 0 prints where each kind of call ends up. */
#include "tests/mpi/calls.h"

#include <dlfcn.h>

#define WORLD MPI_COMM_WORLD
enum { RACE_CALLS = 56, LARGE_INTS = 10000 };

static void print_route(const char *kind, const char *name)
{
    const char *engine = NULL;

    MPI_Pcontrol(CORE_PCONTROL_ROUTE, &(MPI_Comm){WORLD}, &engine);
    if (world_rank == 0)
        printf("%s %s: %s\n", kind, name, engine);
}

static void race(const char *kind, enum coll coll, int count, int calls)
{
    for (int call = 0; call < calls; call++)
        check_plain(WORLD, coll, count, (uint64_t)call);
    MPI_Allreduce(MPI_IN_PLACE, &(double){0}, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    check_plain(WORLD, coll, count, 1);
    print_route(kind, coll_names[coll]);
}

static void small_then_large(void)
{
    static const enum coll colls[] = {ALLREDUCE, BCAST, ALLGATHER, ALLTOALL, GATHER};

    for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
        race("small", colls[i], 2, RACE_CALLS);
        race("large", colls[i], 2 * LARGE_INTS, RACE_CALLS);
        race("small again", colls[i], 2, 0);
    }
}

/* Rounding, and what stock MPIs get wrong. */
static void these_never_race(void)
{
    const struct plan plans[] = {{WORLD, ALLREDUCE, type_of(MPI_DOUBLE), SUM, 2},
                                 {WORLD, ALLREDUCE, type_of(MPI_UNSIGNED_LONG), MIN, 2},
                                 {WORLD, ALLREDUCE, type_of(MPI_INT8_T), SUM, 2},
                                 {WORLD, ALLREDUCE, type_of(MPI_OFFSET), MAX, 2}};

    for (size_t i = 0; i < CORE_LENGTH(plans); i++) {
        for (int call = 0; call < 2 * RACE_CALLS; call++) {
            const char *engine = NULL;

            check_call(&plans[i]);
            MPI_Pcontrol(CORE_PCONTROL_ROUTE, &(MPI_Comm){WORLD}, &engine);
            REQUIRE(strcmp(engine, "mpi") != 0);
        }
    }
}

/* One rank's room lies in a class of sizes that stock MPI has, and the others' do not. */
static void rooms_on_both_sides(void)
{
    static int all[MAX_RANKS * 2 * LARGE_INTS];
    int room = world_rank == 1 ? 2 * LARGE_INTS : 1;

    MPI_Allgather(&world_rank, 1, MPI_INT, all, room, MPI_INT, WORLD);
    for (int rank = 0; rank < world_size; rank++)
        REQUIRE_EQUAL(all[(size_t)rank * (size_t)room], rank);
    all[0] = world_rank;
    MPI_Bcast(all, room, MPI_INT, 0, WORLD);
    REQUIRE_EQUAL(all[0], 0);
    race("after that", ALLGATHER, 2 * LARGE_INTS, 0);
}

/* Sums that round, in every shape. */
static void digest_of_sums(void)
{
    uint64_t digest = 0;

    for (int count = 1; count < 100000; count *= 8)
        digest = mix(digest, check_call(&(struct plan){WORLD, ALLREDUCE, type_of(MPI_DOUBLE), SUM,
                                                       count, .seed = 1, .rough = true}));
    print_route("rough", "allreduce");
    check_plain(WORLD, BCAST, 2, 0);
    print_route("small", "bcast");
    if (world_rank == 0)
        printf("digest %016llx\n", (unsigned long long)digest);
}

/* Under tests/rdma/flaky.c. The first call of each kind may also register scratch memory. */
static void registers_once(void)
{
    static const enum coll colls[] = {ALLREDUCE, BCAST, REDUCE, ALLGATHER, REDUCE_SCATTER_BLOCK};
    const int *registrations = dlsym(RTLD_DEFAULT, "flaky_registrations");

    REQUIRE(registrations);
    for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
        int count = i < 3 ? 120000 : 40000;

        check_plain(WORLD, colls[i], count, 0);

        int before = *registrations;

        check_plain(WORLD, colls[i], count, 0);
        DOING("%s", coll_names[colls[i]]);
        if (world_rank == 0)
            REQUIRE_EQUAL(*registrations - before, 1);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(small_then_large),    CASE(these_never_race),
                                             CASE(rooms_on_both_sides), CASE(digest_of_sums),
                                             CASE(registers_once),      {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
