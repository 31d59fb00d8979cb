/*
 * The route table of PGSHIM_ROUTES: which calls stay with stock MPI. The first rule that matches
 * decides, and a call that matches none is ours.
 *
 *     pgshim-routes 2
 *     # collective  hosts  ranks/host  from  below  route
 *     allreduce     2-8    *           64K   2M     stock
 *     transport  mpich-4.0.2-ch4:ucx  64  UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=34K
 *
 * Format 2 adds the last kind of line: settings for that MPI on a host with that many ranks.
 */
#pragma once

#include "core/call.h"
#include "mpi/transport/tuning.h"

#define GROUP_ROUTES_MAGIC "pgshim-routes"
#define GROUP_ROUTES_MAX_BYTES CORE_MIB
#define GROUP_ROUTES_TRANSPORT "transport"
enum { GROUP_ROUTES_FORMAT = 2, GROUP_ROUTES_MAX_RULES = 4096, GROUP_ROUTES_MAX_TRANSPORTS = 256 };

/* Both ends count. */
struct group_range {
    size_t min, max;
};

struct group_rule {
    unsigned collectives; /* CORE_COLL_BIT of each */
    bool stock;
    struct group_range hosts, ranks_per_host, bytes;
    size_t line; /* in the file, from 1 */
};

static inline bool group_rule_goes_by_size(const struct group_rule *rule)
{
    return rule->bytes.min > 1 || rule->bytes.max < SIZE_MAX;
}

/* The collectives to which such a rule applies. */
unsigned group_routes_sized_collectives(void);

struct group_transport_rule {
    struct mpi_name mpi;
    struct group_range ranks_per_host;
    struct mpi_tuning tuning;
    size_t line;
};

struct group_routes {
    size_t format, format_line;
    size_t transport_count;
    struct group_transport_rule *transports; /* in the same allocation */
    size_t count;
    struct group_rule rules[];
};

/* Cuts `text` up. Errors name `path` and the line. Release the table with free. */
int group_routes_parse(const char *path, char *text, struct group_routes **out_table);

/* What PGSHIM_TRANSPORT puts in place of the table's. It has no transport if that is unset or off.
 */
int group_routes_own_tuning(struct mpi_tuning *out_tuning);

/* Reads the file of PGSHIM_ROUTES, if any, as this process's table, and checks PGSHIM_TRANSPORT.
 * Before any group is set up. A bad file of the site's is no failure, but one of core_site's
 * mistakes. */
int group_routes_load(void);
void group_routes_unload(void);

/* This process's table, or NULL. */
const struct group_routes *group_routes_table(void);

/* Equal for tables with equal rules, however they are spelled. 0 for NULL. */
uint64_t group_routes_digest(const struct group_routes *table);

/* Whether the table, which may be NULL, has any rule for a group of this shape. */
bool group_routes_cover(const struct group_routes *table, size_t hosts, size_t ranks_per_host);

/* That of the first line that matches, or NULL. So may the table be. */
const struct mpi_tuning *group_routes_tuning(const struct group_routes *table, const char *mpi_name,
                                             size_t ranks_per_host);

/* The rules for a group of this shape, or NULL if none of them says stock. Release with free.
 * `ranks_per_host` is that of the fullest host. */
int group_routes_select(const struct group_routes *table, size_t hosts, size_t ranks_per_host,
                        struct group_routes **out_rules);

/* `bytes` is as in struct core_call. */
bool group_routes_say_stock(const struct group_routes *rules, enum core_coll coll, size_t bytes);

/* Whether that may depend on `bytes`. */
bool group_routes_go_by_size(const struct group_routes *rules, enum core_coll coll);
