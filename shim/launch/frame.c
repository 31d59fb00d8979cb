#include "shim/launch/frame.h"

#include "core/net/socket.h"

#include <stdlib.h>

bool launch_frame_send(int fd, struct launch_frame frame, const void *body)
{
    return core_socket_write(fd, &frame, sizeof frame, body, frame.bytes) == 0;
}

char *launch_frame_receive(int fd, struct launch_frame *out_frame)
{
    if (core_socket_read(fd, out_frame, sizeof *out_frame, CORE_NO_DEADLINE) != 0)
        return NULL;

    char *body = calloc(out_frame->bytes + 1, 1);
    if (body && core_socket_read(fd, body, out_frame->bytes, CORE_NO_DEADLINE) == 0)
        return body;
    free(body);
    return NULL;
}
