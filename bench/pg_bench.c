/* pg-bench: times libpg's collectives, on any backend and under any coordinator. */
#include "bench/device.h"
#include "bench/pg_plan.h"
#include "bench/pg_start.h"
#include "bench/timing.h"
#include "gpu/gpu.h"

#include <pg.h>
#include <stdio.h>
#include <stdlib.h>

enum { WARM_UP_CALLS = 3 };

struct job {
    const struct bench_pg_plan *plan;
    pg_coord *coord;
    pg_group *group;
    int rank, size;
    const char *backend, *engine;
    /* One for each call in flight. */
    struct bench_case *cases;
    pg_request **requests;
    struct bench_device *devices; /* of each case, on GPU memory */
    size_t calls;                 /* in the last batch */
};

static _Noreturn void stop(const struct job *job, const char *cause)
{
    fprintf(stderr, job->coord ? "pg-bench[%2$d]: %1$s\n" : "pg-bench: %1$s\n", cause, job->rank);
    exit(EXIT_FAILURE);
}

static void require(const struct job *job, int status)
{
    if (status != PG_OK)
        stop(job, pg_last_error());
}

static const DATATYPE types[] = {DT_INT8,    DT_INT16,    DT_INT32,  DT_INT64,
                                 DT_UINT8,   DT_UINT16,   DT_UINT32, DT_UINT64,
                                 DT_FLOAT16, DT_BFLOAT16, DT_FLOAT,  DT_DOUBLE};
static const OPERATION ops[] = {OP_SUM, OP_PROD, OP_MIN, OP_MAX, [CORE_BAND] = OP_BAND,
                                OP_BOR, OP_BXOR};

/* Blocks, unless it is given a place for a request. `input` is NULL in place. */
static int call_on(pg_group *group, const struct bench_case *test, const void *input, void *recv,
                   pg_request **request)
{
    DATATYPE type = types[test->point.type];
    OPERATION op = ops[test->point.op];
    const void *send = input ? input : recv;
    size_t count = test->count, total = count * (size_t)test->size;

    switch (test->point.coll) {
    case CORE_ALLREDUCE:
        return request ? pg_group_all_reduce_async(group, send, recv, count, type, op, request)
                       : pg_group_all_reduce(group, send, recv, count, type, op);
    case CORE_BCAST:
        return request ? pg_group_broadcast_async(group, recv, count, type, BENCH_ROOT, request)
                       : pg_group_broadcast(group, recv, count, type, BENCH_ROOT);
    case CORE_REDUCE_SCATTER:
        return request ? pg_group_reduce_scatter_async(group, send, recv, total, type, op, request)
                       : pg_group_reduce_scatter(group, send, recv, total, type, op);
    case CORE_ALLGATHER:
        return request ? pg_group_all_gather_async(group, send, recv, count, type, request)
                       : pg_group_all_gather(group, send, recv, count, type);
    default:
        return request ? pg_group_barrier_async(group, request) : pg_group_barrier(group);
    }
}

static int call(pg_group *group, const struct bench_case *test, pg_request **request)
{
    return call_on(group, test, test->send, test->recv, request);
}

static int call_on_gpus(const struct job *job, const struct bench_device *devices)
{
    const struct bench_case *test = job->cases;
    DATATYPE type = types[test->point.type];
    OPERATION op = ops[test->point.op];
    size_t whole = test->count * (size_t)test->size;
    const void *send[BENCH_PG_MAX_INFLIGHT];
    void *recv[BENCH_PG_MAX_INFLIGHT];

    for (int gpu = 0; gpu < job->size; gpu++) {
        recv[gpu] = devices[gpu].recv;
        send[gpu] = devices[gpu].send ? devices[gpu].send : recv[gpu];
    }
    switch (test->point.coll) {
    case CORE_ALLREDUCE:
        return pg_group_all_reduce_gpus(job->group, send, recv, test->count, type, op, NULL);
    case CORE_BCAST:
        return pg_group_broadcast_gpus(job->group, recv, test->count, type, BENCH_ROOT, NULL);
    case CORE_REDUCE_SCATTER:
        return pg_group_reduce_scatter_gpus(job->group, send, recv, whole, type, op, NULL);
    case CORE_ALLGATHER:
        return pg_group_all_gather_gpus(job->group, send, recv, test->count, type, NULL);
    default:
        return pg_group_barrier(job->group);
    }
}

