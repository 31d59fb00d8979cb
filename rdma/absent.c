/* What is left of this folder in a build without verbs headers. */
#include "rdma/rdma.h"

static const char cause[] = "pgshim was built without RDMA; install libibverbs-dev and rebuild";

int rdma_link_open(const struct core_team *team, struct core_link **out_link)
{
    *out_link = NULL;
    return core_team_vote(team,
                          team->size ? core_fail(CORE_ERR_UNAVAILABLE, "%s", cause) : CORE_OK);
}

int rdma_link_open_hardware(const struct core_team *team, struct core_link **out_link)
{
    return rdma_link_open(team, out_link);
}

bool rdma_describe(FILE *out)
{
    fprintf(out, "  %s\n", cause);
    return false;
}
