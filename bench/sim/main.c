/*
 * usage: smpirun ... pgshim-sim.so LEADERS COLLECTIVE BYTES...
 * Prints each size and the seconds from a common start to the last rank's end. With 0 leaders it
 * times SMPI's collective. Otherwise so many ranks of each host run our schedules, each on its
 * slice. The size of an Allgather or Alltoall is that of one block. scripts/simulate runs this.
 */
#include "bench/sim/link.h"
#include "bench/sim/simgrid.h"
#include "bench/sim/work.h"
#include "core/settings.h"
#include "sched/sched.h"

/* Beyond this, over all ranks, calls are hollow (bench/sim/work.h) and not checked. */
#define MAX_CHECKED_BYTES (64 * CORE_MIB)

/* All ranks share these. */
static sg_bar_t barrier; /* takes no simulated time */
static double end_s;

struct rank {
    int rank, size; /* among the hosts */
    int leaders;
};

static uint32_t word_of(int rank, size_t index)
{
    return (uint32_t)(2 * rank + 1) * (uint32_t)core_mix(1, index);
}

static uint32_t expected(const struct rank *self, const struct core_call *call, size_t index)
{
    size_t words = call->block_bytes / sizeof(uint32_t);

    if (call->coll == CORE_ALLREDUCE)
        return (uint32_t)(self->size * self->size) * word_of(0, index);
    if (call->coll == CORE_BCAST)
        return word_of(call->root, index);
    return word_of((int)(index / words),
                   index % words + (call->coll == CORE_ALLTOALL ? (size_t)self->rank * words : 0));
}

static void run_stock(const struct core_call *call)
{
    int count = (int)(call->block_bytes / sizeof(int32_t));

    if (call->coll == CORE_ALLREDUCE)
        MPI_Allreduce(call->send, call->recv, count, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
    else if (call->coll == CORE_BCAST)
        MPI_Bcast(call->recv, count, MPI_UINT32_T, call->root, MPI_COMM_WORLD);
    else if (call->coll == CORE_ALLGATHER)
        MPI_Allgather(call->send, count, MPI_UINT32_T, call->recv, count, MPI_UINT32_T,
                      MPI_COMM_WORLD);
    else
        MPI_Alltoall(call->send, count, MPI_UINT32_T, call->recv, count, MPI_UINT32_T,
                     MPI_COMM_WORLD);
}

static double time_call(const struct rank *self, const struct core_call *call, bool is_hollow)
{
    struct core_engine *engine = NULL;

    if (self->leaders > 0 && sched_open(sim_link_open(self->leaders), NULL, &engine) != CORE_OK)
        sim_stop(core_error_text());
    sg_barrier_wait(barrier);

    double start_s = MPI_Wtime();

    sim_work_begin(is_hollow);
    if (engine) {
        core_ledger_enter(engine->ledger, call, self->size, CORE_CLAIM_MPI);
        if (core_engine_run(engine, call) != CORE_OK)
            sim_stop(core_error_text());
    } else {
        run_stock(call);
    }
    sim_work_end();
    end_s = MPI_Wtime();
    sg_barrier_wait(barrier);
    core_engine_close(&engine);
    return end_s - start_s;
}

static double time_checked_call(const struct rank *self, struct core_call *call)
{
    size_t words = call->bytes / sizeof(uint32_t);
    uint32_t *input = calloc(2, call->bytes), *output = input + words;

    if (!input)
        sim_stop("out of memory for the buffers");
    for (size_t i = 0; i < words; i++)
        input[i] = word_of(self->rank, i);
    call->send = input;
    call->recv = output = call->coll == CORE_BCAST ? input : output;

    double seconds = time_call(self, call, false);

    for (size_t i = 0; i < words; i++)
        if (output[i] != expected(self, call, i))
            sim_stop("a result is wrong");
    free(input);
    return seconds;
}

static double time_size(const struct rank *self, enum core_coll coll, size_t block_bytes)
{
    struct core_call call = {.coll = coll,
                             .bytes = block_bytes *
                                      (core_coll_has_blocks(coll) ? (size_t)self->size : 1),
                             .block_bytes = block_bytes,
                             .reduction = core_coll_reduces(coll) ? &sim_work_sum : NULL};

    if (call.bytes * (size_t)self->size <= MAX_CHECKED_BYTES)
        return time_checked_call(self, &call);
    call.recv = sim_work_hollow(2 * call.bytes);
    call.send = (char *)call.recv + (coll == CORE_BCAST ? 0 : call.bytes);
    return time_call(self, &call, true);
}

static enum core_coll coll_named(const char *name)
{
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        if (strcmp(name, core_coll_names[coll]) == 0)
            return coll;
    sim_stop("no such collective");
}

int main(int argc, char **argv)
{
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 4 || size > SIM_MAX_RANKS)
        sim_stop("too few arguments, or too many ranks");
    if (!barrier) {
        barrier = sg_barrier_init((unsigned)size);
        if (core_settings_load() != CORE_OK)
            sim_stop(core_error_text());
    }

    int leaders = (int)strtol(argv[1], NULL, 10), slices = leaders > 0 ? leaders : 1;
    struct rank self = {rank / slices, size / slices, leaders};
    enum core_coll coll = coll_named(argv[2]);

    /* A selector sets itself up in its first call. */
    if (leaders == 0)
        time_size(&self, coll, 8);
    for (int i = 3; i < argc; i++) {
        size_t bytes = strtoul(argv[i], NULL, 10);
        double seconds = time_size(&self, coll, bytes / (size_t)slices);

        if (rank == 0) {
            printf("%zu %.9f\n", bytes, seconds);
            fflush(stdout);
        }
    }
    MPI_Finalize();
    return 0;
}
