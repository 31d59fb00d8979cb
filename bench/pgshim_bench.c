/* pgshim-bench: a plain MPI program that times MPI_X, which the shim takes, against PMPI_X. */
#include "bench/comms.h"
#include "bench/device.h"
#include "bench/options.h"
#include "bench/output.h"
#include "core/parse.h"
#include "core/pcontrol.h"
#include "gpu/gpu.h"
#include "mpi/gpu.h"

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIDE(stock, name) ((stock) ? PMPI_##name : MPI_##name)

/* Enough for the first page faults, and for the votes on a buffer's kind to settle. */
enum { WARM_UP_CALLS = 160 };
enum { EXIT_USAGE = 2, CARRY_ON = -1 };

static int rank, size;
static bool on_gpu;

struct mpi_case {
    struct bench_case data;
    struct bench_device device;
    MPI_Datatype type;
    MPI_Op op;
    int *counts, *offsets;
};

static _Noreturn void stop(const char *cause, const char *name, size_t bytes)
{
    fprintf(stderr, "pgshim-bench[%d]: %s in %s of %zu bytes\n", rank, cause, name, bytes);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static const char *wrong_result(bool stock)
{
    return stock ? "wrong result from stock MPI" : "wrong result from pgshim";
}

static double largest(void *context, double value)
{
    double result;

    (void)context;
    PMPI_Allreduce(&value, &result, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return result;
}

static const char *last_engine(MPI_Comm comm)
{
    const char *engine = "stock";

    MPI_Pcontrol(CORE_PCONTROL_ROUTE, &comm, &engine);
    return engine;
}

static int call(const struct mpi_case *test, bool stock, const void *input, void *recv)
{
    const void *send = input ? input : MPI_IN_PLACE;
    int count = (int)test->data.count;
    MPI_Datatype type = test->type;
    MPI_Comm comm = MPI_COMM_WORLD;

    switch (test->data.point.coll) {
    case CORE_ALLREDUCE:
        return SIDE(stock, Allreduce)(send, recv, count, type, test->op, comm);
    case CORE_BCAST:
        return SIDE(stock, Bcast)(recv, count, type, BENCH_ROOT, comm);
    case CORE_REDUCE_SCATTER:
        return SIDE(stock, Reduce_scatter)(send, recv, test->counts, type, test->op, comm);
    case CORE_REDUCE_SCATTER_BLOCK:
        return SIDE(stock, Reduce_scatter_block)(send, recv, count, type, test->op, comm);
    case CORE_ALLGATHER:
        return SIDE(stock, Allgather)(send, count, type, recv, count, type, comm);
    case CORE_REDUCE:
        return SIDE(stock, Reduce)(send, recv, count, type, test->op, BENCH_ROOT, comm);
    case CORE_ALLGATHERV:
        return SIDE(stock, Allgatherv)(send, count, type, recv, test->counts, test->offsets, type,
                                       comm);
    case CORE_ALLTOALL:
        return SIDE(stock, Alltoall)(send, count, type, recv, count, type, comm);
    default:
        return SIDE(stock, Barrier)(comm);
    }
}

static void run_case(void *context, bool stock, size_t calls)
{
    struct mpi_case *test = context;
    const struct bench_point *point = &test->data.point;

    while (calls-- > 0) {
        bench_case_fill(&test->data);
        call(test, stock, test->data.send, test->data.recv);
        if (!bench_case_check(&test->data))
            stop(wrong_result(stock), core_coll_names[point->coll], point->bytes);
    }
}

static void check_gpu(const struct mpi_case *test, int status)
{
    if (status != CORE_OK)
        stop(core_error_text(), core_coll_names[test->data.point.coll], test->data.point.bytes);
}

/* Times the calls alone: a copy to or from the GPU would take longer than most. */
static void run_gpu_case(void *context, bool stock, size_t calls)
{
    struct mpi_case *test = context;
    bool by_hand = stock && !mpi_gpu_is_cuda_aware();

    for (; calls > 0 && !by_hand; calls--)
        call(test, stock, test->device.send, test->device.recv);
    for (; calls > 0; calls--) {
        check_gpu(test, bench_device_copy_input(&test->device, &test->data, false));
        call(test, stock, test->data.send, test->data.recv);
        check_gpu(test, bench_device_copy_output(&test->device, &test->data, true));
    }
}

static void check_gpu_case(struct mpi_case *test, bool stock)
{
    const struct bench_point *point = &test->data.point;

    bench_case_fill(&test->data);
    check_gpu(test, bench_device_copy_input(&test->device, &test->data, true));
    run_gpu_case(test, stock, 1);
    check_gpu(test, bench_device_copy_output(&test->device, &test->data, false));
    if (!bench_case_check(&test->data))
        stop(wrong_result(stock), core_coll_names[point->coll], point->bytes);
}

static void open_case(struct mpi_case *test, const struct bench_point *point)
{
    const MPI_Datatype types[] = {MPI_INT8_T,   MPI_INT16_T,  MPI_INT32_T,
                                  MPI_INT64_T,  MPI_UINT8_T,  MPI_UINT16_T,
                                  MPI_UINT32_T, MPI_UINT64_T, [CORE_FLOAT] = MPI_FLOAT,
                                  MPI_DOUBLE};
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_LAND,
                          MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
    const char *name = core_coll_names[point->coll];

    test->type = types[point->type];
    test->op = ops[point->op];
    test->counts = calloc(2 * (size_t)size, sizeof *test->counts);
    if (!test->counts || !bench_case_open(&test->data, point, rank, size))
        stop("out of memory", name, point->bytes);
    if (on_gpu)
        check_gpu(test, bench_device_open(&test->device, &test->data));
    test->offsets = test->counts + size;
    for (int peer = 0; peer < size; peer++) {
        size_t offset = point->coll == CORE_ALLGATHERV ? test->data.count * (size_t)peer : 0;

        if (offset > INT_MAX)
            stop("too many elements for MPI's offsets", name, point->bytes);
        test->counts[peer] = (int)test->data.count;
        test->offsets[peer] = (int)offset;
    }
}

static void close_case(struct mpi_case *test)
{
    if (on_gpu)
        bench_device_close(&test->device);
    bench_case_close(&test->data);
    free(test->counts);
}

static void warm_up(struct bench_point point)
{
    struct mpi_case test;

    point.bytes = core_min(point.bytes, core_type_bytes[point.type]);
    open_case(&test, &point);
    (on_gpu ? run_gpu_case : run_case)(&test, false, WARM_UP_CALLS);
    close_case(&test);
}

/* Returns this rank's place on its host. */
static int count_hosts(struct bench_output *output)
{
    MPI_Comm host;
    int host_rank;

    PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    PMPI_Comm_rank(host, &host_rank);
    PMPI_Comm_free(&host);
    PMPI_Allreduce(&(int){host_rank == 0}, &output->hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    output->ranks_per_host = (int)largest(NULL, host_rank + 1);
    return host_rank;
}

static void select_gpu(int host_rank)
{
    on_gpu = true;
    if (gpu_select(host_rank, &(int){0}) != CORE_OK) {
        fprintf(stderr, "pgshim-bench[%d]: --memory cuda: %s\n", rank, core_error_text());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

static void print_title(const struct bench_options *options, int hosts)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;

    MPI_Get_library_version(version, &length);
    printf("%.*s; %d ranks on %d host%s; %s, %s%s\n", (int)strcspn(version, ",\n"), version, size,
           hosts, hosts == 1 ? "" : "s", bench_type_names[options->type],
           bench_op_names[options->op], options->in_place ? ", in place" : "");
    if (on_gpu)
        printf("GPU memory; stock is %s\n",
               mpi_gpu_is_cuda_aware() ? "CUDA-aware" : "not CUDA-aware, and copies by hand");
}

static void sweep(const struct bench_options *options, const struct bench_point *points,
                  size_t count)
{
    struct bench_output output = {.csv = options->csv, .ranks = size};
    struct mpi_case test;
    struct bench_timer timer = {run_case, largest, &test, true, options->rounds, options->batch_s};
    int host_rank = count_hosts(&output);

    if (options->on_gpu) {
        select_gpu(host_rank);
        timer.run = run_gpu_case;
    }
    if (rank == 0 && !options->csv)
        print_title(options, output.hosts);
    if (rank == 0)
        bench_output_begin(&output);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || points[i].coll != points[i - 1].coll)
            warm_up(points[i]);
        open_case(&test, &points[i]);
        if (on_gpu)
            check_gpu_case(&test, true);
        struct bench_times times = bench_time(&timer);

        if (on_gpu)
            check_gpu_case(&test, false);
        if (rank == 0)
            bench_output_row(&output, &points[i], &times, last_engine(MPI_COMM_WORLD));
        close_case(&test);
    }
    if (rank == 0)
        bench_output_end(&output);
}

/* What the shim costs where it cannot help. */
struct overhead {
    const char *name;
    MPI_Comm comm;
    MPI_Op op;
};

static void add(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((double *)in_out)[i] += ((double *)in)[i];
}

static void run_overhead(void *context, bool stock, size_t calls)
{
    const struct overhead *test = context;
    int ranks = test->comm == MPI_COMM_SELF ? 1 : size;

    for (; calls > 0; calls--) {
        double input = (double)calls, sum;

        SIDE(stock, Allreduce)(&input, &sum, 1, MPI_DOUBLE, test->op, test->comm);
        if (sum != input * ranks)
            stop(wrong_result(stock), test->name, sizeof input);
    }
}

static void print_overhead(const struct bench_options *options, const char *name,
                           struct bench_times times)
{
    double stock_ns = times.stock_s * 1e9, ours_ns = times.ours_s * 1e9;

    if (rank == 0)
        printf(options->csv ? "%s,%.1f,%.1f,%.1f,%.1f,%.1f\n"
                            : "%-20s %10.1f %10.1f %9.1f %6.1f%% %6.1f%%\n",
               name, stock_ns, ours_ns, ours_ns - stock_ns, (ours_ns / stock_ns - 1) * 100,
               times.spread * 100);
}

static void overheads(const struct bench_options *options)
{
    MPI_Op user_op;

    MPI_Op_create(add, 1, &user_op);
    struct overhead tests[] = {{"fallback", MPI_COMM_WORLD, user_op},
                               {"fallback_on_self", MPI_COMM_SELF, user_op}};

    if (rank == 0)
        puts(options->csv ? "case,stock_ns,pgshim_ns,added_ns,added_percent,spread_percent"
                          : "case                   stock ns  pgshim ns  added ns   added  spread");
    for (struct overhead *test = tests; test < tests + CORE_LENGTH(tests); test++) {
        run_overhead(test, false, WARM_UP_CALLS);
        print_overhead(options, test->name,
                       bench_time(&(struct bench_timer){run_overhead, largest, test, true,
                                                        options->rounds, options->batch_s}));
    }
    print_overhead(options, "dup_allreduce_free", bench_comms_cycle(options, false, 1));
    MPI_Op_free(&user_op);
}

struct plan {
    struct bench_options options;
    bool overhead, comms;
    size_t buffer_max_bytes; /* 0 unless given */
    struct bench_point points[BENCH_MAX_POINTS];
    size_t point_count;
};

static void print_help(void)
{
    printf(
        "usage: pgshim run -- mpirun -n 2 pgshim-bench [FLAG...]\n"
        "Times each collective through pgshim and through stock MPI, and checks every result.\n"
        "\n%s"
        "      --buffer-max SIZE   skip points that need a larger buffer (default: 256M, or no\n"
        "                          limit with --sizes)\n"
        "      --overhead          time a call that falls back, and dup + Allreduce + free\n"
        "      --communicators     time short-lived communicators and a Reduce with a late rank,\n"
        "                          and measure the memory of 300 live communicators\n"
        "  -h, --help, --version\n",
        bench_options_help);
}

/* A block for each of many ranks soon outgrows the memory. */
static int drop_large_points(struct plan *plan)
{
    size_t max_bytes = plan->options.size_count ? SIZE_MAX : 256 * CORE_MIB, kept = 0;

    if (plan->buffer_max_bytes)
        max_bytes = plan->buffer_max_bytes;
    for (size_t i = 0; i < plan->point_count; i++)
        if (bench_call_bytes(plan->points[i].coll, plan->points[i].bytes, size) <= max_bytes)
            plan->points[kept++] = plan->points[i];
    plan->point_count = kept;
    return kept ? CORE_OK : core_fail(CORE_ERR_ARGUMENT, "no point fits in --buffer-max");
}

/* Returns CARRY_ON, or the exit status. */
static int read_flags(struct plan *plan, int argc, char **argv)
{
    static const struct option flags[] = {BENCH_LONG_OPTIONS,
                                          {"buffer-max", required_argument, NULL, 'X'},
                                          {"overhead", no_argument, NULL, 'O'},
                                          {"communicators", no_argument, NULL, 'K'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    int flag, status = CORE_OK;

    opterr = rank == 0;
    while (status == CORE_OK &&
           (flag = getopt_long(argc, argv, BENCH_SHORT_OPTIONS "h", flags, NULL)) != -1) {
        if (flag == 'h' && rank == 0)
            print_help();
        if (flag == 'V' && rank == 0)
            puts("pgshim-bench " PACKAGE_VERSION);
        if (flag == 'h' || flag == 'V')
            return EXIT_SUCCESS;
        if (flag == 'O')
            plan->overhead = true;
        else if (flag == 'K')
            plan->comms = true;
        else if (flag != 'X')
            status = bench_options_set(&plan->options, flag, optarg);
        else if (!core_parse_size(optarg, &plan->buffer_max_bytes))
            status = core_fail(CORE_ERR_ARGUMENT, "--buffer-max takes a size, such as 64M");
    }
    if (status == CORE_OK && optind < argc)
        status = core_fail(CORE_ERR_ARGUMENT, "%.80s is not a flag; see --help", argv[optind]);
    if (status == CORE_OK &&
        (plan->options.type == CORE_FLOAT16 || plan->options.type == CORE_BFLOAT16))
        status = core_fail(CORE_ERR_ARGUMENT, "MPI has no 16-bit floating-point type");
    if (status == CORE_OK)
        status = bench_options_points(&plan->options, plan->points, &plan->point_count);
    if (status == CORE_OK)
        status = drop_large_points(plan);
    if (status != CORE_OK && rank == 0)
        fprintf(stderr, "pgshim-bench: %s\n", core_error_text());
    return status == CORE_OK ? CARRY_ON : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    struct plan plan = {.options = bench_default_options};

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int status = read_flags(&plan, argc, argv);

    if (status == CARRY_ON) {
        if (plan.overhead)
            overheads(&plan.options);
        else if (plan.comms)
            bench_comms(&plan.options);
        else
            sweep(&plan.options, plan.points, plan.point_count);
        if (rank == 0 && strcmp(last_engine(MPI_COMM_WORLD), "stock") == 0)
            fputs("pgshim-bench: pgshim is not loaded, so both sides were stock MPI; start with "
                  "`pgshim run -- mpirun ...`\n",
                  stderr);
        status = EXIT_SUCCESS;
    }
    MPI_Finalize();
    return status;
}
