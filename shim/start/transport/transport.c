#include "shim/start/transport/transport.h"

#include "core/log.h"
#include "core/program.h"
#include "core/site.h"
#include "group/routes.h"
#include "mpi/library.h"
#include "mpi/transport/joins.h"
#include "mpi/transport/theirs.h"
#include "shim/start/site.h"
#include "shim/start/transport/ballot.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

/* MPI_Init would wait for a late rank anyway. This is lost only if some rank never votes. */
#define VOTE_LIMIT_S 10.0

struct shim_transport shim_transport;

static struct mpi_tuning in_environment;
static bool has_waited_in_vain;
static _Atomic bool has_session;

/* Whoever has set a transport's variables has tuned this MPI already. */
static bool can_be_tuned(const char *mpi, const struct shim_host *host)
{
    bool has_transport = false;

    for (size_t i = 0; i < mpi_transport_count; i++) {
        const struct mpi_transport *transport = &mpi_transports[i];

        if (!mpi_transport_suits(transport, mpi) ||
            (transport->reaches_network && !host->has_all_ranks))
            continue;
        if (mpi_transport_check_environment(transport) != CORE_OK)
            return false;
        has_transport = true;
    }
    return has_transport;
}

static void look_up(const char *mpi, const struct shim_host *host, struct mpi_tuning *out_tuning)
{
    (void)group_routes_load(); /* the handshake reports a bad table */

    const struct group_routes *table = group_routes_table();
    const struct mpi_tuning *found = group_routes_tuning(table, mpi, (size_t)host->ranks);

    if (found)
        *out_tuning = *found;
    else if (table && table->transport_count > 0)
        snprintf(shim_transport.obstacle, sizeof shim_transport.obstacle,
                 "the route table has no line for %s with %d ranks a host", *mpi ? mpi : "this MPI",
                 host->ranks);
    shim_transport.untuned_ranks = !found && can_be_tuned(mpi, host) ? host->ranks : 0;
}

/* With a session or MPI_T, it has read its variables already, and the other ranks' may not have. */
static bool has_mpi_begun(void)
{
    int (*count_variables)(int *) = mpi_library_symbol("PMPI_T_cvar_get_num");

    return has_session || (count_variables && count_variables(&(int){0}) == 0);
}

/* The MPIs take it page by page, and a rank dies when there is none. Half is left to others. */
static int require_room(size_t bytes)
{
    struct statvfs about;

    if (statvfs("/dev/shm", &about) != 0 || about.f_bavail * about.f_frsize / 2 < bytes)
        return core_fail(CORE_ERR_MEMORY, "they need %zu MiB free in /dev/shm",
                         core_div_up(2 * bytes, CORE_MIB));
    return CORE_OK;
}

static int require_clear_way(const struct mpi_tuning *tuning, const char *mpi,
                             const struct shim_host *host)
{
    if (core_settings.engine == CORE_CHOICE_MPI || core_site_leaves_out(core_program_name()) ||
        mpi_library_switch("MPIR_CVAR_ENABLE_FT") || mpi_library_switch("MPICH_ENABLE_FT"))
        return core_fail(CORE_ERR_UNAVAILABLE, "the program is left to stock MPI");
    if (!mpi_transport_suits(tuning->transport, mpi))
        return core_fail(CORE_ERR_UNAVAILABLE, "they are for another MPI");
    if (tuning->transport->reaches_network && !host->has_all_ranks)
        return core_fail(CORE_ERR_UNAVAILABLE, "they would also hold between hosts");
    if (tuning->transport->reaches_other_jobs && mpi_transport_require_no_joins() != CORE_OK)
        return CORE_ERR_UNAVAILABLE;
    if (has_mpi_begun())
        return core_fail(CORE_ERR_UNAVAILABLE, "a session or MPI_T came before MPI_Init");

    int status = require_room((size_t)host->ranks * mpi_tuning_shm_bytes(tuning));
    return status == CORE_OK ? mpi_transport_require_defaults(tuning->transport) : status;
}

static void set_variables(const struct mpi_tuning *tuning)
{
    for (size_t i = 0; i < mpi_tuning_count(tuning); i++) {
        char value[24];

        snprintf(value, sizeof value, "%zu", tuning->values[i]);
        if (setenv(tuning->transport->knobs[i].variable, value, 1) != 0) {
            core_log(CORE_LOG_ERROR, "out of memory in MPI_Init");
            exit(1);
        }
    }
    in_environment = *tuning;
}

static int apply(void)
{
    struct mpi_tuning tuning = {0};
    struct shim_host host;
    int status = shim_host_find(&host);

    if (status == CORE_OK && host.ranks < 2)
        status = core_fail(CORE_ERR_UNAVAILABLE, "this host has one rank");
    if (status != CORE_OK)
        return *core_settings.routes || *core_settings.transport ? status : CORE_OK;

    struct mpi_name mpi = mpi_name_of(mpi_library_version());

    if (!*core_settings.transport)
        look_up(mpi.text, &host, &tuning);
    else if (group_routes_own_tuning(&tuning) != CORE_OK)
        return CORE_ERR_SETTING;
    if (!tuning.transport)
        return CORE_OK;
    if ((status = require_clear_way(&tuning, mpi.text, &host)) != CORE_OK) {
        shim_ballot_refuse(&host);
        return status;
    }

    struct mpi_tuning_text text = mpi_tuning_text(&tuning);
    double limit_s = core_settings.handshake_timeout_s;

    status = shim_ballot_vote(&host, core_hash(0, text.text, strlen(text.text)),
                              limit_s > 0 && limit_s < VOTE_LIMIT_S ? limit_s : VOTE_LIMIT_S);
    if (status != CORE_OK)
        return status;
    set_variables(&tuning);
    shim_transport.applied = text;
    return CORE_OK;
}

void shim_transport_begin(void)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;

    if (atomic_flag_test_and_set(&has_begun))
        return;
    shim_site_load(); /* the handshake reports a malformed value */

    int status = apply();

    has_waited_in_vain = status == CORE_ERR_TIMEOUT;
    if (status != CORE_OK)
        snprintf(shim_transport.obstacle, sizeof shim_transport.obstacle, "%s", core_error_text());
}

void shim_transport_forgo(void)
{
    has_session = true;
    shim_transport_begin();
}

void shim_transport_end(void)
{
    for (size_t i = 0; in_environment.transport && i < mpi_tuning_count(&in_environment); i++)
        unsetenv(in_environment.transport->knobs[i].variable);
    in_environment.transport = NULL;
    shim_ballot_end();
}

void shim_transport_log(bool is_first_rank)
{
    if (*shim_transport.applied.text && is_first_rank)
        core_log(CORE_LOG_INFO, "the MPI's transport is tuned: %s", shim_transport.applied.text);
    if (*shim_transport.obstacle)
        core_log(has_waited_in_vain ? CORE_LOG_WARN
                 : is_first_rank    ? CORE_LOG_INFO
                                    : CORE_LOG_DEBUG,
                 "the MPI's transport gets no settings from pgshim: %s", shim_transport.obstacle);
}
