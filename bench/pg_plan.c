#include "bench/pg_plan.h"

#include "bench/device.h"
#include "core/parse.h"

#include <limits.h>
#include <pg.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static const char help[] =
    "usage: pg-bench -n 2 [FLAG...]     starts the ranks on this host\n"
    "       pg-bench [FLAG...]          is one rank, as under torchrun, srun or mpirun\n"
    "Times libpg's collectives, and checks every result.\n"
    "\n"
    "  -n, --ranks N           start N ranks on this host\n"
    "  -b, --backend NAME      auto (default), rdma, gloo, mpi, nccl or rccl\n"
    "      --coordinator MODE  bootstrap (default), socket, mpi or local\n"
    "      --address HOST:PORT rank 0's (default: MASTER_ADDR and MASTER_PORT)\n"
    "      --rank N            this process's rank; under socket, 0 on one process only\n"
    "      --world-size N      the number of ranks (both default to the environment)\n"
    "      --mpi-library FILE  the MPI to load (default: that of the launcher)\n"
    "  -c, --collectives LIST  all, or some of allreduce (default), bcast, barrier,\n"
    "                          reduce_scatter, allgather\n"
    "  -s, --sizes LIST        bytes for each rank, up to 1G: 8,4K,1M, or FROM:TO[:FACTOR] with a\n"
    "                          factor of 2 unless given (default: 8:16M:8)\n"
    "  -t, --type TYPE         int8 to int64, uint8 to uint64, float16, bfloat16, float or\n"
    "                          double (default)\n"
    "  -o, --op OP             sum (default), prod, min, max, band, bor or bxor\n"
    "  -i, --in-place          pass the input in the output buffer\n"
    "      --memory KIND       host (default), cuda or hip: the GPU of the local rank or, under\n"
    "                          the local coordinator, all GPUs\n"
    "      --inflight N        asynchronous calls under way at once (default: 1, which blocks)\n"
    "      --rounds N          batches to take the median of (default: 7)\n"
    "      --batch TIME        the length of a batch (default: 20ms)\n"
    "      --csv, --tsv        print that instead of a table\n"
    "  -h, --help, --version\n";

static int read_number(const char *flag, const char *value, int least, int most, int *out_number)
{
    long long number;

    if (!core_parse_int(value, &number) || number < least || number > most)
        return core_fail(CORE_ERR_ARGUMENT, "--%s takes %d to %d", flag, least, most);
    *out_number = (int)number;
    return CORE_OK;
}

static int set_flag(struct bench_pg_plan *plan, int flag, const char *value)
{
    switch (flag) {
    case 'n':
        return read_number("ranks", value, 1, BENCH_PG_MAX_LOCAL_RANKS, &plan->local_ranks);
    case 'r':
        return read_number("rank", value, 0, INT_MAX, &plan->rank);
    case 'w':
        return read_number("world-size", value, 1, INT_MAX, &plan->size);
    case 'F':
        return read_number("inflight", value, 1, BENCH_PG_MAX_INFLIGHT, &plan->inflight);
    case 'b':
        plan->backend = value;
        return CORE_OK;
    case 'K':
        plan->coordinator = value;
        return CORE_OK;
    case 'A':
        plan->address = value;
        return CORE_OK;
    case 'L':
        plan->mpi_library = value;
        return CORE_OK;
    case 'C':
    case 'T':
        plan->format = flag == 'C' ? BENCH_PG_CSV : BENCH_PG_TSV;
        return CORE_OK;
    default:
        return bench_options_set(&plan->options, flag, value);
    }
}

static bool is(const char *text, const char *name)
{
    return text && core_parse_choice(text, (const char *const[]){name, NULL}, &(int){0});
}

static int choose_collectives(unsigned *set)
{
    const unsigned offered = CORE_COLL_BIT(CORE_ALLREDUCE) | CORE_COLL_BIT(CORE_BCAST) |
                             CORE_COLL_BIT(CORE_BARRIER) | CORE_COLL_BIT(CORE_REDUCE_SCATTER) |
                             CORE_COLL_BIT(CORE_ALLGATHER);
    const unsigned lacking = CORE_COLL_ALL & ~offered;

    /* "all" and "^bcast" name every one that libpg lacks. */
    if ((*set & lacking) == lacking)
        *set &= offered;
    if (*set == 0 || (*set & lacking))
        return core_fail(CORE_ERR_ARGUMENT,
                         "libpg has allreduce, bcast, barrier, reduce_scatter and allgather");
    return CORE_OK;
}

