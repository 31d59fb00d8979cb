#include "shim/start/serve.h"

#include "core/log.h"
#include "core/wait.h"
#include "gpu/gpu.h"
#include "mpi/coord.h"
#include "mpi/courier.h"
#include "mpi/errors.h"
#include "mpi/link.h"
#include "mpi/parcels.h"
#include "mpi/poll.h"
#include "shim/comm/comm.h"
#include "shim/comm/coord.h"
#include "shim/comm/life.h"
#include "shim/comm/setup.h"
#include "shim/datatype/layout.h"
#include "shim/datatype/types.h"
#include "shim/device/device.h"
#include "shim/names/tools.h"
#include "shim/report/report.h"
#include "shim/requests/requests.h"
#include "shim/requests/serve.h"
#include "shim/requests/table.h"
#include "shim/start/aside.h"
#include "shim/start/handshake.h"
#include "shim/start/site.h"
#include "shim/start/transport/transport.h"
#include "shim/traffic/drain.h"
#include "shim/watch/guard.h"
#include "shim/watch/meeting.h"
#include "shim/watch/roll_call.h"
#include "shim/world.h"

enum { SEES_BIRTHS = 1, SEES_REQUESTS = 2 };

static MPI_Request polled;

static bool drive_mpi(void)
{
    mpi_poll(polled);
    shim_table_drive();
    return shim_traffic_is_pending();
}

static int open_job(bool stands_aside)
{
    static struct shm_sharing sharing = {.send = mpi_courier_send,
                                         .receive = mpi_courier_receive,
                                         .has_sent_all = mpi_courier_has_sent_all,
                                         .give_up = mpi_courier_give_up};
    bool shares = !stands_aside && shim_world.options.engine != CORE_CHOICE_MPI &&
                  !group_link_is_forced(&shim_world.options);
    struct mpi_coord coord;
    int thread_level;

    pmpi.Query_thread(&thread_level);
    sharing.is_threaded = thread_level == MPI_THREAD_MULTIPLE;
    sharing.tag_count = mpi_courier_start(shim_world.comm, SHIM_TAG_FIRST_FREE);
    sharing.parcels = mpi_parcels_start(shim_world.comm, SHIM_TAG_PARCEL);
    mpi_coord_init(&coord, shim_world.comm);

    int status = group_job_open(&coord.coord, shares ? &sharing : NULL, &shim_world.job);
    shim_world.has_gpu = shim_world.job.has_gpu;
    return status;
}

/*
 * Attributes go newest first. Ours is the oldest, so it runs after the program's callbacks, and
 * even if the program calls PMPI_Finalize.
 *
 * Poll MPI here only if there is no other way. MPICH 4.0 over UCX's TCP hangs if a late rank polls
 * before it disconnects: its answer lets an early rank stop polling.
 *
 * Our communicator is left to MPI. MPICH 5 aborts if one is freed with a message unmatched, as it
 * may be after ranks have disagreed.
 */
static int finish(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    bool has_served = shim_world.mode != SHIM_ASIDE;

    shim_world.mode = SHIM_OFF;
    shim_life = NULL;
    if (has_served) {
        shim_requests_finish();
        shim_drain_finish();
        shim_roll_call_finish();
        shim_meetings_finish();
        shim_coords_finish();
        mpi_link_finish();
        shim_setup_finish();
    }
    shim_report_finish();
    if (shim_world.comm != pmpi.comm_self) {
        core_wait_set_progress(NULL);
        mpi_poll_close(&polled);
    }
    return MPI_SUCCESS;
}

static int attach(bool stands_aside)
{
    MPI_Request request;
    int status = mpi_complete(pmpi.Comm_idup(pmpi.comm_world, &shim_world.comm, &request), &request,
                              "duplicate MPI_COMM_WORLD");

    if (status != CORE_OK || (status = mpi_poll_open(&polled)) != CORE_OK)
        return status;
    pmpi.Comm_set_errhandler(shim_world.comm, mpi_errors_return());
    core_wait_set_progress(drive_mpi);
    mpi_link_start(shim_world.comm, SHIM_TAG_FIRST_FREE);
    return open_job(stands_aside);
}

