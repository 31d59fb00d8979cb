#include "group/job.h"

#include "core/log.h"
#include "core/wait.h"
#include "group/hosts.h"

#include <stdio.h>
#include <stdlib.h>

static int fail_for_memory(int size)
{
    return core_fail(CORE_ERR_MEMORY, "out of memory in set-up of %d ranks", size);
}

static int take_seats(struct group_job *job, const struct core_place *places,
                      const struct group_hosts *hosts, const struct core_team *host)
{
    job->seats = calloc((size_t)job->size, sizeof *job->seats);
    job->neighbours = calloc((size_t)host->size, sizeof *job->neighbours);
    if (job->rank == 0)
        job->host_names = calloc((size_t)hosts->host_count, sizeof *job->host_names);
    if (!job->seats || !job->neighbours || (job->rank == 0 && !job->host_names))
        return fail_for_memory(job->size);
    for (int i = 0; job->host_names && i < hosts->host_count; i++)
        memcpy(job->host_names[i].text, places[hosts->leaders[i]].name, sizeof places->name);
    job->host_count = hosts->host_count;
    job->neighbour_count = host->size;
    memcpy(job->neighbours, host->members, (size_t)host->size * sizeof *job->neighbours);
    for (int rank = 0; rank < job->size; rank++) {
        job->seats[rank] =
            (struct group_seat){(unsigned)hosts->host_of[rank] & INT32_MAX, places[rank].has_gpu};
        job->has_gpu |= places[rank].has_gpu;
    }
    return CORE_OK;
}

static int settle_in(struct group_job *job, struct core_coord *coord,
                     const struct shm_sharing *sharing, const struct core_place *places,
                     const struct group_hosts *hosts)
{
    struct core_team host = group_hosts_host_team(hosts, coord);
    int status = take_seats(job, places, hosts, &host);

    /* Ranks of other groups compete for the same CPUs, so crowding is the job's matter. */
    if (core_place_is_crowded(places, job->size, job->rank)) {
        core_log(CORE_LOG_DEBUG, "ranks outnumber CPUs: waits will not spin");
        core_wait_set_crowded();
    }
    if (status != CORE_OK || !sharing || hosts->widest == 1)
        return status;
    job->arena_status = shm_arena_open(&host, places, sharing, &job->arena);
    snprintf(job->arena_failure, sizeof job->arena_failure, "%s", core_error_text());
    return core_team_out_of_step() ? job->arena_status : CORE_OK;
}

int group_job_open(struct core_coord *coord, const struct shm_sharing *sharing,
                   struct group_job *out_job)
{
    struct core_place *places = calloc((size_t)coord->size, sizeof *places);
    struct group_hosts *hosts = NULL;
    int status = places ? coord->ops->allgather(coord, core_place_here(), places, sizeof *places)
                        : fail_for_memory(coord->size);

    *out_job = (struct group_job){.rank = coord->rank, .size = coord->size};
    if (status == CORE_OK && places)
        status = group_hosts_make(places, coord->size, &hosts);
    if (status == CORE_OK && hosts)
        status = settle_in(out_job, coord, sharing, places, hosts);
    free(hosts);
    free(places);
    return status;
}

int group_job_roster_here(const struct group_job *job, const int *arena_ranks, int rank, int size,
                          struct group_roster **out_roster)
{
    int status = group_roster_make(NULL, rank, size, out_roster);

    for (int member = 0; status == CORE_OK && member < size; member++) {
        (*out_roster)->arena_ranks[member] = arena_ranks[member];
        (*out_roster)->has_gpu |= job->seats[job->neighbours[arena_ranks[member]]].has_gpu;
    }
    return status;
}

/* `seen` has a zero for each host. */
static void fill_roster(const struct group_job *job, const int *job_ranks, const int *host_of,
                        int *seen, struct group_roster *roster)
{
    for (int rank = 0; rank < roster->size; rank++) {
        roster->has_gpu |= job->seats[job_ranks[rank]].has_gpu;
        if (roster->job_ranks)
            roster->job_ranks[rank] = job_ranks[rank];
        if (roster->leaders && seen[host_of[rank]]++ == roster->local_rank)
            roster->leaders[host_of[rank]] = job_ranks[rank];
    }
    for (int local = 0; local < roster->local_count; local++)
        roster->arena_ranks[local] =
            group_index_of(job->neighbours, job->neighbour_count, job_ranks[roster->locals[local]]);
}

int group_job_roster(const struct group_job *job, const int *job_ranks, int rank, int size,
                     bool is_flat, struct group_roster **out_roster)
{
    int *host_of = calloc(2 * (size_t)size + (size_t)job->host_count, sizeof *host_of);

    if (!host_of)
        return fail_for_memory(size);

    int *numbers = host_of + 2 * (size_t)size; /* of the job's hosts, from 1 */
    for (int member = 0, hosts = 0; member < size; member++) {
        int *number = &numbers[job->seats[job_ranks[member]].host];

        if (*number == 0 || is_flat)
            *number = ++hosts;
        host_of[member] = *number - 1;
    }

    int status = group_roster_make(host_of, rank, size, out_roster);
    if (status == CORE_OK)
        fill_roster(job, job_ranks, host_of, host_of + size, *out_roster);
    free(host_of);
    return status;
}
