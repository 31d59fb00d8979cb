/* The process that is a host's PMIx server. */
#pragma once

#include "shim/launch/job.h"

/* The helper's whole life. Frames go over `frame_fd`. When `life_fd` reads empty, because the
 * leader is done or dead, it removes the job's files and exits. */
_Noreturn void launch_helper_run(const struct launch_job *job, const void *mpi_function,
                                 int frame_fd, int life_fd);
