#include "bench/mpi_case.h"

#include "core/pcontrol.h"
#include "mpi/gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void bench_mpi_stop(const char *cause, const char *name, size_t bytes)
{
    int rank;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fprintf(stderr, "pgshim-bench[%d]: %s in %s of %zu bytes\n", rank, cause, name, bytes);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

void bench_mpi_stop_on_wrong_result(bool stock, const char *name, size_t bytes)
{
    bench_mpi_stop(stock ? "wrong result from stock MPI" : "wrong result from pgshim", name, bytes);
}

double bench_mpi_largest(void *context, double value)
{
    double result;

    (void)context;
    PMPI_Allreduce(&value, &result, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return result;
}

const char *bench_mpi_last_engine(MPI_Comm comm)
{
    const char *engine = "stock";

    MPI_Pcontrol(CORE_PCONTROL_ROUTE, &comm, &engine);
    return engine;
}

MPI_Comm bench_mpi_new_grid(void)
{
    MPI_Comm grid;
    int size;

    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &(int){bench_grid_is_periodic(size)}, 0, &grid);
    return grid;
}

bool bench_mpi_stock_takes_gpu(const struct bench_point *point)
{
    bool may_reduce_on_cpu =
        point->is_user_op || (point->form != BENCH_BLOCKING && core_coll_reduces(point->coll));

    return !may_reduce_on_cpu && mpi_gpu_is_aware();
}

#define USER_SUM(name, element)                                              \
    static void name(void *in, void *in_out, int *count, MPI_Datatype *type) \
    {                                                                        \
        typedef element number;                                              \
        const number *addends = in;                                          \
        number *sums = in_out;                                               \
                                                                             \
        (void)type;                                                          \
        for (int i = 0, length = *count; i < length; i++)                    \
            sums[i] = (number)(sums[i] + addends[i]);                        \
    }

USER_SUM(sum_8, uint8_t)
USER_SUM(sum_16, uint16_t)
USER_SUM(sum_32, uint32_t)
USER_SUM(sum_64, uint64_t)
USER_SUM(sum_floats, float)
USER_SUM(sum_doubles, double)

static void choose_type_and_op(struct bench_mpi_case *test, const struct bench_point *point)
{
    const struct {
        MPI_Datatype type;
        MPI_User_function *sum;
    } types[] = {
        {MPI_INT8_T, sum_8},      {MPI_INT16_T, sum_16},  {MPI_INT32_T, sum_32},
        {MPI_INT64_T, sum_64},    {MPI_UINT8_T, sum_8},   {MPI_UINT16_T, sum_16},
        {MPI_UINT32_T, sum_32},   {MPI_UINT64_T, sum_64}, [CORE_FLOAT] = {MPI_FLOAT, sum_floats},
        {MPI_DOUBLE, sum_doubles}};
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_LAND,
                          MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};

    test->type = types[point->type].type;
    test->op = ops[point->op];
    if (point->is_user_op)
        MPI_Op_create(types[point->type].sum, 1, &test->op);
}

static _Noreturn void stop(const struct bench_point *point, const char *cause)
{
    bench_mpi_stop(cause, bench_point_name(point).text, point->bytes);
}

static void require_gpu(const struct bench_mpi_case *test, int status)
{
    if (status != CORE_OK)
        stop(&test->data.point, core_error_text());
}

static void list_blocks(struct bench_mpi_case *test, int rank, int size)
{
    const struct bench_point *point = &test->data.point;
    size_t entries = (size_t)size + CORE_LENGTH(test->addresses);
    size_t step = point->coll == CORE_ALLTOALLW ? point->bytes : test->data.count;

    test->counts = calloc(2 * entries, sizeof *test->counts);
    test->types = calloc(entries, sizeof(MPI_Datatype));
    if (!test->counts || !test->types)
        stop(point, "out of memory");
    test->offsets = test->counts + entries;
    for (size_t entry = 0; entry < entries; entry++)
        test->types[entry] = test->type;
    test->addresses[1] = (MPI_Aint)point->bytes;
    for (int block = 0; block < bench_block_count(point, size); block++) {
        int entry = point->peers ? bench_block_peer(point, rank, size, block) : block;
        bool has_offsets = core_coll_is_uneven(point->coll) && !core_coll_reduces(point->coll);
        size_t offset = has_offsets ? step * (size_t)block : 0;

        if (offset > INT_MAX)
            stop(point, "too many elements for MPI's offsets");
        test->counts[entry] = (int)test->data.count;
        test->offsets[entry] = (int)offset;
    }
}