static void check(const struct job *job, struct bench_case *test)
{
    const struct bench_point *point = &test->point;
    /* In place, libpg leaves a share at its own offset, and MPI at the start. */
    size_t shift_bytes =
        point->coll == CORE_REDUCE_SCATTER && !test->send ? point->bytes * (size_t)test->rank : 0;

    test->recv += shift_bytes;
    if (!bench_case_check(test)) {
        core_error_set("wrong result in %s of %zu bytes", core_coll_names[point->coll],
                       point->bytes);
        stop(job, core_error_text());
    }
    test->recv -= shift_bytes;
}

static void run(void *context, bool stock, size_t calls)
{
    struct job *job = context;
    size_t window = (size_t)job->plan->inflight;

    (void)stock;
    job->calls = calls;
    for (size_t i = 0; window == 1 && i < calls; i++) {
        bench_case_fill(job->cases);
        require(job, call(job->group, job->cases, NULL));
        check(job, job->cases);
    }
    for (size_t i = 0; window > 1 && i < calls + window; i++) {
        size_t slot = i % window;

        if (job->requests[slot]) {
            require(job, pg_request_wait(&job->requests[slot]));
            check(job, &job->cases[slot]);
        }
        if (i < calls) {
            bench_case_fill(&job->cases[slot]);
            require(job, call(job->group, &job->cases[slot], &job->requests[slot]));
        }
    }
}

/* Times the calls alone: a copy to or from the GPU would take longer than most. */
static void run_on_gpu(void *context, bool stock, size_t calls)
{
    struct job *job = context;
    const struct bench_device *device = job->devices;

    (void)stock;
    for (job->calls = calls; calls > 0; calls--)
        require(job, job->plan->on_all_gpus
                         ? call_on_gpus(job, device)
                         : call_on(job->group, job->cases, device->send, device->recv, NULL));
}

static double largest(void *context, double value)
{
    const struct job *job = context;

    require(job, pg_group_all_reduce(job->group, &value, &value, 1, DT_DOUBLE, OP_MAX));
    return value;
}

/* New columns go at the end. In a table, a negative width aligns to the left. */
static const struct {
    const char *name;
    int width;
} columns[] = {{"size", 10},    {"rounds", 6},   {"inflight", 8},     {"time_us", 12}, {"GB/s", 9},
               {"bus_GB/s", 9}, {"calls", 8},    {"collective", -14}, {"type", -8},    {"op", -4},
               {"ranks", 5},    {"backend", -7}, {"engine", 0}};

/* Without fields, prints the heading. */
static void print_line(enum bench_pg_format format, const char *const *fields)
{
    static const char *const separators[] = {
        [BENCH_PG_TABLE] = "  ", [BENCH_PG_TSV] = "\t", [BENCH_PG_CSV] = ","};

    for (size_t i = 0; i < CORE_LENGTH(columns); i++)
        printf("%s%*s", i ? separators[format] : "",
               format == BENCH_PG_TABLE ? columns[i].width : 0,
               fields ? fields[i] : columns[i].name);
    putchar('\n');
    fflush(stdout);
}

struct number {
    char text[32];
};

static struct number whole(size_t value)
{
    struct number number;

    snprintf(number.text, sizeof number.text, "%zu", value);
    return number;
}

static struct number decimal(double value)
{
    struct number number;

    snprintf(number.text, sizeof number.text, "%.4f", value);
    return number;
}

static void print_row(const struct job *job, const struct bench_point *point, double call_s)
{
    const struct bench_pg_plan *plan = job->plan;

    print_line(plan->format, (const char *const[CORE_LENGTH(columns)]){
                                 whole(point->bytes).text,
                                 whole((size_t)plan->options.rounds).text,
                                 whole((size_t)plan->inflight).text,
                                 decimal(call_s * 1e6).text,
                                 decimal((double)point->bytes / call_s / 1e9).text,
                                 decimal(bench_bus_bytes(point, job->size) / call_s / 1e9).text,
                                 whole(job->calls).text,
                                 core_coll_names[point->coll],
                                 bench_type_names[point->type],
                                 core_coll_reduces(point->coll) ? bench_op_names[point->op] : "",
                                 whole((size_t)job->size).text,
                                 job->backend,
                                 job->engine,
                             });
}

