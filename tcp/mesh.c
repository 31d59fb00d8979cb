#include "tcp/mesh.h"

#include "core/clock.h"
#include "core/settings.h"
#include "core/wait.h"
#include "tcp/network.h"

#include <stdlib.h>

enum {
    /* Up to here all pairs connect at once, so that nobody has to keep listening. */
    FULL_MESH_RANKS = 8,
    TRIES_AN_ADDRESS = 4,
};

struct attempt {
    int peer, tries;
    struct tcp_ways addresses;
    struct core_dial dial;
    uint64_t turn_ns; /* when an address that has not answered gives way to the next */
};

static enum core_dial_state start_dial(const struct tcp_mesh *mesh, struct attempt *attempt)
{
    struct core_greeting greeting = {.job = mesh->id, .rank = mesh->rank, .size = mesh->size};
    int count = attempt->addresses.count, round = attempt->tries / count;
    const union core_address *address = &attempt->addresses.at[attempt->tries++ % count];
    double share_s = core_settings.connect_timeout_s / (TRIES_AN_ADDRESS * count);
    uint64_t turn_ns = (uint64_t)((share_s > 2 ? share_s : 2) * CORE_NS_PER_S);

    if (core_address_is_link_local(address))
        turn_ns = core_min(turn_ns, CORE_NEIGHBOUR_NS << 2 * round);
    attempt->turn_ns = core_clock_ns() + turn_ns;
    return core_dial_start(&attempt->dial, address, &greeting, &mesh->secret);
}

static int step_attempt(struct tcp_mesh *mesh, struct attempt *attempt)
{
    struct core_dial *dial = &attempt->dial;

    if (attempt->addresses.count == 0)
        return core_fail(CORE_ERR_PEER,
                         "cannot connect to rank %d: it has no address that this host lacks; "
                         "check PGSHIM_TCP_INTERFACE",
                         mesh->names[attempt->peer]);

    enum core_dial_state state = dial->fd < 0 ? start_dial(mesh, attempt) : core_dial_step(dial);
    if (state == CORE_DIAL_DONE) {
        mesh->fds[attempt->peer] = dial->fd;
        dial->fd = -1;
        return CORE_OK;
    }
    if (state == CORE_DIAL_PENDING) {
        if (core_clock_ns() < attempt->turn_ns || core_dial_is_connected(dial))
            return CORE_OK;
        core_socket_close(&dial->fd);
        core_error_set("%s: no answer; check firewalls, or set PGSHIM_TCP_INTERFACE",
                       core_address_text(&dial->address).text);
    }
    if (attempt->tries < TRIES_AN_ADDRESS * attempt->addresses.count)
        return CORE_OK;
    return core_fail(CORE_ERR_PEER, "cannot connect to rank %d at %s", mesh->names[attempt->peer],
                     core_error_text());
}

static int admit(struct tcp_mesh *mesh)
{
    struct core_greeting greeting;
    int fd, status = core_gate_admit(mesh->gate, &fd, &greeting);

    if (fd < 0)
        return status;
    if (greeting.rank <= mesh->rank || greeting.rank >= mesh->size ||
        mesh->fds[greeting.rank] >= 0) {
        core_socket_close(&fd);
        return CORE_OK;
    }
    mesh->fds[greeting.rank] = fd;
    if (--mesh->callers_left == 0) {
        core_gate_close(mesh->gate);
        mesh->gate = NULL;
    }
    return CORE_OK;
}

static int first_missing(const struct tcp_mesh *mesh, const int *peers, int peer_count)
{
    for (int i = 0; i < peer_count; i++)
        if (peers[i] != mesh->rank && mesh->fds[peers[i]] < 0)
            return peers[i];
    return -1;
}

static int plan_attempts(const struct tcp_mesh *mesh, const int *peers, int peer_count,
                         struct attempt *attempts)
{
    int count = 0;

    for (int i = 0; i < peer_count; i++) {
        const struct tcp_endpoint *theirs = &mesh->endpoints[peers[i]];
        bool planned = peers[i] >= mesh->rank || mesh->fds[peers[i]] >= 0;

        for (int j = 0; j < count && !planned; j++)
            planned = attempts[j].peer == peers[i];
        if (planned)
            continue;
        attempts[count] = (struct attempt){.peer = peers[i], .dial.fd = -1};
        tcp_network_find_ways(&theirs->addresses,
                              theirs->network == mesh->endpoints[mesh->rank].network,
                              &attempts[count++].addresses);
    }
    return count;
}