void bench_mpi_case_open(struct bench_mpi_case *test, const struct bench_point *point,
                         MPI_Comm comm, bool on_gpu)
{
    int rank, size;

    *test = (struct bench_mpi_case){.comm = comm, .on_gpu = on_gpu};
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (!bench_case_open(&test->data, point, rank, size))
        stop(point, "out of memory");
    if (on_gpu) {
        require_gpu(test, bench_device_open(&test->device, &test->data));
        test->stock_takes_gpu = bench_mpi_stock_takes_gpu(point);
    }
    choose_type_and_op(test, point);
    list_blocks(test, rank, size);
    for (int stock = 0; stock < 2; stock++) {
        if (on_gpu && (!stock || test->stock_takes_gpu))
            bench_mpi_call_open(test, stock, test->device.send, test->device.recv);
        else
            bench_mpi_call_open(test, stock, test->data.send, test->data.recv);
    }
}

void bench_mpi_case_close(struct bench_mpi_case *test)
{
    for (int stock = 0; stock < 2; stock++)
        bench_mpi_call_close(test, stock);
    if (test->data.point.is_user_op)
        MPI_Op_free(&test->op);
    if (test->on_gpu)
        bench_device_close(&test->device);
    bench_case_close(&test->data);
    free(test->counts);
    free(test->types);
}

void bench_mpi_case_check(const struct bench_mpi_case *test, bool stock)
{
    const struct bench_point *point = &test->data.point;

    if (!bench_case_check(&test->data))
        stop(point, stock ? "wrong result from stock MPI" : "wrong result from pgshim");
}

CORE_INLINE void call(struct bench_mpi_case *test, bool stock, bool is_blocking)
{
    if (is_blocking) {
        bench_mpi_call_blocking(test, stock);
    } else {
        bench_mpi_call_start(test, stock);
        bench_mpi_call_wait(test, stock);
    }
}

CORE_INLINE void run(struct bench_mpi_case *test, bool stock, size_t calls, bool is_blocking)
{
    while (calls-- > 0) {
        bench_case_fill(&test->data);
        call(test, stock, is_blocking);
        bench_mpi_case_check(test, stock);
    }
}

void bench_mpi_case_run(void *context, bool stock, size_t calls)
{
    struct bench_mpi_case *test = context;

    if (test->data.point.form == BENCH_BLOCKING)
        run(test, stock, calls, true);
    else
        run(test, stock, calls, false);
}

void bench_mpi_case_run_on_gpu(void *context, bool stock, size_t calls)
{
    struct bench_mpi_case *test = context;
    bool by_hand = stock && !test->stock_takes_gpu;
    bool is_blocking = test->data.point.form == BENCH_BLOCKING;

    for (; calls > 0 && !by_hand; calls--)
        call(test, stock, is_blocking);
    for (; calls > 0; calls--) {
        require_gpu(test, bench_device_copy_input(&test->device, &test->data, false));
        call(test, stock, is_blocking);
        require_gpu(test, bench_device_copy_output(&test->device, &test->data, true));
    }
}

void bench_mpi_case_check_on_gpu(struct bench_mpi_case *test, bool stock)
{
    bench_case_fill(&test->data);
    require_gpu(test, bench_device_copy_input(&test->device, &test->data, true));
    bench_mpi_case_run_on_gpu(test, stock, 1);
    require_gpu(test, bench_device_copy_output(&test->device, &test->data, false));
    bench_mpi_case_check(test, stock);
}
