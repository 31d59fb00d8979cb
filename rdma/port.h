/* A host's RDMA ports as sysfs describes them, the choice among them, and the path between two. */
#pragma once

#include "core/status.h"

#include <infiniband/verbs.h>

enum { RDMA_MAX_NODES = 64 };

/* From the worst to the best. */
enum rdma_gid_kind {
    RDMA_GID_NONE,
    RDMA_GID_V1, /* RoCE v1, or InfiniBand */
    RDMA_GID_V2_LINK_LOCAL,
    RDMA_GID_V2_IPV6,
    RDMA_GID_V2_IPV4,
};

/* What a peer needs to reach a port. */
struct rdma_address {
    union ibv_gid gid;
    uint16_t lid;
    uint8_t mtu; /* enum ibv_mtu */
    bool is_infiniband;
    bool needs_gid; /* InfiniBand, even inside one subnet */
};

struct rdma_port {
    char device[IBV_SYSFS_NAME_MAX];
    int number;
    const char *flaw; /* why it is out of the question; NULL if it is not */
    bool is_software;
    int gbits;
    int node, distance; /* NUMA; -1 and INT_MAX if unknown */
    int place;          /* in the list of devices */
    int gid_index, pkey_index;
    enum rdma_gid_kind gid_kind;
    struct rdma_address address; /* without `mtu`, which verbs knows */
};

struct rdma_ports {
    struct rdma_port *list; /* the best first; the caller frees it */
    size_t count;
};

/* What the choice depends on, besides core_settings. */
struct rdma_wish {
    bool takes_software;
    int distances[RDMA_MAX_NODES]; /* from this rank to each NUMA node; 0 if unknown */
};

/* Fills `distances`, given sysfs's folder of nodes and this rank's node. */
void rdma_wish_locate(struct rdma_wish *wish, const char *nodes_path, int node);

/* Adds a device's ports. It reads the name, the sysfs path and the transport only. */
int rdma_ports_add(struct rdma_ports *ports, const struct ibv_device *device,
                   const struct rdma_wish *wish);

/* Fails, with each port's flaw, unless the first port is usable. */
int rdma_ports_check(const struct rdma_ports *ports);

/* Why `best` comes before `other`. */
const char *rdma_port_advantage(const struct rdma_port *best, const struct rdma_port *other);

struct rdma_port_text {
    char text[192];
};

/* "mlx5_0:1, InfiniBand, 200 Gb/s, LID 7, NUMA node 1". */
struct rdma_port_text rdma_port_text(const struct rdma_port *port);

/* Sets `ah_attr` and `path_mtu`. */
void rdma_port_aim(const struct rdma_port *port, const struct rdma_address *peer,
                   struct ibv_qp_attr *attr);