/* Another rank may make the same call in a language, or a form, that the tool does not wrap. */
static void leave_to_tools(unsigned taken)
{
    core_settings.collectives &= ~taken;
    if (taken && shim_world.rank == 0 && !shim_site_keeps_stock())
        core_log(CORE_LOG_WARN,
                 "a tool before pgshim takes %s%s to stock MPI; for pgshim's speed, put "
                 "libpgshim.so first in LD_PRELOAD",
                 core_coll_names[__builtin_ctz(taken)], taken & (taken - 1) ? " and others" : "");
}

static void stop_without_gpu(const struct core_vendor_facts *vendor)
{
    if (vendor->unbuilt)
        core_error_set("PGSHIM_ENGINE=%s, but %s", vendor->engine, vendor->unbuilt);
    else
        core_error_set("PGSHIM_ENGINE=%s, but no rank sees a GPU (%s); unset it", vendor->engine,
                       vendor->device_file);
    shim_world_stop(shim_world.rank == 0);
}

void shim_serve(void)
{
    pmpi.Comm_rank(pmpi.comm_world, &shim_world.rank);
    pmpi.Comm_size(pmpi.comm_world, &shim_world.size);
    core_log_set_rank(shim_world.rank);

    int settings_status = core_settings_load();
    if (settings_status == CORE_OK)
        settings_status = group_routes_load();
    if (shim_world.rank == 0)
        core_settings_warn_unknown();
    gpu_vendor_use(core_vendor_of_settings());

    struct shim_tools tools = shim_tools_before_us();
    unsigned sights = (shim_life_is_hidden() ? 0U : SEES_BIRTHS) |
                      (shim_requests_are_hidden() ? 0U : SEES_REQUESTS);
    uint64_t aside = shim_handshake(settings_status, tools.digest, &sights);
    int key;

    shim_world.options = (struct group_options){
        .engine = core_vendor == CORE_AMD ? CORE_CHOICE_NCCL
                                          : (enum core_engine_choice)core_settings.engine,
        .is_left_out = shim_site_leaves_out(),
        .has_stock = true,
        .habits = {pmpi.quirks.alltoallv_sends_empty, pmpi.quirks.empty_root_leaves_gather},
        .open_link = mpi_link_open};
#ifdef HAVE_GPU
    shim_world.options.stock_suits_gpu = shim_device_suits_stock;
#endif
    /* Where ranks may die, we wait for none from here on. */
    shim_world.comm = pmpi.comm_self;
    if (!(aside >> CORE_REASON_FAULT_TOLERANCE & 1) && attach(aside) != CORE_OK)
        shim_world_stop(true);
    shim_transport_log(shim_world.rank == 0);
    if (aside)
        shim_aside_start(aside);
    if (shim_report_start() != CORE_OK)
        shim_world_stop(true);
    pmpi.Comm_create_keyval(shim_attribute_not_copied, finish, &key, NULL);
    pmpi.Comm_set_attr(pmpi.quirks.deletes_world_attributes ? pmpi.comm_world : pmpi.comm_self, key,
                       NULL);
    if (aside)
        return;
    leave_to_tools(tools.taken);
    if (shim_world.options.engine == CORE_CHOICE_NCCL && !shim_world.has_gpu)
        stop_without_gpu(&core_vendors[core_vendor]);
    shim_types_load();
    shim_layouts_start();
    shim_pairings_find();
    shim_comms_start(sights & SEES_BIRTHS);
    shim_drain_start();
    shim_world.sees_requests = sights & SEES_REQUESTS;
    shim_requests_start();
    shim_roll_call_start();
    shim_meetings_start();

    const bool *checks_arguments = mpi_library_symbol("ompi_mpi_param_check");
    shim_world.checks_arguments = checks_arguments && *checks_arguments;
    shim_world.mode = shim_counters.is_on || shim_guards_are_on() ? SHIM_WATCHED : SHIM_PLAIN;
    if (shim_world.rank == 0)
        core_log(CORE_LOG_INFO, PACKAGE_STRING " serves %s: %d ranks on %d host%s",
                 mpi_library_find().soname, shim_world.size, shim_world.job.host_count,
                 shim_world.job.host_count == 1 ? "" : "s");
}
