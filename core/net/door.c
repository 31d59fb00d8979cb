#include "core/net/door.h"

#include "core/net/socket.h"
#include "core/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

static socklen_t make_address(uint64_t name, struct sockaddr_un *out_address)
{
    *out_address = (struct sockaddr_un){.sun_family = AF_UNIX};

    int bytes = snprintf(out_address->sun_path + 1, sizeof out_address->sun_path - 1,
                         "pgshim-door-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)bytes);
}

int core_door_listen(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t length = make_address(name, &address);
    int fd = core_socket_open(AF_UNIX);

    if (fd >= 0 && (bind(fd, (void *)&address, length) != 0 || listen(fd, INT_MAX) != 0))
        core_socket_close(&fd);
    return fd;
}

int core_door_connect(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t length = make_address(name, &address);
    int fd = core_socket_open(AF_UNIX);

    if (fd >= 0 && connect(fd, (void *)&address, length) != 0)
        core_socket_close(&fd);
    return fd;
}

/* A user namespace shows all users that it does not map under one number. */
static bool may_be_anyone(uid_t user)
{
    struct core_page overflow = core_text_peek("/proc/sys/kernel/overflowuid");

    return user == (overflow.text[0] ? strtoul(overflow.text, NULL, 10) : 65534) &&
           !strstr(core_text_peek("/proc/self/uid_map").text, " 4294967295");
}

bool core_door_is_own(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid() && !may_be_anyone(peer.uid);
}
