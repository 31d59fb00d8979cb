/* pgshim-bench: a plain MPI program that times MPI_X, which the shim takes, against PMPI_X. */
#include "bench/comms.h"
#include "bench/mpi_case.h"
#include "bench/neighbours.h"
#include "bench/options.h"
#include "bench/output.h"
#include "bench/overhead.h"
#include "bench/overlap.h"
#include "bench/scene.h"
#include "core/format.h"
#include "core/parse.h"
#include "core/site.h"
#include "gpu/gpu.h"
#include "mpi/gpu.h"

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, CARRY_ON = -1 };

struct plan {
    struct bench_options options;
    struct bench_scene scene;
    bool overhead, comms, neighbours;
    size_t buffer_max_bytes; /* 0 unless given */
    struct bench_point points[BENCH_MAX_POINTS];
    size_t point_count;
};

static int rank, size;

static bool is_set(const struct bench_scene *scene)
{
    return scene->cold_bytes > 0 || scene->late_s > 0;
}

static void warm_up(const struct bench_timer *timer, struct bench_point point, MPI_Comm comm,
                    bool on_gpu)
{
    struct bench_mpi_case test;

    point.bytes = core_min(point.bytes, core_type_bytes[point.type]);
    bench_mpi_case_open(&test, &point, comm, on_gpu);
    /* Some MPIs get a persistent call's second start wrong, and pgshim may be passing it on. */
    timer->run(&test, true, 2);
    timer->run(&test, false, BENCH_WARM_UP_CALLS);
    bench_mpi_case_close(&test);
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
    output->ranks_per_host = (int)bench_mpi_largest(NULL, host_rank + 1);
    return host_rank;
}

