#include "core/net/socket.h"

#include "core/clock.h"
#include "core/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static bool is_v4(const union core_address *address)
{
    return address->any.sa_family == AF_INET;
}

static socklen_t length_of(const union core_address *address)
{
    return is_v4(address) ? sizeof address->v4 : sizeof address->v6;
}

const uint8_t *core_address_bytes(const union core_address *address, size_t *out_bytes)
{
    *out_bytes = is_v4(address) ? sizeof address->v4.sin_addr : sizeof address->v6.sin6_addr;
    return is_v4(address) ? (const uint8_t *)&address->v4.sin_addr : address->v6.sin6_addr.s6_addr;
}

struct core_address_text core_address_text(const union core_address *address)
{
    struct core_address_text result;
    char host[INET6_ADDRSTRLEN] = "?", zone[1 + IF_NAMESIZE] = "";
    size_t bytes;

    inet_ntop(address->any.sa_family, core_address_bytes(address, &bytes), host, sizeof host);
    if (core_address_is_link_local(address) && if_indextoname(address->v6.sin6_scope_id, zone + 1))
        zone[0] = '%';
    snprintf(result.text, sizeof result.text, is_v4(address) ? "%s%s:%d" : "[%s%s]:%d", host, zone,
             ntohs(address->v4.sin_port));
    return result;
}

bool core_address_same_host(const union core_address *a, const union core_address *b)
{
    size_t a_bytes, b_bytes;
    const uint8_t *left = core_address_bytes(a, &a_bytes), *right = core_address_bytes(b, &b_bytes);

    return a_bytes == b_bytes && memcmp(left, right, a_bytes) == 0;
}

bool core_address_is_loopback(const union core_address *address)
{
    return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                          : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool core_address_is_link_local(const union core_address *address)
{
    return !is_v4(address) && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

static bool take_address(union core_address *out, const struct sockaddr *address)
{
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return false;
    *out = (union core_address){.v6 = {.sin6_family = address->sa_family}};
    memcpy(out, address, length_of(out));
    return true;
}

bool core_address_is_mine(const union core_address *address)
{
    struct ifaddrs *interfaces;
    bool mine = core_address_is_loopback(address);

    if (mine || getifaddrs(&interfaces) != 0)
        return mine;
    for (const struct ifaddrs *entry = interfaces; entry && !mine; entry = entry->ifa_next) {
        union core_address own;

        mine = take_address(&own, entry->ifa_addr) && core_address_same_host(&own, address);
    }
    freeifaddrs(interfaces);
    return mine;
}

void core_addresses_add(struct core_addresses *list, const struct sockaddr *address, int port)
{
    union core_address added;

    if (list->count == CORE_MAX_ADDRESSES || !take_address(&added, address))
        return;
    added.v4.sin_port = htons((uint16_t)port); /* both families keep it there */
    for (int i = 0; i < list->count; i++)
        if (core_address_same_host(&list->at[i], &added) &&
            list->at[i].v6.sin6_scope_id == added.v6.sin6_scope_id)
            return;
    list->at[list->count++] = added;
}

/* A name service gives a link-local address without its zone, so it may lie on any link. */
static void add_on_every_link(struct core_addresses *list, union core_address address, int port)
{
    struct ifaddrs *interfaces;

    if (getifaddrs(&interfaces) != 0)
        return;
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        union core_address own;

        if (take_address(&own, entry->ifa_addr) && core_address_is_link_local(&own)) {
            address.v6.sin6_scope_id = own.v6.sin6_scope_id;
            core_addresses_add(list, &address.any, port);
        }
    }
    freeifaddrs(interfaces);
}

int core_addresses_resolve(struct core_addresses *list, const char *host, int port)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    int error = getaddrinfo(host, NULL, &hints, &found);

    if (error)
        return core_fail(CORE_ERR_SYSTEM, "cannot resolve %s: %s", host, gai_strerror(error));
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) {
        union core_address address;

        if (take_address(&address, entry->ai_addr) && core_address_is_link_local(&address) &&
            address.v6.sin6_scope_id == 0)
            add_on_every_link(list, address, port);
        else
            core_addresses_add(list, entry->ai_addr, port);
    }
    freeaddrinfo(found);
    return list->count > 0 ? CORE_OK
                           : core_fail(CORE_ERR_SYSTEM,
                                       "%s is link-local, and this host has no such address", host);
}

uint64_t core_socket_deadline(void)
{
    double seconds = core_settings.connect_timeout_s;

    return seconds > 0 ? core_clock_ns() + (uint64_t)(seconds * CORE_NS_PER_S) : CORE_NO_DEADLINE;
}

int core_socket_poll_ms(uint64_t deadline_ns)
{
    uint64_t now_ns = core_clock_ns();

    if (deadline_ns == CORE_NO_DEADLINE)
        return -1;
    return deadline_ns <= now_ns ? 0 : (int)core_min((deadline_ns - now_ns) / 1000000 + 1, INT_MAX);
}

/*
 * A child that kept our descriptors would hide this process's death from its peers, or hold a port.
 * A descriptor and its bit change together under the lock, which a fork takes: so at any moment the
 * child closes all of ours, and none of the program's.
 */
enum { MAX_DESCRIPTORS = 1 << 20 };
static uint64_t owned[MAX_DESCRIPTORS / 64];
static pthread_mutex_t owned_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_owned(void)
{
    pthread_mutex_lock(&owned_lock);
}

static void unlock_owned(void)
{
    pthread_mutex_unlock(&owned_lock);
}

