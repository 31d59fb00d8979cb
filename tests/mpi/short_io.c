/* A preload under which pgshim's stream sockets move 1 to 40 bytes at a time, as the kernel may. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_PARTS = 2 };

/* Cuts a message from libpgshim.so, giving it `parts` in place of its own. */
static bool shorten(const void *caller, struct msghdr *message, struct iovec parts[MAX_PARTS])
{
    static unsigned seed;
    size_t room;
    Dl_info object;

    if (message->msg_control || message->msg_iovlen > MAX_PARTS || !dladdr(caller, &object) ||
        !strstr(object.dli_fname, "libpgshim.so"))
        return false;
    room = 1 + (size_t)rand_r(&seed) % 40;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        parts[i] = message->msg_iov[i];
        parts[i].iov_len = parts[i].iov_len < room ? parts[i].iov_len : room;
        room -= parts[i].iov_len;
    }
    message->msg_iov = parts;
    return true;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    __typeof__(sendmsg) *next = dlsym(RTLD_NEXT, "sendmsg");
    struct msghdr copy = *message;
    struct iovec parts[MAX_PARTS];

    shorten(__builtin_return_address(0), &copy, parts);
    return next(fd, &copy, flags);
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    __typeof__(recvmsg) *next = dlsym(RTLD_NEXT, "recvmsg");
    struct msghdr copy = *message;
    struct iovec parts[MAX_PARTS];

    return next(fd, shorten(__builtin_return_address(0), &copy, parts) ? &copy : message, flags);
}
