/* A host's RDMA ports as sysfs describes them, and the choice among them. */
#pragma once

#include "rdma/path.h"
#include "rdma/rival.h"

enum { RDMA_MAX_NODES = 64, RDMA_MAX_RAILS = 4 };

struct rdma_port {
    char device[IBV_SYSFS_NAME_MAX];
    int number;
    const char *flaw; /* why it is out of the question; NULL if it is not */
    bool is_software;
    bool is_left_out; /* by the site */
    bool relaxes_order;
    int gbits;
    int node, distance; /* NUMA; -1 and INT_MAX if unknown */
    int place;          /* in PGSHIM_RDMA_DEVICE; -1 if that does not name it */
    uint64_t function;  /* equal for devices that are one PCI function underneath */
    struct rdma_path path;
};

struct rdma_ports {
    struct rdma_port *list; /* the best first; the caller frees it */
    size_t count;
};

/* What the choice depends on, besides core_settings. */
struct rdma_wish {
    bool takes_any;                /* even a port that an MPI would do better without */
    int distances[RDMA_MAX_NODES]; /* from this rank to each NUMA node; 0 if unknown */
    struct rdma_site site;
    struct rdma_rival rival;
};

/* Fills `distances`, given sysfs's folder of nodes and this rank's node. */
void rdma_wish_locate(struct rdma_wish *wish, const char *nodes_path, int node);

/* Adds a device's ports. It reads the name, the sysfs path and the transport only. */
int rdma_ports_add(struct rdma_ports *ports, const struct ibv_device *device,
                   const struct rdma_wish *wish);

/* Fails, with each port's flaw, unless the first port is usable. */
int rdma_ports_check(const struct rdma_ports *ports);

/* The best port and as many of its equals as a link should stripe over. Returns how many. */
int rdma_ports_pick(const struct rdma_ports *ports, const struct rdma_wish *wish,
                    const struct rdma_port *out_ports[RDMA_MAX_RAILS]);

/* Why `best` comes before `other`. */
const char *rdma_port_advantage(const struct rdma_port *best, const struct rdma_port *other);

struct rdma_port_text {
    char text[224];
};

/* "mlx5_0:1, InfiniBand, 200 Gb/s, LID 7, NUMA node 1". */
struct rdma_port_text rdma_port_text(const struct rdma_port *port);