static void close_owned(void)
{
    for (size_t word = 0; word < CORE_LENGTH(owned); word++)
        for (; owned[word]; owned[word] &= owned[word] - 1)
            close((int)word * 64 + __builtin_ctzll(owned[word]));
    unlock_owned();
}

static void watch_forks(void)
{
    pthread_atfork(lock_owned, unlock_owned, close_owned);
}

static void begin_change(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_forks);
    lock_owned();
}

static void mark(int fd, bool is_owned)
{
    if (fd >= 0 && fd < MAX_DESCRIPTORS)
        owned[fd / 64] = (owned[fd / 64] & ~((uint64_t)1 << fd % 64)) | (uint64_t)is_owned
                                                                            << fd % 64;
}

/* Ends the change that made the descriptor. */
static int claim(int fd)
{
    mark(fd, true);
    unlock_owned();
    return fd;
}

void core_socket_disown(int fd)
{
    begin_change();
    mark(fd, false);
    unlock_owned();
}

void core_socket_close(int *fd)
{
    int saved_errno = errno;

    if (*fd < 0)
        return;
    begin_change();
    mark(*fd, false);
    close(*fd);
    unlock_owned();
    *fd = -1;
    errno = saved_errno;
}

int core_socket_open(int family)
{
    begin_change();
    return claim(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int core_socket_pair(int flags, int out_ends[2])
{
    begin_change();
    int result = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0, out_ends);

    for (int i = 0; i < 2 && result == 0; i++)
        mark(out_ends[i], true);
    unlock_owned();
    return result;
}

int core_socket_copy(int fd)
{
    begin_change();
    return claim(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

int core_socket_epoll(void)
{
    begin_change();
    return claim(epoll_create1(EPOLL_CLOEXEC));
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* A sixth of the connection timeout, rounded up. */
static int probe_interval_s(void)
{
    return (int)((core_settings.connect_timeout_s + 5.999) / 6);
}

/*
 * Accepted sockets inherit these options. Keep-alive gives up on a vanished host after about the
 * connection timeout. TCP_USER_TIMEOUT would also give up on a peer that is merely slow to read.
 */
static int new_socket(const union core_address *address)
{
    int fd = core_socket_open(address->any.sa_family);
    int probe_s = probe_interval_s();

    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, probe_s > 0);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 2 * probe_s);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, probe_s);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 4);
    return fd;
}

void core_socket_expect_reader(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 6000 * probe_interval_s());
}

int core_socket_listen(union core_address *address)
{
    socklen_t length = length_of(address);
    int fd = new_socket(address);

    if (fd < 0)
        return -1;
    if (!is_v4(address))
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(fd, &address->any, length) != 0 || listen(fd, INT_MAX) != 0 ||
        getsockname(fd, &address->any, &length) != 0)
        core_socket_close(&fd);
    return fd;
}

int core_socket_accept(int listener)
{
    begin_change();
    return claim(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int core_socket_connect(const union core_address *address)
{
    union core_address own = *address;
    socklen_t length = length_of(address);
    int fd = new_socket(address);

    if (fd < 0)
        return -1;
    if (connect(fd, &address->any, length) != 0 && errno != EINPROGRESS && errno != EINTR) {
        core_socket_close(&fd);
    } else if (getsockname(fd, &own.any, &length) == 0 && core_address_same_host(&own, address) &&
               own.v4.sin_port == address->v4.sin_port) {
        /* Nobody listens, and the kernel drew that very port for this end. */
        core_socket_close(&fd);
        errno = ECONNREFUSED;
    }
    return fd;
}

int core_socket_wait(int fd, short events, uint64_t deadline_ns)
{
    for (;;) {
        int left_ms = core_socket_poll_ms(deadline_ns);
        int ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, left_ms);

        if (ready > 0)
            return 0;
        if (ready < 0 && errno != EINTR)
            return errno;
        if (left_ms == 0)
            return ETIMEDOUT;
    }
}

int core_socket_fill(int fd, void *buffer, size_t bytes, size_t *have_bytes)
{
    while (*have_bytes < bytes) {
        ssize_t got = recv(fd, (char *)buffer + *have_bytes, bytes - *have_bytes, MSG_DONTWAIT);

        if (got > 0)
            *have_bytes += (size_t)got;
        else if (got == 0)
            return EPIPE;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int core_socket_read(int fd, void *buffer, size_t bytes, uint64_t deadline_ns)
{
    size_t have_bytes = 0;
    int error;

    while ((error = core_socket_fill(fd, buffer, bytes, &have_bytes)) == EAGAIN)
        if ((error = core_socket_wait(fd, POLLIN, deadline_ns)) != 0)
            break;
    return error;
}

static int write_all(int fd, const char *data, size_t bytes, int flags)
{
    int error = 0;

    while (bytes > 0 && !error) {
        ssize_t sent = send(fd, data, bytes, flags | MSG_NOSIGNAL | MSG_DONTWAIT);

        if (sent >= 0) {
            data += sent;
            bytes -= (size_t)sent;
        } else if (errno == EAGAIN) {
            error = core_socket_wait(fd, POLLOUT, CORE_NO_DEADLINE);
        } else if (errno != EINTR) {
            error = errno;
        }
    }
    return error;
}

int core_socket_write(int fd, const void *head, size_t head_bytes, const void *body,
                      size_t body_bytes)
{
    int error = write_all(fd, head, head_bytes, body_bytes ? MSG_MORE : 0);

    return error ? error : write_all(fd, body, body_bytes, 0);
}

const char *core_socket_cause(int error)
{
    if (error == EPIPE || error == ECONNRESET)
        return "the connection closed";
    if (error == EMFILE)
        return "too many open files; raise ulimit -n";
    return strerror(error);
}
