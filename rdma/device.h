/* libibverbs, opened at run time, and the devices that this process's links share. */
#pragma once

#include "rdma/port.h"

/* The data path needs none of these: it goes through the device's context. */
#define RDMA_VERBS(X)   \
    X(get_device_list)  \
    X(free_device_list) \
    X(open_device)      \
    X(close_device)     \
    X(query_device)     \
    X(query_port)       \
    X(alloc_pd)         \
    X(dealloc_pd)       \
    X(reg_mr)           \
    X(dereg_mr)         \
    X(create_cq)        \
    X(destroy_cq)       \
    X(create_qp)        \
    X(modify_qp)        \
    X(destroy_qp)       \
    X(wc_status_str)

struct rdma_verbs {
#define RDMA_VERB_FIELD(name) __typeof__(ibv_##name) *name;
    RDMA_VERBS(RDMA_VERB_FIELD)
    /* Takes optional access flags, and drops those that the kernel lacks. NULL before rdma-core 28.
     */
    struct ibv_mr *(*reg_mr_iova2)(struct ibv_pd *pd, void *start, size_t bytes, uint64_t address,
                                   unsigned access);
    /* Whether registered memory stays in place when another thread forks. */
    bool is_fork_safe;
};

/* Filled by the first rdma_device_choose. */
extern struct rdma_verbs rdma_verbs CORE_HIDDEN;

struct rdma_device {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_device_attr limits;
    int users;
    struct rdma_device *next;
};

/* How many READs one of its queue pairs serves at once. */
static inline uint8_t rdma_served_reads(const struct rdma_device *device)
{
    return (uint8_t)core_min((size_t)device->limits.max_qp_rd_atom, 16);
}

/* All three are thread-safe. This one gives the ports for a link's rails, the best first. */
int rdma_device_choose(bool takes_any, struct rdma_port out_ports[RDMA_MAX_RAILS], int *out_count);
/* Opens a chosen port's device, and completes the port's address. */
int rdma_device_open(struct rdma_port *port, size_t *out_max_message_bytes,
                     struct rdma_device **out_device);
void rdma_device_close(struct rdma_device *device);
