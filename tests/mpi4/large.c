/* MPI 4's `_c` forms, found as a program finds them that was built for an older MPI too. */
#include "tests/mpi/harness.h"

#include <limits.h>
#include <sys/mman.h>

#define WEAK __attribute__((weak)) int
/* NOLINTBEGIN(readability-redundant-declaration) */
WEAK MPI_Allreduce_c(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);
WEAK MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm);
WEAK MPI_Reduce_c(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, int, MPI_Comm);
WEAK MPI_Reduce_scatter_block_c(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);
WEAK MPI_Reduce_scatter_c(const void *, void *, const MPI_Count[], MPI_Datatype, MPI_Op, MPI_Comm);
WEAK MPI_Allgather_c(const void *, MPI_Count, MPI_Datatype, void *, MPI_Count, MPI_Datatype,
                     MPI_Comm);
WEAK MPI_Allgatherv_c(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count[],
                      const MPI_Aint[], MPI_Datatype, MPI_Comm);
WEAK MPI_Alltoall_c(const void *, MPI_Count, MPI_Datatype, void *, MPI_Count, MPI_Datatype,
                    MPI_Comm);
/* NOLINTEND(readability-redundant-declaration) */

#define LARGE_COUNT
#include "tests/mpi/nine.h"

#define HUGE_COUNT ((MPI_Count)INT_MAX + 4100)
#define STRIDE 4099

static void small(void)
{
    the_nine(MPI_COMM_WORLD);
}

/* Pages cost nothing until they are written. */
static unsigned char *reserve(MPI_Count bytes)
{
    void *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    REQUIRE(memory != MAP_FAILED);
    madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    return memory;
}

/* Three bytes from each of two ranks. On rank 1 alone, the second lie past where an int reaches. */
static void far(void)
{
    const MPI_Count counts[] = {3, 3};
    const MPI_Aint displacements[] = {4, world_rank == 1 ? HUGE_COUNT : 0};
    unsigned char mine[3], *all = reserve(HUGE_COUNT + 3);

    REQUIRE_EQUAL(world_size, 2);
    memset(mine, world_rank + 1, 3);
    SUCCEEDS(
        MPI_Allgatherv_c(mine, 3, MPI_BYTE, all, counts, displacements, MPI_BYTE, MPI_COMM_WORLD));
    REQUIRE(memcmp(all + 3, "\0\1\1\1", 5) == 0 &&
            memcmp(all + displacements[1], "\2\2\2", 3) == 0);
    memset(all + displacements[world_rank], world_rank + 3, 3);
    SUCCEEDS(MPI_Allgatherv_c(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, displacements,
                              MPI_BYTE, MPI_COMM_WORLD));
    REQUIRE(memcmp(all + 3, "\0\3\3\3", 5) == 0 &&
            memcmp(all + displacements[1], "\4\4\4", 3) == 0);
}

static void mark(unsigned char *block, int factor)
{
    for (MPI_Count i = HUGE_COUNT - 1; i >= 0; i -= STRIDE)
        block[i] = (unsigned char)((i % 13 + 1) * factor);
}

static void require_marks(const unsigned char *block, int factor)
{
    for (MPI_Count i = HUGE_COUNT - 1; i >= 0; i -= STRIDE)
        REQUIRE_EQUAL(block[i], (i % 13 + 1) * factor);
}

/* Needs about 12 GiB for two ranks. */
static void huge(void)
{
    unsigned char *all = reserve(2 * HUGE_COUNT);

    REQUIRE_EQUAL(world_size, 2);
    mark(all, world_rank + 1);
    SUCCEEDS(MPI_Bcast_c(all, HUGE_COUNT, MPI_BYTE, 1, MPI_COMM_WORLD));
    require_marks(all, 2);
    mark(all, world_rank + 1);
    SUCCEEDS(MPI_Allreduce_c(MPI_IN_PLACE, all, HUGE_COUNT, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    require_marks(all, 3);
    mark(all + world_rank * HUGE_COUNT, world_rank + 4);
    SUCCEEDS(MPI_Allgather_c(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, HUGE_COUNT, MPI_BYTE,
                             MPI_COMM_WORLD));
    require_marks(all, 4);
    require_marks(all + HUGE_COUNT, 5);
    munmap(all, 2 * HUGE_COUNT);
}

static void huge_blocks(void)
{
    const MPI_Count counts[] = {1, HUGE_COUNT};
    const MPI_Aint displacements[] = {HUGE_COUNT, 0};
    unsigned char *all = reserve(HUGE_COUNT + 1), *mine = reserve(HUGE_COUNT);

    REQUIRE_EQUAL(world_size, 2);
    mark(mine, 2);
    mine[0] = world_rank == 0 ? 99 : mine[0];
    SUCCEEDS(MPI_Allgatherv_c(mine, counts[world_rank], MPI_BYTE, all, counts, displacements,
                              MPI_BYTE, MPI_COMM_WORLD));
    require_marks(all, 2);
    REQUIRE_EQUAL(all[HUGE_COUNT], 99);
    munmap(mine, HUGE_COUNT);

    all[0] = 5;
    mark(all + 1, world_rank + 1);
    SUCCEEDS(MPI_Reduce_scatter_c(MPI_IN_PLACE, all, counts, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    if (world_rank == 0)
        REQUIRE_EQUAL(all[0], 10);
    else
        require_marks(all, 3);
    munmap(all, HUGE_COUNT + 1);

    all = reserve(2 * HUGE_COUNT);
    mine = reserve(HUGE_COUNT);
    mark(all, world_rank + 1);
    mark(all + HUGE_COUNT, world_rank + 2);
    SUCCEEDS(
        MPI_Reduce_scatter_block_c(all, mine, HUGE_COUNT, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    require_marks(mine, 3 + 2 * world_rank);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(small), CASE(far), CASE(huge), CASE(huge_blocks), {0}};

    REQUIRE(argc > 0 && MPI_Allreduce_c);
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
