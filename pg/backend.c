/* The backends of pg.h, and those of them that run on our own engines. */
#include "coord/local.h"
#include "core/log.h"
#include "core/parse.h"
#include "gpu/gpu.h"
#include "group/device/device.h"
#include "nccl/comm.h"
#include "pg/api.h"
#include "rdma/rdma.h"
#include "tcp/tcp.h"

static int check_nothing(void)
{
    return CORE_OK;
}

static int check_rdma(void)
{
    struct core_link *link;
    int status = rdma_link_open(&(struct core_team){&coord_local, .rank = 0, .size = 1}, &link);

    if (status != CORE_OK)
        return CORE_ERR_UNAVAILABLE;
    link->ops->close(link);
    return CORE_OK;
}

static int check_gpus(enum core_vendor vendor)
{
    int number, status;

    if (gpu_vendor_may_be(vendor))
        status = gpu_vendor_count(vendor, &number);
    else
        status = core_fail(CORE_ERR_UNAVAILABLE, "this process is already set up for %s's GPUs",
                           core_vendors[core_vendor].name);
    if (status == CORE_OK)
        status = nccl_library_open_for(vendor, &number);
    if (status != CORE_OK)
        return core_fail(CORE_ERR_UNAVAILABLE, "the %s backend is not available: %s",
                         core_vendors[vendor].engine, core_error_text());
    return CORE_OK;
}

static int check_nccl(void)
{
    return check_gpus(CORE_NVIDIA);
}

static int check_rccl(void)
{
    return check_gpus(CORE_AMD);
}

static int open_engines(pg_group *group, enum core_engine_choice engine, bool without_rdma)
{
    group->options = (struct group_options){.engine = engine, .without_rdma = without_rdma};
    group_init(&group->engines, group->coord->core, &group->options);

    int status = group_setup(&group->engines);
    if (status != CORE_OK)
        return status;

    enum core_engine_id id = group->engines.slots[CORE_ALLREDUCE].route.engine;
    bool is_rdma =
        engine == CORE_CHOICE_RDMA || id == CORE_ENGINE_RDMA || id == CORE_ENGINE_SHM_RDMA;
    group->backend_name = is_rdma ? "rdma" : "gloo";
    group->engine_name = core_engine_names[id];
    if (group->engines.gpu.is_present)
        gpu_vendor_use(core_vendor);
    /* A backend that was named carries GPU buffers too. */
    group->engines.gpu.only_stages =
        without_rdma || (engine != CORE_CHOICE_AUTO && engine != CORE_CHOICE_NCCL);
    return CORE_OK;
}

static int open_auto(pg_group *group)
{
    return open_engines(group, CORE_CHOICE_AUTO, false);
}

static int open_rdma(pg_group *group)
{
    return open_engines(group, CORE_CHOICE_RDMA, false);
}

static int open_gloo(pg_group *group)
{
    enum core_engine_choice engine = (enum core_engine_choice)core_settings.engine;
    bool is_forced = engine == CORE_CHOICE_SHM || engine == CORE_CHOICE_TCP;

    return open_engines(group, is_forced ? engine : CORE_CHOICE_AUTO, true);
}

static int open_gpus(pg_group *group, enum core_vendor vendor)
{
    gpu_vendor_use(vendor);

    int status = open_engines(group, CORE_CHOICE_NCCL, false);
    group->backend_name = core_vendors[vendor].engine;
    return status == CORE_OK ? api_device_open(group) : status;
}

static int open_nccl(pg_group *group)
{
    return open_gpus(group, CORE_NVIDIA);
}

static int open_rccl(pg_group *group)
{
    return open_gpus(group, CORE_AMD);
}

static int open_ring(pg_group *group)
{
    int status = group->size > 1 ? open_rdma(group) : open_gloo(group);

    if (status != CORE_ERR_UNAVAILABLE || core_team_out_of_step())
        return status;
    if (group->rank == 0)
        core_log(CORE_LOG_WARN,
                 "the ring uses TCP between hosts, as it has no RDMA (PGSHIM_ENGINE=tcp asks for "
                 "that): %s",
                 core_error_text());
    group_close(&group->engines);
    return open_gloo(group);
}

#ifdef HAVE_GPU
static int run_beside_gpus(pg_group *group, const struct api_call *call)
{
    struct core_route route;
    int status = call->has_stream
                     ? group_device_enqueue(&group->engines, &call->core, call->stream, &route)
                     : group_device_run(&group->engines, &call->core, &route);

    if (!group_runs_on(&group->engines, call->core.coll, route.engine))
        group->engine_name = core_engine_names[route.engine];
    return status;
}
#endif

static int step_engines(pg_group *group, struct api_call *call, bool blocks, bool *out_done)
{
    (void)blocks;
    *out_done = true;
#ifdef HAVE_GPU
    if (group->engines.gpu.is_present && call->core.edges)
        return api_staging_run(group, &call->core);
    if (group->engines.gpu.is_present || call->has_stream)
        return run_beside_gpus(group, call);
#endif
    return group_run(&group->engines, &call->core);
}

static void close_engines(pg_group *group)
{
    group_close(&group->engines);
}

static const struct api_backend
    automatic = {"auto", check_nothing, open_auto, step_engines, close_engines, 0},
    rdma = {"rdma", check_rdma, open_rdma, step_engines, close_engines, 0},
    gloo = {"gloo", check_nothing, open_gloo, step_engines, close_engines, 0},
    ring = {"ring", check_nothing, open_ring, step_engines, close_engines, 0},
    nccl = {"nccl", check_nccl, open_nccl, step_engines, close_engines, 0},
    rccl = {"rccl", check_rccl, open_rccl, step_engines, close_engines, 0};

/* What "auto" stands for, under each PGSHIM_ENGINE. */
static const struct api_backend *const backend_of_engine[] = {
    [CORE_CHOICE_AUTO] = &automatic,      [CORE_CHOICE_SHM] = &gloo,
    [CORE_CHOICE_RDMA] = &rdma,           [CORE_CHOICE_TCP] = &gloo,
    [CORE_CHOICE_NCCL] = &nccl,           [CORE_CHOICE_RCCL] = &rccl,
    [CORE_CHOICE_MPI] = &api_backend_mpi,
};

int api_backend_find(const char *name, const struct api_backend **out_backend)
{
    static const char *const names[] = {"auto", "rdma", "gloo", "mpi", "nccl", "rccl", NULL};
    const struct api_backend *backends[] = {
        backend_of_engine[core_settings.engine], &rdma, &gloo, &api_backend_mpi, &nccl, &rccl};
    int index = 0;

    if (name && !core_parse_choice(name, names, &index))
        return core_fail(CORE_ERR_ARGUMENT,
                         "'%.80s' is not a backend; choose auto, rdma, gloo, mpi, nccl or rccl",
                         name);
    *out_backend = backends[index];
    /* That setting lets the other backends take AMD's buffers too. */
    if (core_vendor_of_settings() == CORE_AMD && *out_backend != &nccl &&
        gpu_vendor_may_be(CORE_AMD))
        gpu_vendor_use(CORE_AMD);
    return CORE_OK;
}

int api_backend_find_for_ring(const struct api_backend **out_backend)
{
    *out_backend = &ring;
    return core_settings.engine == CORE_CHOICE_AUTO ? CORE_OK : api_backend_find(NULL, out_backend);
}

int pg_backend_check(const char *backend)
{
    const struct api_backend *found;
    int status = api_settings_hold();

    if (status != CORE_OK)
        return status;
    status = api_backend_find(backend, &found);
    if (status == CORE_OK)
        status = found->check();
    api_settings_release();
    return status;
}
