/*
 * The team's first rank makes an unnamed file in /dev/shm and passes its descriptor to the others
 * over abstract sockets. Unlike /proc/PID/fd, that also works between containers that differ in
 * their PID or user namespace.
 */
#include "shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#define DIRECTORY "/dev/shm"

struct offer {
    char address[8];  /* that the kernel gave the rank's socket */
    uint64_t file_id; /* from the first rank: the inode, by which the others know the file */
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

enum { ADDRESS_BYTES = 6 }; /* a zero and five hexadecimal digits; see "Autobind" in unix(7) */

static int system_failure(const char *action)
{
    return core_fail(CORE_ERR_SYSTEM, "cannot %s for shared memory: %s", action, strerror(errno));
}

/* MPIs touch their own shared memory late, and die of SIGBUS if there is no room for it by then. */
int shm_segment_check_room(size_t bytes)
{
    struct statvfs room;

    if (statvfs(DIRECTORY, &room) != 0)
        return system_failure("examine " DIRECTORY);

    size_t free_bytes = room.f_bavail * room.f_frsize;
    size_t spare_bytes = core_min(room.f_blocks * room.f_frsize / 2, CORE_GIB);

    if (room.f_blocks == 0 || free_bytes >= bytes + spare_bytes) /* no blocks means no limit */
        return CORE_OK;
    return core_fail(CORE_ERR_SYSTEM,
                     "cannot take %zu KiB of " DIRECTORY ": %zu KiB are free, and %zu KiB are left "
                     "to others; make room there, or enlarge it",
                     bytes / CORE_KIB, free_bytes / CORE_KIB, spare_bytes / CORE_KIB);
}

/*
 * A store of ours would show a full file system as SIGBUS, where one of the kernel's gives EFAULT.
 * sigpending is the cheapest call that stores. fallocate would need a descriptor, which a program
 * might close and reuse.
 */
int shm_segment_reserve(char *start, size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize();

    for (char *at = start; at < start + bytes; at += page_bytes - (uintptr_t)at % page_bytes)
        if (sigpending((sigset_t *)at) != 0)
            return core_fail(CORE_ERR_SYSTEM,
                             "cannot reserve %zu KiB in " DIRECTORY "; make room there",
                             bytes / CORE_KIB);
    return CORE_OK;
}

static int create_file(size_t bytes, struct offer *offer, int *out_fd)
{
    struct stat file;

    *out_fd = open(DIRECTORY, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*out_fd < 0 || fstat(*out_fd, &file) != 0 || ftruncate(*out_fd, (off_t)bytes) != 0)
        return system_failure("create a file in " DIRECTORY);
    offer->file_id = file.st_ino;
    return CORE_OK;
}

static int open_inbox(struct offer *offer, int *out_inbox)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;

    *out_inbox = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (*out_inbox < 0 || bind(*out_inbox, (void *)&address, sizeof address.sun_family) != 0 ||
        getsockname(*out_inbox, (void *)&address, &length) != 0)
        return system_failure("open a socket");
    memcpy(offer->address, address.sun_path, ADDRESS_BYTES);
    return CORE_OK;
}

/* A socket for each peer, because one may have only so many messages unread. The message has
 * a byte of data, since qemu-user drops one that has none. */
static int send_file(int fd, const struct offer *to)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    union control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_name = &address,
                             .msg_namelen = sizeof address.sun_family + ADDRESS_BYTES,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int status = CORE_OK, outbox = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (outbox < 0)
        return system_failure("open a socket");
    memcpy(address.sun_path, to->address, ADDRESS_BYTES);
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    if (sendmsg(outbox, &message, MSG_DONTWAIT) < 0)
        status = system_failure("pass a descriptor");
    close(outbox);
    return status;
}

static int receive_file(int inbox, uint64_t file_id, int *out_fd)
{
    union control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    struct stat file, directory;

    if (recvmsg(inbox, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return system_failure("receive a descriptor");
    if (control.header.cmsg_type != SCM_RIGHTS)
        return core_fail(CORE_ERR_SYSTEM, "no descriptor came for shared memory; raise ulimit -n");
    memcpy(out_fd, CMSG_DATA(&control.header), sizeof *out_fd);
    if (fstat(*out_fd, &file) != 0 || stat(DIRECTORY, &directory) != 0)
        return system_failure("examine a file");
    if (file.st_ino != file_id || file.st_dev != directory.st_dev)
        return core_fail(CORE_ERR_SYSTEM, "another process wrote to the shared-memory socket");
    return CORE_OK;
}

static int map_file(int fd, size_t bytes, struct shm_segment *segment)
{
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (base == MAP_FAILED)
        return system_failure("map a file");
    *segment = (struct shm_segment){base, bytes};
    /* A child that outlives the job must not keep the pages, nor a core dump fill the holes. */
    (void)madvise(base, bytes, MADV_DONTFORK);
    (void)madvise(base, bytes, MADV_DONTDUMP);
    return CORE_OK;
}

int shm_segment_open(const struct core_team *team, int status, size_t bytes, size_t reserved_bytes,
                     struct shm_segment *out_segment)
{
    bool shares = team->size > 1, first = team->rank == 0;
    struct offer mine = {0}, *offers = calloc((size_t)team->size + 1, sizeof mine);
    int fd = -1, inbox = -1;

    *out_segment = (struct shm_segment){0};
    if (!offers) {
        status = core_fail(CORE_ERR_SYSTEM, "out of memory for the sockets' addresses of %d ranks",
                           team->size);
        return core_team_exchange(team, status, NULL, NULL, sizeof mine);
    }
    if (status == CORE_OK && shares)
        status = first ? create_file(bytes, &mine, &fd) : open_inbox(&mine, &inbox);
    status = core_team_exchange(team, status, &mine, offers, sizeof mine);
    if (status != CORE_OK)
        goto close_files;

    for (int peer = 1; first && peer < team->size && status == CORE_OK; peer++)
        status = send_file(fd, &offers[peer]);
    status = core_team_vote(team, status);
    if (status != CORE_OK)
        goto close_files;

    if (shares && !first)
        status = receive_file(inbox, offers[0].file_id, &fd);
    if (shares && status == CORE_OK)
        status = map_file(fd, bytes, out_segment);
    if (shares && first && status == CORE_OK)
        status = shm_segment_reserve(out_segment->base, reserved_bytes);
    status = core_team_vote(team, status);
close_files:
    if (inbox >= 0)
        close(inbox);
    if (fd >= 0)
        close(fd);
    free(offers);
    if (status != CORE_OK)
        shm_segment_close(out_segment);
    return status;
}

void shm_segment_close(struct shm_segment *segment)
{
    if (segment->base)
        munmap(segment->base, segment->bytes);
    *segment = (struct shm_segment){0};
}
