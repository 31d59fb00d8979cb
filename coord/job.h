/* Which job a process belongs to, and where its ranks meet. */
#pragma once

#include "core/net/socket.h"

enum { COORD_MAX_RANKS = 65536, COORD_UNKNOWN = -1 };

struct coord_job {
    char host[CORE_HOST_BYTES]; /* rank 0's; "" until known */
    int port;                   /* 0 until known */
    int rank, size;             /* or COORD_UNKNOWN */
    uint64_t id;                /* processes with different ones never join each other */
};

#define COORD_JOB_UNKNOWN ((struct coord_job){.rank = COORD_UNKNOWN, .size = COORD_UNKNOWN})

/* Takes what "host", "host:port", ":port", "[v6]:port" or a bare IPv6 address gives. */
int coord_job_parse_address(struct coord_job *job, const char *text);

/* Fills in an unknown host and port, from MASTER_ADDR, PGSHIM_PORT, MASTER_PORT or the defaults. */
int coord_job_find_address(struct coord_job *job);

/* Fills in an unknown rank and size, from RANK and WORLD_SIZE or from a launcher's variables, and
 * checks them. */
int coord_job_find_rank(struct coord_job *job);

/* Checks a size, and a rank if it is known. The names are for the message. */
int coord_job_check(const struct coord_job *job, const char *rank_name, const char *size_name);

/* Reads a variable that holds a whole number. Unset or empty, it leaves the value alone. */
int coord_job_read_number(const char *variable, int *value);

/* Fills in everything from a list of hosts, by finding this host in it. */
int coord_job_from_list(struct coord_job *job, const char *list);

/* Where the other ranks call rank 0. */
int coord_job_dial_addresses(const struct coord_job *job, struct core_addresses *out_addresses);

/* Where rank 0 listens: no more widely than it takes to hear them. */
void coord_job_listen_addresses(const struct coord_job *job, struct core_addresses *out_addresses);