static bool drives_vendor(const struct bench_pg_plan *plan)
{
    bool is_amd = is(plan->backend, "rccl") ||
                  (!is(plan->backend, "nccl") && bench_device_vendor_asked_for() == CORE_AMD);

    return is_amd == (plan->options.vendor == CORE_AMD);
}

static int settle(struct bench_pg_plan *plan)
{
    bool backend_is_mpi = is(plan->backend, "mpi") ||
                          (is(plan->backend, "auto") && is(getenv("PGSHIM_ENGINE"), "mpi"));
    enum core_op op = plan->options.op;

    if (!plan->coordinator)
        plan->coordinator = backend_is_mpi ? "mpi" : "bootstrap";
    plan->uses_mpi = backend_is_mpi || is(plan->coordinator, "mpi");
    if (plan->local_ranks && (plan->rank != PG_AUTO || plan->size != PG_AUTO))
        return core_fail(CORE_ERR_ARGUMENT, "--ranks sets --rank and --world-size itself");
    if (plan->local_ranks > 1 && plan->uses_mpi)
        return core_fail(CORE_ERR_ARGUMENT, "MPI's ranks come from mpirun, not from --ranks");
    if (plan->local_ranks > 1 && is(plan->coordinator, "local"))
        return core_fail(CORE_ERR_ARGUMENT, "the local coordinator has one rank");
    plan->on_all_gpus = plan->options.on_gpu && is(plan->coordinator, "local");
    if (plan->options.on_gpu && is(plan->backend, "auto"))
        plan->backend = core_vendors[plan->options.vendor].engine;
    if (plan->options.on_gpu && !drives_vendor(plan))
        return core_fail(
            CORE_ERR_ARGUMENT,
            "--memory hip goes with -b rccl or PGSHIM_ENGINE=rccl, and cuda with neither");
    if (plan->options.on_gpu && (plan->inflight > 1 || backend_is_mpi))
        return core_fail(CORE_ERR_ARGUMENT, "GPU memory takes no --inflight and no mpi backend");
    if (op == CORE_LAND || op == CORE_LOR || op == CORE_LXOR)
        return core_fail(CORE_ERR_ARGUMENT, "libpg has no logical ops; see --help");
    if (plan->options.is_user_op)
        return core_fail(CORE_ERR_ARGUMENT, "libpg has no users' ops; see --help");

    int status = choose_collectives(&plan->options.collectives);
    return status == CORE_OK
               ? bench_options_points(&plan->options, plan->points, &plan->point_count)
               : status;
}

int bench_pg_plan_read(struct bench_pg_plan *plan, int argc, char **argv)
{
    static const struct option flags[] = {BENCH_LONG_OPTIONS,
                                          {"ranks", required_argument, NULL, 'n'},
                                          {"backend", required_argument, NULL, 'b'},
                                          {"coordinator", required_argument, NULL, 'K'},
                                          {"address", required_argument, NULL, 'A'},
                                          {"rank", required_argument, NULL, 'r'},
                                          {"world-size", required_argument, NULL, 'w'},
                                          {"mpi-library", required_argument, NULL, 'L'},
                                          {"inflight", required_argument, NULL, 'F'},
                                          {"tsv", no_argument, NULL, 'T'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    int flag, status = CORE_OK;

    *plan = (struct bench_pg_plan){.options = bench_default_options,
                                   .backend = "auto",
                                   .rank = PG_AUTO,
                                   .size = PG_AUTO,
                                   .inflight = 1};
    plan->options.collectives = CORE_COLL_BIT(CORE_ALLREDUCE);
    plan->options.batch_s = 0.02;
    while (status == CORE_OK &&
           (flag = getopt_long(argc, argv, BENCH_SHORT_OPTIONS "n:b:h", flags, NULL)) != -1) {
        if (flag == 'h' || flag == 'V') {
            fputs(flag == 'h' ? help : "pg-bench " PACKAGE_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        }
        status = set_flag(plan, flag, optarg);
    }
    if (status == CORE_OK && optind < argc)
        status = core_fail(CORE_ERR_ARGUMENT, "%.80s is not a flag; see --help", argv[optind]);
    if (status == CORE_OK && settle(plan) == CORE_OK)
        return BENCH_PG_CARRY_ON;
    fprintf(stderr, "pg-bench: %s\n", core_error_text());
    return EXIT_USAGE;
}
