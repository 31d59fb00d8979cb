/* Buffers at the edges of what is legal: tiny, read-only, beside unmapped pages, with holes, huge.
 */
#include "tests/mpi/calls.h"

#include <sys/mman.h>

static void fewer_elements_than_ranks(void)
{
    for (int count = 1; count <= world_size + 1; count++)
        for (enum coll coll = 0; coll < COLL_COUNT; coll++)
            for (uint64_t seed = 0; seed < 8; seed++)
                check_call(&(struct plan){MPI_COMM_WORLD, coll, type_of(MPI_INT8_T), SUM, count,
                                          count % world_size, .seed = seed});
}

/* Pages between two that fault. `data` touches one of those. */
struct fenced {
    char *data, *pages;
    size_t page_bytes, bytes;
};

static struct fenced fence(size_t bytes, bool at_end)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), whole = core_round_up(bytes, page);
    char *start = mmap(NULL, whole + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(start != MAP_FAILED && mprotect(start + page, whole, PROT_READ | PROT_WRITE) == 0);
    memset(start + page, FILLER, whole);
    return (struct fenced){start + page + (at_end ? whole - bytes : 0), start + page, page, whole};
}

static void make_read_only(const struct fenced *buffer)
{
    REQUIRE(mprotect(buffer->pages, buffer->bytes, PROT_READ) == 0);
}

static void unfence(const struct fenced *buffer)
{
    munmap(buffer->pages - buffer->page_bytes, buffer->bytes + 2 * buffer->page_bytes);
}

/* The hole after the last element is not part of the buffer. */
static size_t span_of(const struct type *type, size_t count)
{
    return (count - 1) * type->extent +
           core_max(type->first.bytes, type->second.offset + type->second.bytes);
}

static void require_holes_untouched(const struct type *type, const char *data, size_t count)
{
    for (size_t at = 0; at < span_of(type, count); at++) {
        size_t within = at % type->extent;

        if (within >= type->first.bytes &&
            (within < type->second.offset || within >= type->second.offset + type->second.bytes))
            REQUIRE_EQUAL(data[at], FILLER);
    }
}

static void reduce_fenced(const struct plan *plan, bool at_end)
{
    const struct type *type = plan->type;
    size_t count = (size_t)plan->count,
           total = count * (has_blocks(plan->coll) ? (size_t)world_size : 1);
    struct fenced send = fence(span_of(type, total), at_end),
                  recv = fence(span_of(type, count), at_end);
    bool receives = plan->coll != REDUCE || world_rank == plan->root;
    char *whole = allocate(total * type->extent);
    int counts[MAX_RANKS];

    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = plan->count;
    fill_input(plan, whole, total);
    memcpy(send.data, whole, span_of(type, total));
    make_read_only(&send);
    call_reduction(plan, send.data, receives ? recv.data : NULL, counts);
    if (receives) {
        memcpy(whole, recv.data, span_of(type, count));
        check_result(plan, whole, total > count ? count * (size_t)world_rank : 0, count);
        require_holes_untouched(type, recv.data, count);
    }
    free(whole);
    unfence(&send);
    unfence(&recv);
}

static struct value moved(int from, size_t index)
{
    return (struct value){(int)((index * 7 + (size_t)from) % 100), from};
}

static void move_fenced(const struct plan *plan, bool at_end)
{
    const struct type *type = plan->type;
    size_t count = (size_t)plan->count,
           total = count * (plan->coll == BCAST ? 1 : (size_t)world_size);
    size_t sent = plan->coll == ALLTOALL ? total : count;
    struct fenced send = fence(span_of(type, sent), at_end),
                  recv = fence(span_of(type, total), at_end);
    int counts[MAX_RANKS], at[MAX_RANKS];

    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = plan->count;
        at[rank] = rank * plan->count;
    }
    for (size_t i = 0; i < sent; i++)
        store(type, send.data + i * type->extent, moved(world_rank, i));
    make_read_only(&send);
    if (plan->coll == BCAST)
        MPI_Bcast(world_rank == 0 ? send.data : recv.data, plan->count, type->handle, 0,
                  plan->comm);
    else if (plan->coll == ALLGATHERV)
        MPI_Allgatherv(send.data, plan->count, type->handle, recv.data, counts, at, type->handle,
                       plan->comm);
    else
        (plan->coll == ALLTOALL ? MPI_Alltoall : MPI_Allgather)(
            send.data, plan->count, type->handle, recv.data, plan->count, type->handle, plan->comm);
    for (size_t i = 0; i < total && (plan->coll != BCAST || world_rank != 0); i++) {
        struct value got = load(type, recv.data + i * type->extent);
        struct value want =
            moved((int)(i / count), i % count + (sent > count ? count * (size_t)world_rank : 0));

        REQUIRE(got.first == want.first &&
                (type->second.kind == NONE || got.second == want.second));
    }
    require_holes_untouched(type, recv.data, total);
    unfence(&send);
    unfence(&recv);
}

