#include "group/fabric.h"

#include "core/clock.h"
#include "core/wait.h"
#include "group/findings.h"

#include <stdlib.h>

enum { SMALL, LARGE, SIZE_COUNT };
enum { MAX_CHUNKS = 4, MAX_TIMES = 16, LARGE_BYTES = CORE_MIB };

/* Each is tried once more, first, without being timed. */
static const struct trial {
    size_t bytes;
    int chunks, times;
} trials[SIZE_COUNT] = {{64, 1, MAX_TIMES}, {LARGE_BYTES, MAX_CHUNKS, 3}};

/* As a step of a ring does it, registration and all. */
static int pass_round(struct core_link *link, const struct trial *trial, char *buffer)
{
    struct core_transfer transfers[2 * MAX_CHUNKS];
    size_t bytes = trial->bytes / (size_t)trial->chunks;
    int count = 2 * trial->chunks, status = CORE_OK;
    struct core_wait wait = core_wait_for(-1);

    if (link->ops->pin)
        link->ops->pin(link, buffer, 2 * trial->bytes, CORE_PIN_TARGET);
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

/* Gives the median of each size. A rank that is ahead finds every other message waiting, so small
 * ones are timed in pairs. */
static int time_link(struct core_link *link, char *buffer, uint64_t out_ns[SIZE_COUNT])
{
    int status = CORE_OK;

    for (int size = 0; size < SIZE_COUNT && status == CORE_OK; size++) {
        const struct trial *trial = &trials[size];
        size_t run = size == SMALL ? 2 : 1, count = (size_t)trial->times / run;
        uint64_t ns[MAX_TIMES] = {0};

        status = pass_round(link, trial, buffer);
        for (size_t i = 0; i < count * run && status == CORE_OK; i++) {
            uint64_t start_ns = core_clock_ns();

            status = pass_round(link, trial, buffer);
            ns[i / run] += core_clock_ns() - start_ns;
        }
        qsort(ns, count, sizeof *ns, compare_times);
        out_ns[size] = ns[count / 2] / run;
    }
    return status;
}

/* The slowest leader sets a collective's pace. */
static int agree(struct group *group, uint64_t ns[2][SIZE_COUNT], struct group_fabric *out_fabric)
{
    int status = group_run_bare(
        group, &(struct core_call){.coll = CORE_ALLREDUCE,
                                   .send = ns,
                                   .recv = ns,
                                   .bytes = 2 * sizeof *ns,
                                   .reduction = core_reduction_find(CORE_UINT64, CORE_MAX)});

    *out_fabric = (struct group_fabric){ns[0][SMALL] < ns[1][SMALL], ns[0][LARGE] < ns[1][LARGE]};
    for (int size = 0; size < SIZE_COUNT && status == CORE_OK && group->rank == 0; size++)
        group_findings_add((struct group_finding){
            "link", group->roster->host_count, trials[size].bytes, trials[size].bytes, ns[0][size],
            ns[1][size], ns[0][size] >= ns[1][size]});
    return status;
}

int group_fabric_measure(struct group *group, struct core_link *mpi, struct core_link *rdma,
                         struct group_fabric *out_fabric)
{
    struct core_team everyone = {group->coord, .rank = group->rank, .size = group->size};
    uint64_t ns[2][SIZE_COUNT] = {{0}};
    char *buffer = rdma ? malloc(2 * LARGE_BYTES) : NULL;
    int status = core_team_vote(
        &everyone,
        rdma && !buffer ? core_fail(CORE_ERR_MEMORY, "out of memory to time the link") : CORE_OK);

    if (status == CORE_OK) {
        if (buffer &&
            (status = time_link(mpi, memset(buffer, 0, 2 * LARGE_BYTES), ns[1])) == CORE_OK)
            status = time_link(rdma, buffer, ns[0]);
        status = core_team_vote(&everyone, status);
    }
    free(buffer);
    return status == CORE_OK ? agree(group, ns, out_fabric) : status;
}
