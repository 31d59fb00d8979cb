#include "shim/start/transport/ballot.h"

#include "core/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The first rank needs a moment between bind and listen. */
enum { TRIES = 50, PAUSE_US = 2000 };

static int own_socket = -1;

static int disagree(void)
{
    return core_fail(CORE_ERR_PEER, "another rank of this host does not take the same settings");
}

/* All of sun_path is the name. */
static struct sockaddr_un address_of(const struct shim_host *host)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "pgshim-transport-%u-%08x",
             geteuid(), host->job);
    return address;
}

static bool is_first(const struct sockaddr_un *address)
{
    own_socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return bind(own_socket, (const struct sockaddr *)address, sizeof *address) == 0;
}

static bool is_own_user(int connection)
{
    struct ucred peer;

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static bool reach_first(const struct sockaddr_un *address)
{
    for (int i = 0; i < TRIES; i++) {
        if (connect(own_socket, (const struct sockaddr *)address, sizeof *address) == 0)
            return is_own_user(own_socket);
        usleep(PAUSE_US);
    }
    return false;
}

static bool is_readable_by(int fd, uint64_t deadline_ns)
{
    for (uint64_t now_ns; (now_ns = core_clock_ns()) < deadline_ns;)
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)((deadline_ns - now_ns) / 1000000) + 1) >
            0)
            return true;
    return false;
}

static bool says(int connection, uint64_t choice)
{
    uint64_t theirs;

    return TEMP_FAILURE_RETRY(recv(connection, &theirs, sizeof theirs, 0)) == sizeof theirs &&
           theirs == choice;
}

static bool say(int connection, uint64_t choice)
{
    return TEMP_FAILURE_RETRY(send(connection, &choice, sizeof choice, MSG_NOSIGNAL)) > 0;
}

/* Those that have connected and not been heard get their no too. */
static void stop_listening(void)
{
    shutdown(own_socket, SHUT_RDWR);
    for (int connection; (connection = accept4(own_socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        close(connection);
}

static int count_votes(int others, uint64_t choice, double limit_s)
{
    uint64_t deadline_ns = core_clock_ns() + (uint64_t)(limit_s * CORE_NS_PER_S);
    int *voters = calloc((size_t)others, sizeof *voters), count = 0, status = CORE_OK;

    if (!voters || listen(own_socket, others) != 0 || fcntl(own_socket, F_SETFL, O_NONBLOCK) != 0)
        status = core_fail(CORE_ERR_SYSTEM, "cannot listen for this host's ranks: %m");
    while (status == CORE_OK && count < others) {
        if (!is_readable_by(own_socket, deadline_ns)) {
            status = core_fail(CORE_ERR_TIMEOUT,
                               "only %d of this host's %d ranks came to MPI_Init with them in %g s",
                               count + 1, others + 1, limit_s);
            break;
        }
        int voter = voters[count++] = accept4(own_socket, NULL, NULL, SOCK_CLOEXEC);

        if (!is_own_user(voter) || !is_readable_by(voter, deadline_ns) || !says(voter, choice))
            status = disagree();
    }
    for (int i = 0; i < count; i++) {
        if (status == CORE_OK)
            say(voters[i], choice);
        close(voters[i]);
    }
    stop_listening();
    free(voters);
    return status;
}

int shim_ballot_vote(const struct shim_host *host, uint64_t choice, double limit_s)
{
    struct sockaddr_un address = address_of(host);

    if (is_first(&address))
        return count_votes(host->ranks - 1, choice, limit_s);
    return reach_first(&address) && say(own_socket, choice) && says(own_socket, choice)
               ? CORE_OK
               : disagree();
}

void shim_ballot_refuse(const struct shim_host *host)
{
    struct sockaddr_un address = address_of(host);

    if (is_first(&address))
        return;
    /* If this comes before its listen, the first rank waits out its limit. */
    (void)connect(own_socket, (const struct sockaddr *)&address, sizeof address);
    shim_ballot_end();
}

void shim_ballot_end(void)
{
    if (own_socket >= 0)
        close(own_socket);
    own_socket = -1;
}
