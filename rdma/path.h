/* How a port is addressed, and how its packets travel: GID, partition, service level and class. */
#pragma once

#include "rdma/site.h"

#include <infiniband/verbs.h>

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

struct rdma_path {
    struct rdma_address address; /* without `mtu`, which verbs knows */
    enum rdma_gid_kind gid_kind;
    int gid_index, pkey_index, pkey, sl, traffic_class;
};

/* Completes a path that has its link layer and LID, from the device's folder in sysfs. Our settings
 * come first, then the site's where they fit the port. Returns the port's flaw, or NULL. */
const char *rdma_path_find(struct rdma_path *path, const char *device_path, int port,
                           const struct rdma_site *site);

/* Sets `ah_attr` and `path_mtu`. */
void rdma_path_aim(const struct rdma_path *path, int port, const struct rdma_address *peer,
                   struct ibv_qp_attr *attr);
