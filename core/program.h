/* What this process is, as its user and its site know it. */
#pragma once

#include "core/util.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* The file that was started, less its folder. Unlike argv[0], it never holds arguments. */
static inline const char *core_program_name(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN), *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* The scheduler's id for the job, or NULL. */
static inline const char *core_program_job(void)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"};
    const char *job = NULL;

    for (size_t i = 0; !job && i < CORE_LENGTH(variables); i++)
        job = getenv(variables[i]);
    return job;
}
