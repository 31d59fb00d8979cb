#include "shim/launch/launch.h"

#include "coord/star.h"
#include "core/log.h"
#include "core/net/token.h"
#include "core/parse.h"
#include "core/settings.h"
#include "core/thread.h"
#include "shim/launch/job.h"
#include "shim/start/site.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_NUMBER LLONG_MIN

static struct launch_job job;
static const struct launch_manager *manager; /* NULL unless the shim launched this job */
static pthread_t server;
static pid_t owner;

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && value[strspn(value, " \t\r\n")];
}

static long long number_in(const char *variable)
{
    const char *text = getenv(variable);
    long long value;

    return text && core_parse_int(text, &value) ? value : NO_NUMBER;
}

/* Scripts also set these to say "not distributed", or for ends of their own. Values that hint at
 * another rank do ask for a job, even if the rest is missing or wrong. */
static bool asks_for_job(void)
{
    long long rank = number_in("RANK"), size = number_in("WORLD_SIZE");

    if ((rank != NO_NUMBER && rank < 0) || (size != NO_NUMBER && size < 1))
        return false;
    return size > 1 || rank > 0 || (rank == 0 && is_set("WORLD_SIZE"));
}

/* Slurm's variables alone also reach a batch script, a shell and the workers of torchrun. */
static bool has_launcher(void)
{
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "PMI_FD", "PMI_PORT",
                                            "OMPI_COMM_WORLD_SIZE"};

    for (size_t i = 0; i < CORE_LENGTH(variables); i++)
        if (is_set(variables[i]))
            return true;
    return is_set("SLURM_STEP_ID") && !is_set("TORCHELASTIC_RUN_ID") &&
           (number_in("SLURM_STEP_NUM_TASKS") > 1 || number_in("SLURM_TASK_PID") == getpid());
}

static void describe_job(void)
{
    struct core_coord *coord = job.coord;
    uint64_t id[2];

    job.places = launch_need(&job, calloc((size_t)coord->size, sizeof *job.places));
    if (core_token_random(id, sizeof id) != CORE_OK ||
        coord->ops->allgather(coord, core_place_here(), job.places, sizeof *job.places) !=
            CORE_OK ||
        coord_star_broadcast(coord, id, sizeof id, 0) != CORE_OK ||
        group_hosts_make(job.places, coord->size, &job.hosts) != CORE_OK)
        launch_stop(&job, 1, "%s", core_error_text());
    snprintf(job.name, sizeof job.name, "pgshim-%016" PRIx64 "%016" PRIx64, id[0], id[1]);
}

static void *serve(void *unused)
{
    manager->serve(&job);
    return unused;
}

void launch_begin(enum launch_protocol protocol, const void *mpi_function)
{
    if (manager || !asks_for_job() || has_launcher())
        return;
    shim_site_load(); /* the handshake reports a malformed value */
    if (!core_settings.env_init)
        return;
    if (coord_bootstrap_open(&job.coord) != CORE_OK) {
        launch_print_error(&job);
        exit(1);
    }
    core_log_set_rank(job.coord->rank);
    setenv("PGSHIM_ENV_INIT", "0", 1); /* for this rank's children */

#ifndef HAVE_PMIX
    if (protocol == LAUNCH_PMIX)
        launch_stop(&job, 1,
                    "this pgshim was built without PMIx's headers, which it needs to start Open "
                    "MPI from RANK and WORLD_SIZE; use mpirun, or rebuild with --with-pmix");
    manager = &launch_pmi;
#else
    manager = protocol == LAUNCH_PMIX ? &launch_pmix : &launch_pmi;
#endif
    owner = getpid();
    describe_job();
    manager->open(&job, mpi_function);
    if (core_thread_start(&server, "pgshim-launch", serve, NULL) != CORE_OK)
        launch_stop(&job, 1, "%s", core_error_text());
}

const struct launch_job *launch_own_job(void)
{
    return manager ? &job : NULL;
}

bool launch_confirm(int rank, int size)
{
    if (!manager)
        return false;
    launch_unset_variables();
    if (rank != job.coord->rank || size != job.coord->size)
        launch_stop(&job, 1,
                    "this MPI did not take pgshim for its process manager: it made rank %d of %d "
                    "into rank %d of %d; start the program with mpirun",
                    job.coord->rank, job.coord->size, rank, size);
    job.has_started = true;
    return true;
}

void launch_end(void)
{
    if (!manager || getpid() != owner)
        return;
    manager->finish();
    pthread_join(server, NULL);
    launch_linger(&job); /* ranks that only listen have been done from the start */
    manager->close();
    manager = NULL;
    job.coord->ops->close(job.coord);
    free(job.hosts);
    free(job.places);
    job = (struct launch_job){0};
}
