/* The fabrics that an MPI drives at full speed and we cannot, as sysfs shows them. */
#pragma once

struct rdma_rival {
    int gbits;        /* of all its active ports; 0 if the host has no such fabric */
    const char *flaw; /* of a port that is no faster */
};

/* The host's fastest, given sysfs's folder of classes. */
struct rdma_rival rdma_rival_find(const char *classes_path);
