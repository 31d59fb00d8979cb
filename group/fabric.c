#include "group/fabric.h"

#include "core/clock.h"
#include "core/wait.h"
#include "group/findings.h"
#include "rdma/rdma.h"

#include <stdlib.h>

enum { MPI_SMALL, MPI_LARGE, MPI_CUT, RDMA_SMALL, RDMA_LARGE, TRIAL_COUNT };
enum {
    MAX_CHUNKS = 4,
    MAX_TIMES = 8,
    TINY_BYTES = 64,
    SMALL_BYTES = RDMA_SMALL_BYTES / 4, /* what a frame carries */
    LARGE_BYTES = CORE_MIB,
    WINNING_PERCENT = 90, /* a tie goes to the MPI as it is */
};

/* Each has one more pass, first, that is not timed. Small messages are timed in pairs, with a tiny
 * one, as a rank that is ahead finds every other waiting. */
static const struct trial {
    size_t bytes[2];
    int chunks;
    size_t passes, times;
} small = {{SMALL_BYTES, TINY_BYTES}, 1, 2, MAX_TIMES}, large = {{LARGE_BYTES}, MAX_CHUNKS, 1, 3};

/* As a step of a ring does it, registration and all. */
static int pass_round(struct core_link *link, const struct trial *trial, size_t pass, char *buffer)
{
    struct core_transfer transfers[2 * MAX_CHUNKS];
    size_t bytes = trial->bytes[pass] / (size_t)trial->chunks;
    int count = 2 * trial->chunks, status = CORE_OK;
    struct core_wait wait = core_wait_for(-1);

    if (link->ops->pin)
        link->ops->pin(link, buffer, 2 * trial->bytes[pass], CORE_PIN_TARGET);
    for (int i = 0; i < count && status == CORE_OK; i++) {
        transfers[i] =
            (struct core_transfer){.peer = (link->rank + (i % 2 ? link->size - 1 : 1)) % link->size,
                                   .buffer = buffer + (size_t)i * bytes,
                                   .bytes = bytes};
        status = (i % 2 ? link->ops->recv : link->ops->send)(link, &transfers[i]);
    }
    for (int i = 0; i < count && status == CORE_OK; i++)
        while (status == CORE_OK && !transfers[i].done)
            if ((status = link->ops->progress(link)) == CORE_OK && !transfers[i].done)
                status = core_wait_step(&wait);
    if (status != CORE_OK)
        link->ops->abort(link);
    if (link->ops->unpin)
        link->ops->unpin(link, CORE_PIN_TARGET);
    return status;
}

static int compare_times(const void *first, const void *second)
{
    return (*(const uint64_t *)first > *(const uint64_t *)second) -
           (*(const uint64_t *)first < *(const uint64_t *)second);
}

/* Gives the median. */
static int time_link(struct core_link *link, const struct trial *trial, char *buffer,
                     uint64_t *out_ns)
{
    uint64_t ns[MAX_TIMES] = {0};
    int status = pass_round(link, trial, 0, buffer);

    for (size_t i = 0; i < trial->times * trial->passes && status == CORE_OK; i++) {
        uint64_t start_ns = core_clock_ns();

        status = pass_round(link, trial, i % trial->passes, buffer);
        ns[i / trial->passes] += core_clock_ns() - start_ns;
    }
    qsort(ns, trial->times, sizeof *ns, compare_times);
    *out_ns = ns[trial->times / 2] / trial->passes;
    return status;
}

static int time_links(struct core_link *mpi, struct core_link *rdma, char *buffer,
                      uint64_t out_ns[TRIAL_COUNT])
{
    int status = CORE_OK;

    memset(buffer, 0, 2 * LARGE_BYTES);
    for (int i = rdma ? MPI_SMALL : MPI_LARGE;
         i < (rdma ? TRIAL_COUNT : RDMA_SMALL) && status == CORE_OK; i++) {
        mpi->cut_bytes = i == MPI_CUT ? GROUP_CUT_BYTES : 0;
        status = time_link(i < RDMA_SMALL ? mpi : rdma,
                           i == MPI_SMALL || i == RDMA_SMALL ? &small : &large, buffer, &out_ns[i]);
    }
    mpi->cut_bytes = 0;
    return status;
}

static void announce(const struct group *group, const char *subject, size_t bytes, uint64_t our_ns,
                     uint64_t stock_ns, bool is_taken)
{
    if (group->rank == 0 && our_ns > 0)
        group_findings_add((struct group_finding){subject, group->roster->host_count,
                                                  bytes == SMALL_BYTES ? TINY_BYTES : bytes, bytes,
                                                  our_ns, stock_ns, !is_taken});
}

static bool wins(uint64_t our_ns, uint64_t stock_ns)
{
    return our_ns > 0 && our_ns * 100 < stock_ns * WINNING_PERCENT;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Where a link that leads at one size has lost its lead to the other, if time is linear in size.
 * Every frame must count as small. */
static size_t crossover(uint64_t small_lead_ns, uint64_t large_lead_ns)
{
    size_t parts = small_lead_ns * CORE_KIB / core_max(small_lead_ns + large_lead_ns, 1);

    return core_max(parts * (LARGE_BYTES / CORE_KIB), SMALL_BYTES + CORE_KIB);
}

/* The slowest leader sets a collective's pace. A link that nobody has timed has 0. */
static int agree(struct group *group, uint64_t ns[TRIAL_COUNT], struct group_fabric *out_fabric)
{
    int status = group_run_bare(
        group, &(struct core_call){.coll = CORE_ALLREDUCE,
                                   .send = ns,
                                   .recv = ns,
                                   .bytes = TRIAL_COUNT * sizeof *ns,
                                   .reduction = core_reduction_find(CORE_UINT64, CORE_MAX)});

    if (status != CORE_OK)
        return status;

    bool cuts = wins(ns[MPI_CUT], ns[MPI_LARGE]);
    uint64_t large_ns = ns[cuts ? MPI_CUT : MPI_LARGE];

    *out_fabric = (struct group_fabric){
        wins(ns[RDMA_SMALL], ns[MPI_SMALL]), wins(ns[RDMA_LARGE], large_ns),
        crossover(distance(ns[RDMA_SMALL], ns[MPI_SMALL]), distance(ns[RDMA_LARGE], large_ns)),
        cuts};
    announce(group, "pieces", LARGE_BYTES, ns[MPI_CUT], ns[MPI_LARGE], cuts);
    announce(group, "link", SMALL_BYTES, ns[RDMA_SMALL], ns[MPI_SMALL], out_fabric->takes_small);
    announce(group, "link", LARGE_BYTES, ns[RDMA_LARGE], large_ns, out_fabric->takes_large);
    return CORE_OK;
}

int group_fabric_measure(struct group *group, struct core_link *mpi, struct core_link *rdma,
                         struct group_fabric *out_fabric)
{
    struct core_team everyone = {group->coord, .rank = group->rank, .size = group->size};
    bool leads = group->roster->local_rank == 0;
    uint64_t ns[TRIAL_COUNT] = {0};
    char *buffer = leads ? malloc(2 * LARGE_BYTES) : NULL;
    int status = core_team_vote(
        &everyone,
        leads && !buffer ? core_fail(CORE_ERR_MEMORY, "out of memory to time the link") : CORE_OK);

    if (status == CORE_OK)
        status = core_team_vote(&everyone, buffer ? time_links(mpi, rdma, buffer, ns) : CORE_OK);
    free(buffer);
    return status == CORE_OK ? agree(group, ns, out_fabric) : status;
}
