/* The text of a host list, as people type it, and as Slurm and Open MPI's host files have it. */
#pragma once

#include "core/status.h"

struct coord_hosts {
    int count;
    char **at;
};

/* Gives one entry, "host" or "host:port", for each rank. Free them even after a failure. */
int coord_hosts_read(const char *text, struct coord_hosts *out_hosts);

void coord_hosts_free(struct coord_hosts *hosts);