static void measure(struct job *job, const struct bench_point *point)
{
    const struct bench_pg_plan *plan = job->plan;
    struct bench_timer timer = {
        run, largest, job, false, plan->options.rounds, plan->options.batch_s};

    for (int slot = 0; slot < plan->inflight; slot++)
        if (!bench_case_open(&job->cases[slot], point, job->rank, job->size))
            stop(job, "out of memory; choose smaller --sizes");
    run(job, false, WARM_UP_CALLS * (size_t)plan->inflight);

    double call_s = bench_time(&timer).ours_s;
    if (job->rank == 0)
        print_row(job, point, call_s);
    for (int slot = 0; slot < plan->inflight; slot++)
        bench_case_close(&job->cases[slot]);
}

static void require_gpu(const struct job *job, int status)
{
    if (status != CORE_OK)
        stop(job, core_error_text());
}

static void measure_on_gpu(struct job *job, const struct bench_point *point)
{
    const struct bench_pg_plan *plan = job->plan;
    struct bench_timer timer = {run_on_gpu,           largest, job, false, plan->options.rounds,
                                plan->options.batch_s};
    int count = plan->on_all_gpus ? job->size : 1, local_rank;

    pg_coord_local_rank(job->coord, &local_rank);
    for (int i = 0; i < count; i++) {
        if (!bench_case_open(&job->cases[i], point, job->rank + i, job->size))
            stop(job, "out of memory; choose smaller --sizes");
        require_gpu(job, gpu_select(local_rank + i, &(int){0}));
        require_gpu(job, bench_device_open(&job->devices[i], &job->cases[i]));
    }

    double call_s = bench_time(&timer).ours_s;
    size_t calls = job->calls;

    for (int i = 0; i < count; i++) {
        bench_case_fill(&job->cases[i]);
        require_gpu(job, bench_device_copy_input(&job->devices[i], &job->cases[i], true));
    }
    run_on_gpu(job, false, 1);
    job->calls = calls;
    for (int i = 0; i < count; i++) {
        require_gpu(job, bench_device_copy_output(&job->devices[i], &job->cases[i], false));
        check(job, &job->cases[i]);
        bench_device_close(&job->devices[i]);
        bench_case_close(&job->cases[i]);
    }
    pg_group_engine(job->group, &job->engine);
    if (job->rank == 0)
        print_row(job, point, call_s);
}

static int run_rank(const struct bench_pg_plan *plan)
{
    struct bench_case *cases = aligned_alloc(64, BENCH_PG_MAX_INFLIGHT * sizeof *cases);
    struct bench_device devices[BENCH_PG_MAX_INFLIGHT];
    pg_request *requests[BENCH_PG_MAX_INFLIGHT] = {0};
    struct job job = {.plan = plan, .cases = cases, .requests = requests, .devices = devices};

    if (!cases)
        stop(&job, "out of memory");
    if (plan->uses_mpi && bench_pg_start_mpi(plan->mpi_library) != CORE_OK)
        stop(&job, core_error_text());
    require(&job,
            pg_coord_init(plan->coordinator, plan->address, plan->rank, plan->size, &job.coord));
    pg_coord_rank(job.coord, &job.rank);
    pg_coord_size(job.coord, &job.size);
    require(&job, pg_group_create(job.coord, plan->backend, &job.group));
    pg_group_backend(job.group, &job.backend);
    pg_group_engine(job.group, &job.engine);
    gpu_vendor_use(plan->options.vendor);
    if (plan->on_all_gpus)
        require(&job, pg_group_gpus(job.group, &(int){0}, &job.size));
    if (plan->on_all_gpus && job.size > BENCH_PG_MAX_INFLIGHT)
        stop(&job, "too many GPUs; choose some with CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES");
    if (job.rank == 0)
        print_line(plan->format, NULL);
    for (size_t i = 0; i < plan->point_count; i++)
        (plan->options.on_gpu ? measure_on_gpu : measure)(&job, &plan->points[i]);
    pg_close(job.group);
    pg_coord_finalize(job.coord);
    free(cases);
    if (plan->uses_mpi)
        bench_pg_stop_mpi();
    if (ferror(stdout))
        stop(&job, "cannot write the results");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static struct bench_pg_plan plan;
    int status = bench_pg_plan_read(&plan, argc, argv);

    if (status != BENCH_PG_CARRY_ON)
        return status;
    return plan.local_ranks ? bench_pg_start_ranks(&plan, run_rank) : run_rank(&plan);
}
