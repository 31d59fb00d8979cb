/* The process that is a host's PMIx server, and what it says to the leader that started it. */
#pragma once

#include "shim/launch/job.h"

enum launch_kind {
    LAUNCH_READY = 1, /* the ranks' variables: "NAME=VALUE" and a 0 each, and then another 0 */
    LAUNCH_FENCE,     /* this host's data; the leader's answer holds that of all hosts */
    LAUNCH_STOP,      /* a message, which ends the job with `exit_code` */
};

/* `bytes` of body follow it. */
struct launch_frame {
    enum launch_kind kind;
    int exit_code;
    size_t bytes;
};

bool launch_frame_send(int fd, struct launch_frame frame, const void *body);

/* The body with a 0 behind it, which the caller frees; NULL once the other end is gone. */
char *launch_frame_receive(int fd, struct launch_frame *out_frame);

/* The helper's whole life. Frames go over `frame_fd`. When `life_fd` reads empty, because the
 * leader is done or dead, it removes the job's files and exits. */
_Noreturn void launch_helper_run(const struct launch_job *job, const void *mpi_function,
                                 int frame_fd, int life_fd);
