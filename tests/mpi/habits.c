/* What programs do with requests that the standard forbids or does not promise, and MPIs allow. */
#include "tests/mpi/job.h"
#include "tests/mpi/process.h"

#include <dlfcn.h>

#if MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
#define MPI_Allreduce_init MPIX_Allreduce_init
#define MPI_Allgather_init MPIX_Allgather_init
#endif

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_ints(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)in_out)[i] += ((int *)in)[i];
}

static void input_changes_after_start(void)
{
    int value = 1, sum = 0;
    MPI_Request request;

    MPI_Iallreduce(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    value = 1000;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE_EQUAL(sum, world_size);
}

static void request_is_overwritten(void)
{
    static int first, second;
    MPI_Request request;
    MPI_Op op;

    MPI_Op_create(add_ints, 1, &op);
    MPI_Iallreduce(&(int){1}, &first, 1, MPI_INT, op, WORLD, &request);
    MPI_Iallreduce(&(int){2}, &second, 1, MPI_INT, op, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE_EQUAL(first, world_size);
    REQUIRE_EQUAL(second, 2 * world_size);
    MPI_Op_free(&op);
}

static void barrier_stands_for_wait(void)
{
    static int value;
    MPI_Request request;

    value = world_rank == 0 ? 7 : 0;
    MPI_Ibcast(&value, 1, MPI_INT, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    REQUIRE_EQUAL(value, 7);
}

static void status_stands_for_test(void)
{
    int value, sum;
    MPI_Request request;

    MPI_Allreduce_init(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (value = 0; value < 3; value++) {
        SUCCEEDS(MPI_Start(&request));
        for (int is_done = 0; !is_done;)
            MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
        REQUIRE_EQUAL(sum, value * world_size);
    }
    MPI_Request_free(&request);
}

static void root_is_thousands_ahead(void)
{
    if (world_rank == last())
        receive_token(0);
    for (int call = 0; call < 5000; call++) {
        int value = world_rank == 0 ? call : GAP;
        MPI_Request request;

        MPI_Ibcast(&value, 1, MPI_INT, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        REQUIRE_EQUAL(value, call);
    }
    if (world_rank == 0)
        send_token(last());
}

/* NBX with plain sends: after the barrier, the first "no" is taken for an answer. */
static void barrier_delivers_messages(void)
{
    static const int counts[] = {1, 4, 16, 300};

    for (size_t round = 0; round < 5 * CORE_LENGTH(counts); round++) {
        int count = counts[round % CORE_LENGTH(counts)], got = 0, has_more = 1;
        MPI_Request sends[300], barrier;

        for (int i = 0; world_rank == 0 && i < count; i++)
            MPI_Isend(&count, 1, MPI_INT, last(), MESSAGE_TAG, WORLD, &sends[i]);
        MPI_Ibarrier(WORLD, &barrier);
        MPI_Wait(&barrier, MPI_STATUS_IGNORE);
        while (world_rank == last() && has_more) {
            MPI_Iprobe(0, MESSAGE_TAG, WORLD, &has_more, MPI_STATUS_IGNORE);
            if (has_more)
                MPI_Recv(&(int){0}, 1, MPI_INT, 0, MESSAGE_TAG, WORLD, MPI_STATUS_IGNORE);
            got += has_more;
        }
        REQUIRE_EQUAL(got, world_rank == last() ? count : 0);
        for (int i = 0; world_rank == 0 && i < count; i++)
            MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
}

static void wait_is_looked_up(void)
{
    int (*wait)(MPI_Request *, MPI_Status *) = dlsym(RTLD_DEFAULT, "PMPI_Wait");

    /* There it would hang: that library has no way to poll a generalized request. */
    if (dlsym(RTLD_DEFAULT, "I_MPI_Check_image_status") &&
        !dlsym(RTLD_DEFAULT, "MPIX_Grequest_start"))
        wait = MPI_Wait;
    for (int call = 0; call < 100; call++) {
        int sum = 0;
        MPI_Request request;

        MPI_Iallreduce(&call, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
        SUCCEEDS((call % 3 ? wait : MPI_Wait)(&request, MPI_STATUS_IGNORE));
        REQUIRE_EQUAL(sum, call * world_size);
        REQUIRE(request == MPI_REQUEST_NULL);
    }
}

/* The same arrays, with other contents. */
static void lists_change_between_calls(void)
{
    int send[2 * MAX_RANKS], got[2 * MAX_RANKS], counts[MAX_RANKS], places[MAX_RANKS];

    for (int call = 0; call < 12; call++) {
        MPI_Request request;

        for (int rank = 0; rank < world_size; rank++) {
            counts[rank] = 1 + call / 2 % 2;
            places[rank] = 2 * rank + (counts[rank] == 1 && call / 4 % 2);
            send[2 * rank] = send[2 * rank + 1] = 100 * call + world_rank;
            got[2 * rank] = got[2 * rank + 1] = GAP;
        }
        MPI_Ialltoallv(send, counts, places, MPI_INT, got, counts, places, MPI_INT, WORLD,
                       &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < 2 * world_size; i++)
            REQUIRE_EQUAL(got[i], i >= places[i / 2] && i < places[i / 2] + counts[i / 2]
                                      ? 100 * call + i / 2
                                      : GAP);
    }
}

static void small_requests_stay_small(void)
{
    enum { LARGE = 1 << 20, SMALL = 1024, COUNT = 20 };
    int *large = allocate(LARGE * sizeof *large), small[SMALL];
    MPI_Request kept[COUNT], request;
    long kib = 0;
    MPI_Op op;

    MPI_Op_create(add_ints, 1, &op);
    for (int i = 0; i < COUNT; i++) {
        MPI_Iallreduce(MPI_IN_PLACE, large, LARGE, MPI_INT, op, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        kib = i == 0 ? private_kib() : kib;
        MPI_Allreduce_init(MPI_IN_PLACE, small, SMALL, MPI_INT, op, WORLD, MPI_INFO_NULL, &kept[i]);
    }
    REQUIRE(private_kib() < kib + 24L * 1024);
    for (int i = 0; i < COUNT; i++)
        MPI_Request_free(&kept[i]);
    MPI_Op_free(&op);
    free(large);
}

static int count_death(MPI_Datatype type, int key, void *count, void *extra)
{
    (void)type, (void)key, (void)extra;
    ++*(int *)count;
    return MPI_SUCCESS;
}

static void type_dies_with_its_request(void)
{
    int mine[2] = {0, world_rank}, all[2 * MAX_RANKS], deaths = 0, key;
    MPI_Datatype pair;
    MPI_Request request;

    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, count_death, &key, NULL);
    MPI_Type_set_attr(pair, key, &deaths);
    MPI_Allgather_init(mine, 1, pair, all, 1, pair, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE_EQUAL(all[2 * last() + 1], last());
    MPI_Request_free(&request);
    REQUIRE_EQUAL(deaths, 0);
    MPI_Type_free(&pair);
    REQUIRE_EQUAL(deaths, 1);
    MPI_Type_free_keyval(&key);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(input_changes_after_start),
        CASE(request_is_overwritten),
        CASE(barrier_stands_for_wait),
        CASE(status_stands_for_test),
        CASE(root_is_thousands_ahead),
        CASE(barrier_delivers_messages),
        CASE(wait_is_looked_up),
        CASE(lists_change_between_calls),
        CASE(small_requests_stay_small),
        CASE(type_dies_with_its_request),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
