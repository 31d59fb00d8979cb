/* TCP addresses, and sockets. Every descriptor from here is closed in a forked child, and must be
 * closed by core_socket_close. All sockets but a pair are non-blocking. */
#pragma once

#include "core/status.h"

#include <netinet/in.h>

#define CORE_HOST_BYTES 256
#define CORE_NO_DEADLINE UINT64_MAX
/* For a host on the same link to take a connection. On a wrong link nobody even refuses it. */
#define CORE_NEIGHBOUR_NS ((uint64_t)100000000)

union core_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum { CORE_MAX_ADDRESSES = 8 };

struct core_addresses {
    int count;
    union core_address at[CORE_MAX_ADDRESSES];
};

struct core_address_text {
    char text[80];
};

/* "10.0.0.1:29500", "[::1]:29500" or "[fe80::1%eth0]:29500". */
struct core_address_text core_address_text(const union core_address *address);

/* The address's 4 or 16 bytes, without the port. */
const uint8_t *core_address_bytes(const union core_address *address, size_t *out_bytes);

bool core_address_same_host(const union core_address *a, const union core_address *b);
bool core_address_is_loopback(const union core_address *address);
bool core_address_is_link_local(const union core_address *address);

/* Whether it is one of this host's, loopback included. */
bool core_address_is_mine(const union core_address *address);

/* Appends an IPv4 or IPv6 address, unless the list has it or is full. Ignores any other. */
void core_addresses_add(struct core_addresses *list, const struct sockaddr *address, int port);

/* Appends the addresses of a name or a literal. */
int core_addresses_resolve(struct core_addresses *list, const char *host, int port);

/* When PGSHIM_CONNECT_TIMEOUT will have passed, on core_clock_ns. */
uint64_t core_socket_deadline(void);

/* The time left, as poll takes it. */
int core_socket_poll_ms(uint64_t deadline_ns);

/* As the system calls: a descriptor, or -1 and errno. Listening fills in a port of 0. */
int core_socket_open(int family);
int core_socket_copy(int fd);
int core_socket_epoll(void);
int core_socket_listen(union core_address *address);
int core_socket_accept(int listener);
int core_socket_connect(const union core_address *address);

/* As socketpair. `flags` is 0 or SOCK_NONBLOCK. */
int core_socket_pair(int flags, int out_ends[2]);

/* Makes it an ordinary descriptor, for a child to inherit or for other code to close. */
void core_socket_disown(int fd);

/* For a connection whose other end never leaves data unread: gives up on a silent host in the
 * connection timeout even while sending to it. */
void core_socket_expect_reader(int fd);

/* Closes a descriptor that is not -1, and makes it -1. Keeps errno. */
void core_socket_close(int *fd);

/* The next four give 0 or an errno value; EPIPE stands for a closed connection. */

/* Waits for one of poll's events, or ETIMEDOUT. */
int core_socket_wait(int fd, short events, uint64_t deadline_ns);

/* Reads what is there, up to `bytes` in all; `*have_bytes` keeps the count. EAGAIN if short. */
int core_socket_fill(int fd, void *buffer, size_t bytes, size_t *have_bytes);

int core_socket_read(int fd, void *buffer, size_t bytes, uint64_t deadline_ns);

/* Sends `head` and then `body`, however long that takes. */
int core_socket_write(int fd, const void *head, size_t head_bytes, const void *body,
                      size_t body_bytes);

/* Words for such a value. */
const char *core_socket_cause(int error);
