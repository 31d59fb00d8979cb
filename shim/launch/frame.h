/* What a host's PMIx server and the leader that started it say to each other. */
#pragma once

#include "core/util.h"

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