static void check_fenced(MPI_Datatype type, enum op op, int count)
{
    for (enum coll coll = 0; coll < BARRIER; coll++) {
        struct plan plan = {MPI_COMM_WORLD,         coll, type_of(type), op, count,
                            .seed = (uint64_t)count};

        DOING("%s of %d %s", coll_names[coll], count, plan.type->name);
        for (int at_end = 0; at_end < 2; at_end++)
            (coll < BCAST ? reduce_fenced : move_fenced)(&plan, at_end);
    }
}

static void read_only_beside_unmapped_pages(void)
{
    for (int count = 1; count < 140; count += count < 20 ? 1 : 13) {
        check_fenced(MPI_INT8_T, SUM, count);
        check_fenced(MPI_FLOAT, MAX, count);
    }
    check_fenced(MPI_DOUBLE, SUM, 1021);
    check_fenced(MPI_DOUBLE, SUM, 70001);
}

static void pairs_with_holes(void)
{
    for (int count = 1; count < 30000; count *= 29) {
        check_fenced(MPI_DOUBLE_INT, MINLOC, count);
        check_fenced(MPI_SHORT_INT, MAXLOC, count);
        check_fenced(MPI_LONG_INT, MAXLOC, count);
        check_fenced(MPI_LONG_DOUBLE_INT, MINLOC, count);
    }
}

#define HUGE_COUNT ((1 << 28) + 1000)
#define HALF (HUGE_COUNT / 2)

/* Requires every element to be `slope` times its index, plus `base`. */
static void require_line(const long *data, long first, long end, long slope, long base)
{
    long wrong = 0;

    for (long i = first; i < end; i++)
        wrong += data[i] != i * slope + base;
    REQUIRE_EQUAL(wrong, 0);
}

/* Needs 2 ranks. Each call works on what the last one left. */
static void more_than_2_gib(void)
{
    size_t bytes = HUGE_COUNT * sizeof(long);
    long *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long own = world_rank * HALF;
    MPI_Datatype whole;

    REQUIRE(data != MAP_FAILED);
    madvise(data, bytes, MADV_HUGEPAGE);
    for (long i = 0; world_rank == 1 && i < HUGE_COUNT; i++)
        data[i] = i;
    /* One element that pgshim leaves MPI to pack, and that is too large for MPI_Pack. */
    MPI_Type_create_darray(1, 0, 1, (int[]){HUGE_COUNT}, (int[]){MPI_DISTRIBUTE_NONE},
                           (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){1}, MPI_ORDER_C, MPI_LONG,
                           &whole);
    MPI_Type_commit(&whole);
    MPI_Bcast(data, world_rank ? HUGE_COUNT : 1, world_rank ? MPI_LONG : whole, 1, MPI_COMM_WORLD);
    MPI_Type_free(&whole);
    MPI_Allreduce(MPI_IN_PLACE, data, HUGE_COUNT, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    require_line(data, 0, HUGE_COUNT, 2, 0);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, HALF, MPI_LONG, MPI_COMM_WORLD);
    require_line(data, 0, HALF, 2, 2 * own);
    require_line(data, HALF, HUGE_COUNT, 2, 2 * (own - HALF));
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, HALF, MPI_LONG, MPI_COMM_WORLD);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, data, HALF, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    require_line(data, 0, HALF, 4, 4 * own);
    munmap(data, bytes);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(fewer_elements_than_ranks),
        CASE(read_only_beside_unmapped_pages),
        CASE(pairs_with_holes),
        CASE(more_than_2_gib),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
