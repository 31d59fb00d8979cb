#include "shim/start/transport/host.h"

#include "core/parse.h"
#include "mpi/library.h"
#include "shim/launch/job.h"
#include "shim/launch/launch.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* -1 if it is none. */
static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    long long number;

    return text && core_parse_int(text, &number) && number >= 0 && number <= INT_MAX ? (int)number
                                                                                     : -1;
}

/* From a list such as "8(x3),4". Without a PMI, each task is a job of its own. */
static int slurm_ranks_here(void)
{
    char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    long node = number_in("SLURM_NODEID");
    int rank = number_in(getenv("PMIX_RANK") ? "PMIX_RANK" : "PMI_RANK");

    if (!list || node < 0 || rank < 0 || rank != number_in("SLURM_PROCID"))
        return -1;
    do {
        long ranks = strtol(list, &list, 10);

        node -= strncmp(list, "(x", 2) == 0 ? strtol(list + 2, &list, 10) : 1;
        if (node < 0)
            return ranks <= INT_MAX ? (int)ranks : -1;
    } while ((list = strchr(list, ',')) && *++list);
    return -1;
}

/* Hydra names no job, but one process makes the sockets of a host's ranks. */
static uint64_t job_of_launcher(void)
{
    static const char *const variables[] = {"PMIX_NAMESPACE", "PMI_PORT", "SLURM_JOB_ID",
                                            "SLURM_STEP_ID"};
    struct ucred maker = {0};

    getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker});
    uint64_t job = (uint64_t)maker.pid;

    for (size_t i = 0; i < CORE_LENGTH(variables); i++) {
        const char *text = getenv(variables[i]);

        job = core_hash(job, text, text ? strlen(text) : 0);
    }
    return job;
}

int shim_host_find(struct shim_host *out_host)
{
    const struct launch_job *job = launch_own_job();
    /* The other family's variables are those of a job that has started this one. */
    bool is_open_mpi = mpi_library_find().family == MPI_FAMILY_OMPI;
    int ranks = number_in(is_open_mpi ? "OMPI_COMM_WORLD_LOCAL_SIZE" : "MPI_LOCALNRANKS"), size;

    if (job) {
        ranks = group_hosts_width(job->hosts, job->hosts->host_of[job->coord->rank]);
        size = job->coord->size;
    } else if (ranks > 0) {
        size = number_in(is_open_mpi ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE");
    } else if ((ranks = slurm_ranks_here()) > 0) {
        size = number_in("SLURM_STEP_NUM_TASKS");
    } else {
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "the launcher does not say how many ranks a host has");
    }

    uint64_t key = job ? core_hash(0, job->name, strlen(job->name)) : job_of_launcher();

    *out_host = (struct shim_host){ranks, ranks == size, (uint32_t)core_mix(key, 0)};
    return CORE_OK;
}