static int connect_by(struct tcp_mesh *mesh, const int *peers, int peer_count, uint64_t deadline_ns)
{
    struct core_wait wait = core_wait_for(first_missing(mesh, peers, peer_count));
    if (wait.peer < 0)
        return CORE_OK;

    struct attempt *attempts = calloc((size_t)peer_count, sizeof *attempts);
    if (!attempts)
        return core_fail(CORE_ERR_MEMORY, "out of memory for %d TCP connections", peer_count);

    int count = plan_attempts(mesh, peers, peer_count, attempts), status = CORE_OK;
    core_wait_skip_spin(&wait);
    while (status == CORE_OK && (wait.peer = first_missing(mesh, peers, peer_count)) >= 0) {
        if (core_clock_ns() > deadline_ns)
            status = core_fail(CORE_ERR_TIMEOUT,
                               "no TCP connection with rank %d in %g s; check firewalls, or set "
                               "PGSHIM_TCP_INTERFACE",
                               mesh->names[wait.peer], core_settings.connect_timeout_s);
        for (int i = 0; i < count && status == CORE_OK; i++)
            if (mesh->fds[attempts[i].peer] < 0)
                status = step_attempt(mesh, &attempts[i]);
        if (status == CORE_OK && mesh->gate)
            status = admit(mesh);
        if (status == CORE_OK)
            status = core_wait_step(&wait);
    }
    for (int i = 0; i < count; i++)
        core_socket_close(&attempts[i].dial.fd);
    free(attempts);
    return status;
}

int tcp_mesh_connect(struct tcp_mesh *mesh, const int *peers, int peer_count)
{
    return connect_by(mesh, peers, peer_count, CORE_NO_DEADLINE);
}

static int connect_first_peers(struct tcp_mesh *mesh)
{
    int peers[FULL_MESH_RANKS] = {(mesh->rank + 1) % mesh->size,
                                  (mesh->rank + mesh->size - 1) % mesh->size};

    if (mesh->size > FULL_MESH_RANKS)
        return connect_by(mesh, peers, 2, core_socket_deadline());
    for (int rank = 0; rank < mesh->size; rank++)
        peers[rank] = rank;
    return connect_by(mesh, peers, mesh->size, core_socket_deadline());
}

static int allocate(struct tcp_mesh *mesh, const struct core_team *team)
{
    size_t size = (size_t)team->size;

    mesh->fds = malloc(size * sizeof *mesh->fds);
    mesh->names = malloc(size * sizeof *mesh->names);
    mesh->endpoints = malloc(size * sizeof *mesh->endpoints);
    if (!mesh->fds || !mesh->names || !mesh->endpoints)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a TCP link of %d ranks", team->size);
    mesh->rank = team->rank;
    mesh->size = team->size;
    mesh->callers_left = team->size - 1 - team->rank;
    for (int rank = 0; rank < team->size; rank++) {
        mesh->fds[rank] = -1;
        mesh->names[rank] = core_team_member(team, rank);
    }
    return CORE_OK;
}

/* Agrees on the link's id and secret, which only its ranks know, and learns whether loopback
 * reaches all. */
static int introduce(struct tcp_mesh *mesh, const struct core_team *team, int status,
                     bool *out_one_network)
{
    struct introduction {
        uint64_t network, id;
        struct core_digest secret;
    } mine = {0}, *all = calloc((size_t)team->size + 1, sizeof mine);

    if (status == CORE_OK)
        status = all ? core_token_random(&mine, sizeof mine)
                     : core_fail(CORE_ERR_MEMORY, "out of memory for a TCP link");
    mine.network = tcp_network_id();
    status = core_team_exchange(team, status, &mine, all, sizeof mine);
    *out_one_network = true;
    for (int rank = 0; status == CORE_OK && all && rank < team->size; rank++) {
        *out_one_network &= all[rank].network == mine.network;
        mesh->id = all[0].id;
        mesh->secret = all[0].secret;
    }
    free(all);
    return status;
}

static int check_endpoints(const struct tcp_mesh *mesh)
{
    for (int rank = 0; rank < mesh->size; rank++) {
        int count = mesh->endpoints[rank].addresses.count;

        if (count < 0 || count > CORE_MAX_ADDRESSES)
            return core_fail(CORE_ERR_PEER, "rank %d sent malformed addresses", mesh->names[rank]);
    }
    return CORE_OK;
}

int tcp_mesh_open(struct tcp_mesh *mesh, const struct core_team *team, int status)
{
    struct tcp_endpoint mine = {.network = tcp_network_id()};
    bool one_network;

    *mesh = (struct tcp_mesh){0};
    if (status == CORE_OK && team->size > 0)
        status = allocate(mesh, team);
    status = introduce(mesh, team, status, &one_network);
    if (status != CORE_OK)
        return status;
    if (mesh->callers_left > 0) {
        status = tcp_network_offer(one_network, &mine.addresses);
        if (status == CORE_OK)
            status = core_gate_open(&mine.addresses, mesh->id, &mesh->secret, &mesh->gate);
    }
    status = core_team_exchange(team, status, &mine, mesh->endpoints, sizeof mine);
    if (status != CORE_OK)
        return status;
    status = check_endpoints(mesh);
    if (status == CORE_OK && mesh->size > 0)
        status = connect_first_peers(mesh);
    return core_team_vote(team, status);
}

void tcp_mesh_cut(struct tcp_mesh *mesh)
{
    core_gate_close(mesh->gate);
    mesh->gate = NULL;
    for (int rank = 0; rank < mesh->size; rank++)
        core_socket_close(&mesh->fds[rank]);
}

void tcp_mesh_close(struct tcp_mesh *mesh)
{
    tcp_mesh_cut(mesh);
    free(mesh->fds);
    free(mesh->names);
    free(mesh->endpoints);
}
