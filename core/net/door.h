/* A door is a listener with no file or port, for processes of the same host: there the kernel tells
 * who is at the other end. Its sockets are like those of core/net/socket.h. */
#pragma once

#include "core/util.h"

/* A descriptor, or -1 and errno: ECONNREFUSED if this host has no such door. */
int core_door_listen(uint64_t name);
int core_door_connect(uint64_t name);

/* Whether the other end of the connection surely belongs to this process's user. */
bool core_door_is_own(int fd);
