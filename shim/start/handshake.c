/*
 * The handshake in MPI_Init: one non-blocking Allreduce of facts, with MPI_BAND. The message has a
 * fixed length, so that ranks of different releases can tell each other so.
 */
#include "shim/start/handshake.h"

#include "core/clock.h"
#include "core/wait.h"
#include "shim/report/destination.h"
#include "shim/start/aside.h"
#include "shim/start/site.h"
#include "shim/world.h"

#include <stdlib.h>

enum {
    RELEASE,
    SETTINGS_VALID,
    RANK_0_VALID,
    REPORTING,
    ROUTES,
    ASIDE,
    TOOLS,
    SIGHTS,
    SITE,
    FIRST_SETTING = SITE + SHIM_SITE_FACTS,
    FACT_COUNT = 128
};

enum { SKIPPED_COLLECTIVES = 4 };

_Static_assert(FIRST_SETTING + CORE_SETTING_COUNT <= FACT_COUNT, "a fact for each setting");

struct deadline {
    struct core_watch watch;
    uint64_t start_ns;
};

static int check_deadline(struct core_watch *watch, const struct core_wait *wait,
                          uint64_t waited_ns)
{
    double limit_s = core_settings.handshake_timeout_s;
    uint64_t elapsed_ns = core_clock_ns() - ((struct deadline *)watch)->start_ns;

    (void)wait, (void)waited_ns;
    if (limit_s == 0 || (double)elapsed_ns < limit_s * CORE_NS_PER_S)
        return CORE_OK;
    return core_fail(CORE_ERR_TIMEOUT,
                     "some ranks did not answer in MPI_Init within %g s, so they seem to run "
                     "without pgshim; put libpgshim.so at the same path on every host and in "
                     "LD_PRELOAD of every program of the job, or raise PGSHIM_HANDSHAKE_TIMEOUT",
                     limit_s);
}

/*
 * MPIs match non-blocking collectives by their order on the communicator, and Open MPI builds
 * MPI_Comm_dup on them. As the first, the handshake would trade messages with a rank that has no
 * shim, and crash it or give it our data. So it follows a few that send nothing.
 */
static int skip_first_collectives(void)
{
    int *zeros = calloc((size_t)shim_world.size, sizeof *zeros), status = CORE_OK;
    char send, recv;

    if (!zeros)
        return core_fail(CORE_ERR_MEMORY, "out of memory in MPI_Init");
    for (int i = 0; i < SKIPPED_COLLECTIVES && status == CORE_OK; i++) {
        MPI_Request request;

        status = mpi_complete(pmpi.Ialltoallv(&send, zeros, zeros, pmpi.byte, &recv, zeros, zeros,
                                              pmpi.byte, pmpi.comm_world, &request),
                              &request, "begin pgshim's handshake");
    }
    free(zeros);
    return status;
}

static int exchange(struct shim_fact *facts)
{
    struct deadline deadline = {{.check = check_deadline}, core_clock_ns()};
    MPI_Request request;

    core_watch_push(&deadline.watch);
    int status = skip_first_collectives();
    if (status == CORE_OK)
        status = mpi_complete(pmpi.Iallreduce(MPI_IN_PLACE, facts, 2 * FACT_COUNT, MPI_UINT64_T,
                                              MPI_BAND, pmpi.comm_world, &request),
                              &request, "complete pgshim's handshake");
    core_watch_pop(&deadline.watch);
    return status;
}

static int differs(const char *variable)
{
    const char *value = getenv(variable);

    return core_fail(CORE_ERR_SETTING,
                     "%s differs between ranks (here it is %s); give every rank the same value",
                     variable, value && *value ? value : "unset");
}

static int judge(const struct shim_fact *facts)
{
    if (!shim_fact_is_agreed(facts[RELEASE]))
        return core_fail(CORE_ERR_SETTING, "ranks run different releases of pgshim, or some none; "
                                           "preload the same libpgshim.so everywhere");
    if (!facts[SETTINGS_VALID].value)
        return core_fail(CORE_ERR_SETTING, "another rank has a setting that is not valid");
    if (!shim_fact_is_agreed(facts[REPORTING]))
        return differs("PGSHIM_REPORT");
    if (!shim_fact_is_agreed(facts[ROUTES]))
        return core_fail(CORE_ERR_SETTING,
                         "ranks have different route tables (here PGSHIM_ROUTES is %s); give "
                         "every rank the same file, at a path that all hosts see",
                         *core_settings.routes ? core_settings.routes : "unset");
    for (size_t i = 0; i < core_setting_count; i++)
        if (!shim_fact_is_agreed(facts[FIRST_SETTING + i]))
            return differs(core_setting_table[i].variable);
    return CORE_OK;
}

uint64_t shim_handshake(int settings_status, uint64_t tools_digest, unsigned *sights)
{
    bool valid = settings_status == CORE_OK, first = shim_world.rank == 0;
    uint64_t aside = shim_aside_reasons();
    bool is_alone = valid && aside >> CORE_REASON_FAULT_TOLERANCE & 1 &&
                    pmpi.quirks.fault_tolerance_breaks_test;
    struct shim_fact facts[FACT_COUNT] = {
        [RELEASE] = shim_fact(core_hash(0, PACKAGE_STRING, sizeof PACKAGE_STRING)),
        [SETTINGS_VALID] = shim_fact(valid),
        [RANK_0_VALID] = shim_fact(valid || !first),
        /* The site's table may be loaded too, but is among the site's facts. */
        [ROUTES] = shim_fact(*core_settings.routes ? group_routes_digest(group_routes_table()) : 0),
        [REPORTING] = shim_fact(shim_report_kind() != SHIM_REPORT_OFF),
        [ASIDE] = shim_fact(aside),
        [TOOLS] = shim_fact(tools_digest),
        [SIGHTS] = shim_fact(*sights),
    };

    for (size_t i = 0; i < core_setting_count; i++) {
        const struct core_setting *setting = &core_setting_table[i];

        facts[FIRST_SETTING + i] = shim_fact(setting->shared ? core_setting_digest(setting) : 0);
    }
    if (valid)
        shim_site_bring(facts + SITE);
    if (!is_alone && exchange(facts) != CORE_OK)
        shim_world_stop(true);
    if (!valid)
        shim_world_stop(first || facts[RANK_0_VALID].value);
    if (judge(facts) != CORE_OK)
        shim_world_stop(!shim_fact_is_agreed(facts[RELEASE]) ||
                        (first && facts[SETTINGS_VALID].value));
    shim_site_settle(facts + SITE, first);
    *sights = (unsigned)facts[SIGHTS].value;
    return shim_fact_of_any(facts[ASIDE]) | (uint64_t)!shim_fact_is_agreed(facts[TOOLS])
                                                << CORE_REASON_PRELOAD_ORDER;
}