static void select_gpu(int host_rank)
{
    if (gpu_select(host_rank, &(int){0}) != CORE_OK) {
        fprintf(stderr, "pgshim-bench[%d]: --memory: %s\n", rank, core_error_text());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

static void print_title(const struct plan *plan, int hosts)
{
    const struct bench_options *options = &plan->options;
    const char *runtime = core_vendors[options->vendor].runtime;
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;

    MPI_Get_library_version(version, &length);
    printf("%.*s; %d ranks on %d host%s; %s, %s%s", (int)strcspn(version, ",\n"), version, size,
           hosts, hosts == 1 ? "" : "s", bench_type_names[options->type],
           options->is_user_op ? "a user's sum" : bench_op_names[options->op],
           options->in_place ? ", in place" : "");
    if (options->peers)
        printf(", up to %d peers a rank", options->peers);
    if (plan->scene.cold_bytes > 0)
        printf(", after work on %s", core_size_text(plan->scene.cold_bytes).text);
    if (plan->scene.late_s > 0)
        printf(", with a rank %.0f us late", plan->scene.late_s * 1e6);
    putchar('\n');
    if (options->on_gpu && !mpi_gpu_is_aware())
        printf("GPU memory; stock is not %s-aware, and copies by hand\n", runtime);
    else if (options->on_gpu && options->form != BENCH_BLOCKING)
        printf("GPU memory; stock is %s-aware, but copies by hand for a reduction in this form\n",
               runtime);
    else if (options->on_gpu)
        printf("GPU memory; stock is %s-aware%s\n", runtime,
               options->is_user_op ? ", but copies by hand for a user's op" : "");
}

static void time_calls(const struct bench_timer *timer, const struct bench_scene *scene,
                       struct bench_mpi_case *test, struct bench_output *output)
{
    if (test->on_gpu)
        bench_mpi_case_check_on_gpu(test, true);
    struct bench_times times = is_set(scene) ? bench_scene_time(scene, timer) : bench_time(timer);

    if (test->on_gpu)
        bench_mpi_case_check_on_gpu(test, false);
    if (rank == 0)
        bench_output_row(output, &test->data.point, &times, bench_mpi_last_engine(test->comm));
}

static void time_overlap(const struct bench_timer *timer, const struct bench_mpi_case *test,
                         struct bench_output *output)
{
    struct bench_overlap overlap = bench_overlap_time(timer);

    if (rank == 0)
        bench_output_overlap_row(output, &test->data.point, &overlap,
                                 bench_mpi_last_engine(test->comm));
}

static void sweep(const struct plan *plan)
{
    const struct bench_options *options = &plan->options;
    const struct bench_point *points = plan->points;
    struct bench_scene scene = {plan->scene.cold_bytes, plan->scene.late_s, rank == 0,
                                rank == size - 1, calloc(plan->scene.cold_bytes + 1, 1)};
    struct bench_output output = {
        .csv = options->csv, .has_overlap = options->overlap, .ranks = size};
    struct bench_mpi_case test;
    MPI_Comm grid = MPI_COMM_NULL;
    struct bench_timer timer = {bench_mpi_case_run, bench_mpi_largest, &test, true,
                                options->rounds,    options->batch_s};
    int host_rank = count_hosts(&output);

    if (!scene.ballast)
        bench_mpi_stop("out of memory", "--cold", scene.cold_bytes);
    if (options->on_gpu) {
        select_gpu(host_rank);
        timer.run = bench_mpi_case_run_on_gpu;
    }
    if (rank == 0 && !options->csv)
        print_title(plan, output.hosts);
    if (rank == 0)
        bench_output_begin(&output);
    for (size_t i = 0; i < plan->point_count; i++) {
        bool on_grid = core_coll_has_neighbours(points[i].coll);

        if (on_grid && grid == MPI_COMM_NULL)
            grid = bench_mpi_new_grid();
        MPI_Comm comm = on_grid ? grid : MPI_COMM_WORLD;

        if (i == 0 || points[i].coll != points[i - 1].coll)
            warm_up(&timer, points[i], comm, options->on_gpu);
        bench_mpi_case_open(&test, &points[i], comm, options->on_gpu);
        if (options->overlap)
            time_overlap(&timer, &test, &output);
        else
            time_calls(&timer, &scene, &test, &output);
        bench_mpi_case_close(&test);
    }
    if (grid != MPI_COMM_NULL)
        MPI_Comm_free(&grid);
    if (rank == 0)
        bench_output_end(&output);
    free(scene.ballast);
}

static void print_help(void)
{
    printf(
        "usage: pgshim run -- mpirun -n 2 pgshim-bench [FLAG...]\n"
        "Times each collective through pgshim and through stock MPI, and checks every result.\n"
        "\n%s"
        "      --form FORM         blocking (default); nonblocking: MPI_Iallreduce and so on, "
        "then\n"
        "                          MPI_Wait; or persistent: one _init, then MPI_Start and "
        "MPI_Wait\n"
        "      --overlap           with those two, compute between start and wait, and show how\n"
        "                          much of the call that hides\n"
        "      --cold SIZE         time calls one by one, each after work on that much memory\n"
        "      --late TIME         likewise, with the first or the last rank that much behind\n"
        "      --peers N           make alltoallv and alltoallw sparse: each rank exchanges only\n"
        "                          with the N nearest on a ring; N is even\n"
        "      --buffer-max SIZE   skip points that need a larger buffer (default: 256M, or no\n"
        "                          limit with --sizes)\n"
        "      --overhead          time a call that falls back, dup + Allreduce + free, and Wait\n"
        "                          and Test on MPI's own requests\n"
        "      --communicators     time short-lived communicators and a Reduce with a late rank,\n"
        "                          and measure the memory of 300 live communicators\n"
        "      --neighbours        time point-to-point messages on a ring, for `pgshim tune`\n"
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
        if (bench_call_bytes(&plan->points[i], size) <= max_bytes)
            plan->points[kept++] = plan->points[i];
    plan->point_count = kept;
    return kept ? CORE_OK : core_fail(CORE_ERR_ARGUMENT, "no point fits in --buffer-max");
}

static int read_peers(const char *text, int *out_peers)
{
    long long peers;

    if (!core_parse_int(text, &peers) || peers < 1 || peers > INT_MAX ||
        (peers % 2 && peers < size - 1))
        return core_fail(CORE_ERR_ARGUMENT,
                         "--peers takes an even number from 2, as half lie on each side of a rank");
    *out_peers = (int)peers;
    return CORE_OK;
}

static int read_form(const char *text, enum bench_form *out_form)
{
    static const char *const names[] = {"blocking", "nonblocking", "persistent", NULL};
    static const char *const split_names[] = {"non-blocking", "non blocking", NULL};
    int form = BENCH_NONBLOCKING;

    if (!core_parse_choice(text, names, &form) && !core_parse_choice(text, split_names, &(int){0}))
        return core_fail(CORE_ERR_ARGUMENT,
                         "--form %.80s is not valid; it takes blocking, nonblocking or persistent",
                         text);
    if (form == BENCH_PERSISTENT && !bench_mpi_has_persistent)
        return core_fail(CORE_ERR_ARGUMENT,
                         "--form persistent needs a build for an MPI with "
                         "persistent collectives: MPI 4, or Open MPI 4 or later");
    *out_form = (enum bench_form)form;
    return CORE_OK;
}

static int read_scene(int flag, const char *text, struct bench_scene *scene)
{
    if (flag == 'W' && (!core_parse_size(text, &scene->cold_bytes) || scene->cold_bytes > CORE_GIB))
        return core_fail(CORE_ERR_ARGUMENT, "--cold takes a size of up to 1G, such as 8M");
    if (flag == 'T' && (!core_parse_seconds(text, &scene->late_s) || scene->late_s > 1))
        return core_fail(CORE_ERR_ARGUMENT, "--late takes a time of up to 1s, such as 100us");
    return CORE_OK;
}

static bool has_sparse_points(const struct plan *plan)
{
    for (size_t i = 0; i < plan->point_count; i++)
        if (plan->points[i].peers)
            return true;
    return false;
}

/* Returns CARRY_ON, or the exit status. */
static int read_flags(struct plan *plan, int argc, char **argv)
{
    static const struct option flags[] = {BENCH_LONG_OPTIONS,
                                          {"buffer-max", required_argument, NULL, 'X'},
                                          {"form", required_argument, NULL, 'F'},
                                          {"overlap", no_argument, NULL, 'L'},
                                          {"cold", required_argument, NULL, 'W'},
                                          {"late", required_argument, NULL, 'T'},
                                          {"peers", required_argument, NULL, 'P'},
                                          {"overhead", no_argument, NULL, 'O'},
                                          {"communicators", no_argument, NULL, 'K'},
                                          {"neighbours", no_argument, NULL, 'N'},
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
        else if (flag == 'N')
            plan->neighbours = true;
        else if (flag == 'F')
            status = read_form(optarg, &plan->options.form);
        else if (flag == 'L')
            plan->options.overlap = true;
        else if (flag == 'W' || flag == 'T')
            status = read_scene(flag, optarg, &plan->scene);
        else if (flag == 'P')
            status = read_peers(optarg, &plan->options.peers);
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
    gpu_vendor_use(plan->options.vendor);
    if (status == CORE_OK && plan->options.on_gpu &&
        plan->options.vendor != bench_device_vendor_asked_for())
        status = core_fail(CORE_ERR_ARGUMENT,
                           "--memory hip goes with PGSHIM_ENGINE=rccl, and cuda without it");
    if (status == CORE_OK && plan->options.overlap &&
        (plan->options.form == BENCH_BLOCKING || plan->options.on_gpu))
        status = core_fail(CORE_ERR_ARGUMENT,
                           "--overlap needs --form nonblocking or persistent, and host memory");
    if (status == CORE_OK && is_set(&plan->scene) &&
        (plan->options.overlap || plan->overhead || plan->comms || plan->neighbours))
        status = core_fail(CORE_ERR_ARGUMENT, "--cold and --late do not go with --overlap, "
                                              "--overhead, --communicators or --neighbours");
    if (status == CORE_OK)
        status = bench_options_points(&plan->options, plan->points, &plan->point_count);
    if (status == CORE_OK && plan->options.peers && !has_sparse_points(plan))
        status = core_fail(CORE_ERR_ARGUMENT, "--peers needs -c alltoallv or alltoallw");
    if (status == CORE_OK)
        status = drop_large_points(plan);
    if (status != CORE_OK && rank == 0)
        fprintf(stderr, "pgshim-bench: %s\n", core_error_text());
    return status == CORE_OK ? CARRY_ON : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    struct plan plan = {.options = bench_default_options};

    core_site_overrule();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int status = read_flags(&plan, argc, argv);

    if (status == CARRY_ON) {
        if (plan.overhead)
            bench_overhead(&plan.options);
        else if (plan.neighbours)
            bench_neighbours(&plan.options);
        else if (plan.comms)
            bench_comms(&plan.options);
        else
            sweep(&plan);
        if (rank == 0 && strcmp(bench_mpi_last_engine(MPI_COMM_WORLD), "stock") == 0)
            fputs("pgshim-bench: pgshim is not loaded, so both sides were stock MPI; start with "
                  "`pgshim run -- mpirun ...`\n",
                  stderr);
        status = EXIT_SUCCESS;
    }
    MPI_Finalize();
    return status;
}
