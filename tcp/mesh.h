/* The link's connections. The higher rank of a pair dials, and the lower one admits. */
#pragma once

#include "core/coord.h"
#include "core/net/gate.h"

struct tcp_endpoint {
    uint64_t network;
    struct core_addresses addresses;
};

struct tcp_mesh {
    int rank, size;
    int *fds;   /* of each rank; -1 until connected */
    int *names; /* each rank's number in the coordinator, for messages */
    uint64_t id;
    struct core_digest secret;
    struct tcp_endpoint *endpoints;
    struct core_gate *gate; /* open while a higher rank may yet call */
    int callers_left;
};

/* Collective, as core_link_open_fn, and connects the ring. `status` is the caller's vote. Even a
 * mesh that failed to open must be closed. */
int tcp_mesh_open(struct tcp_mesh *mesh, const struct core_team *team, int status);

/* Waits for slow peers, however slow. */
int tcp_mesh_connect(struct tcp_mesh *mesh, const int *peers, int peer_count);

/* Ends every connection, which the peers notice. */
void tcp_mesh_cut(struct tcp_mesh *mesh);

void tcp_mesh_close(struct tcp_mesh *mesh);
