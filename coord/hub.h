/* The centre of the star: a thread of rank 0 that gathers the ranks, relays their exchanges, and
 * tells them of a failure even while rank 0 computes. It listens only until all have come. */
#pragma once

#include "coord/job.h"

struct coord_hub;

/* `*out_fd` is rank 0's own connection, on which it speaks like any other rank. */
int coord_hub_start(const struct coord_job *job, uint64_t id, struct coord_hub **out_hub,
                    int *out_fd);

/* Waits for the hub to end, which follows the closing of rank 0's connection. While ranks may still
 * be in a call that rank 0 has finished, it stays for them, up to the connection timeout. */
void coord_hub_finish(struct coord_hub *hub);
