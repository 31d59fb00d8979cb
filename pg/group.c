/* How a group of pg.h begins and ends, and the default group. */
#include "coord/star.h"
#include "core/parse.h"
#include "pg/mean.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAME_STATUS(name) ((int)PG_##name == (int)CORE_##name)
_Static_assert(SAME_STATUS(ERR_ARGUMENT) && SAME_STATUS(ERR_SETTING) &&
                   SAME_STATUS(ERR_UNAVAILABLE) && SAME_STATUS(ERR_MEMORY) &&
                   SAME_STATUS(ERR_SYSTEM) && SAME_STATUS(ERR_PEER) && SAME_STATUS(ERR_TIMEOUT) &&
                   SAME_STATUS(ERR_STATE) && PG_AUTO == COORD_UNKNOWN,
               "these values pass between pg.h and the floors below unchanged");

static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static pg_group *open_groups, *default_group;
static bool default_is_taken; /* from the start of pg_init */

static void lock_groups(void)
{
    pthread_mutex_lock(&groups_lock);
}

static void unlock_groups(void)
{
    pthread_mutex_unlock(&groups_lock);
}

static void mark_inherited(void)
{
    for (pg_group *group = open_groups; group; group = group->next)
        group->is_inherited = true;
    unlock_groups();
}

static void watch_forks(void)
{
    pthread_atfork(lock_groups, unlock_groups, mark_inherited);
}

const char *pg_last_error(void)
{
    return core_error_text();
}

const char *pg_version(void)
{
    return PACKAGE_VERSION;
}

/* What must be equal on all ranks: the version, the backend, and each shared setting. */
static uint64_t digest_of(const struct api_backend *backend, size_t term, const char **out_name)
{
    const char *text = term == 0 ? PACKAGE_VERSION : backend->name;

    if (term < 2) {
        *out_name = term == 0 ? "the version of libpg" : "the backend";
        return core_hash(0, text, strlen(text));
    }

    const struct core_setting *setting = &core_setting_table[term - 2];
    *out_name = setting->variable;
    return setting->shared ? core_setting_digest(setting) : 0;
}

static int compare_terms(struct core_coord *coord, const struct api_backend *backend,
                         uint64_t *digests, int status)
{
    struct core_team everyone = {coord, .rank = coord->rank, .size = coord->size};
    size_t terms = 2 + core_setting_count;
    const char *name = "";
    uint64_t whole = 0;

    for (size_t term = 0; status == CORE_OK && term < terms; term++)
        whole = core_hash(whole, &(uint64_t){digest_of(backend, term, &name)}, sizeof whole);
    /* The digest of all comes first. Only if it differs does each term follow. */
    for (size_t round = 0; round <= terms; round++) {
        uint64_t mine = round == 0 ? whole : digest_of(backend, round - 1, &name);
        int rank = 1;

        status = core_team_exchange(&everyone, status, &mine, digests, sizeof mine);
        if (status != CORE_OK || !digests)
            return status;
        while (rank < coord->size && digests[rank] == digests[0])
            rank++;
        if (round == 0 && rank == coord->size)
            break;
        if (round > 0 && rank < coord->size)
            return core_fail(CORE_ERR_SETTING, "ranks 0 and %d disagree on %s; give all the same",
                             rank, name);
    }
    return CORE_OK;
}

/* Collective. `status` is this rank's vote; `backend` matters only if that is CORE_OK. */
static int agree(struct core_coord *coord, const struct api_backend *backend, int status)
{
    uint64_t *digests = calloc((size_t)coord->size, sizeof *digests);

    if (status == CORE_OK && !digests)
        status = core_fail(CORE_ERR_MEMORY, "out of memory for a group");
    status = compare_terms(coord, backend, digests, status);
    free(digests);
    return status;
}

static int open_backend(pg_group *group)
{
    struct api_lookout lookout;

    api_lookout_push(&lookout, group);
    int status = group->backend->open(group);
    api_lookout_pop(&lookout);
    if (status != CORE_OK && core_team_out_of_step() && coord_is_star(group->coord->core))
        coord_star_abort(group->coord->core, 1, core_error_text());
    return status;
}

static int create(pg_coord *coord, const struct api_backend *backend, pg_group **out_group)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct core_coord *core = coord->core;
    pg_group *group = malloc(sizeof *group + (size_t)core->size * sizeof *group->blocks);
    int status = group ? backend->check() : core_fail(CORE_ERR_MEMORY, "out of memory for a group");

    status = agree(core, backend, status);
    if (status != CORE_OK || !group)
        goto free_group;
    if (coord_is_star(core))
        coord_star_resume(core);
    *group = (pg_group){.magic = API_GROUP_MAGIC,
                        .rank = core->rank,
                        .size = core->size,
                        .coord = coord,
                        .backend = backend,
                        .may_use_thread = true,
                        .blocks = (struct core_block *)(group + 1)};
    api_queue_init(&group->queue);
    status = open_backend(group);
    if (status != CORE_OK) {
        backend->close(group);
        goto free_group;
    }
    coord->has_group = true;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&groups_lock);
    group->next = open_groups;
    open_groups = group;
    pthread_mutex_unlock(&groups_lock);
    *out_group = group;
    return CORE_OK;
free_group:
    free(group);
    return status;
}

int pg_group_create(pg_coord *coord, const char *backend, pg_group **out_group)
{
    const struct api_backend *found;

    if (out_group)
        *out_group = NULL;
    if (!coord || !out_group)
        return core_fail(CORE_ERR_ARGUMENT, "the coordinator or out_group is NULL");
    if (coord->has_group)
        return core_fail(CORE_ERR_STATE,
                         "the coordinator already serves a group; close that first");

    int status = api_backend_find(backend, &found);
    return status == CORE_OK ? create(coord, found, out_group) : status;
}

int connect_process_group(const char *serverlist, void **out_handle)
{
    const struct api_backend *backend;
    pg_group *group = NULL;
    pg_coord *coord;

    if (out_handle)
        *out_handle = NULL;
    if (!serverlist || !out_handle)
        return core_fail(CORE_ERR_ARGUMENT, "serverlist or out_handle is NULL");

    int status = api_coord_from_list(serverlist, &coord);
    if (status != CORE_OK)
        return status;
    status = api_backend_find_for_ring(&backend);
    if (status == CORE_OK)
        status = create(coord, backend, &group);
    pg_coord_finalize(coord);
    *out_handle = group;
    return status;
}

static bool unlist(const pg_group *group)
{
    pg_group **place = &open_groups;

    pthread_mutex_lock(&groups_lock);
    while (*place && *place != group)
        place = &(*place)->next;

    bool is_listed = *place != NULL;
    if (is_listed)
        *place = group->next;
    if (is_listed && group == default_group) {
        default_group = NULL;
        default_is_taken = false;
    }
    pthread_mutex_unlock(&groups_lock);
    return is_listed;
}

/* A rank that closed its NCCL communicator early could take data from a peer that needs it. */
static void finish_calls(pg_group *group)
{
    api_queue_drain(group);
    if (group->engines.gpu.has_enqueued && group->status == CORE_OK)
        pg_group_barrier(group);
}

int pg_close(void *pg_handle)
{
    pg_group *group = pg_handle;

    if (!group)
        return CORE_OK;
    if (!unlist(group))
        return core_fail(CORE_ERR_STATE, "the handle is not that of an open group");
    if (group->is_inherited)
        return CORE_OK; /* a forked child's exit handler; the group is the parent's */
    finish_calls(group);
    api_gpus_close(group);
    api_queue_close(group);
    if (coord_is_star(group->coord->core))
        coord_star_stop(group->coord->core, group->calls);
    group->backend->close(group);
    if (group->mean)
        api_mean_close(group->mean);
    free(group->mean);
    group->coord->has_group = false;
    if (group->coord->is_finalized)
        pg_coord_finalize(group->coord);
    explicit_bzero(&group->magic, sizeof group->magic);
    free(group);
    return CORE_OK;
}

static int parse_method(const char *method, char *copy, size_t bytes, const char **out_address)
{
    snprintf(copy, bytes, "%s", method ? method : "");
    const char *text = core_parse_trim(copy);

    *out_address = NULL;
    if (strncasecmp(text, "tcp://", strlen("tcp://")) == 0)
        *out_address = text + strlen("tcp://");
    else if (*text && strcasecmp(text, "env") != 0 && strcasecmp(text, "env://") != 0)
        return core_fail(CORE_ERR_ARGUMENT, "'%.80s' is not a method; use env or tcp://host:port",
                         text);
    return CORE_OK;
}

static int make_default(const char *backend_name, const char *method, int rank, int size,
                        pg_group **out_group)
{
    const struct api_backend *backend;
    char copy[CORE_TEXT_BYTES];
    const char *address;
    pg_coord *coord;
    int status = parse_method(method, copy, sizeof copy, &address);

    if (status != CORE_OK || (status = api_backend_find(backend_name, &backend)) != CORE_OK)
        return status;
    status = pg_coord_init(backend == &api_backend_mpi ? "mpi" : "bootstrap", address, rank, size,
                           &coord);
    if (status != CORE_OK)
        return status;
    status = create(coord, backend, out_group);
    pg_coord_finalize(coord);
    return status;
}

int pg_init(const char *backend, const char *method, int rank, int size)
{
    pg_group *group = NULL;

    pthread_mutex_lock(&groups_lock);
    bool was_taken = default_is_taken;
    default_is_taken = true;
    pthread_mutex_unlock(&groups_lock);
    if (was_taken)
        return core_fail(CORE_ERR_STATE, "the default group exists already; call pg_destroy first");

    int status = api_settings_hold();
    if (status == CORE_OK) {
        status = make_default(backend, method, rank, size, &group);
        api_settings_release();
    }
    pthread_mutex_lock(&groups_lock);
    default_group = group;
    default_is_taken = group != NULL;
    pthread_mutex_unlock(&groups_lock);
    return status;
}

pg_group *pg_default_group(void)
{
    pthread_mutex_lock(&groups_lock);
    pg_group *group = default_group;
    pthread_mutex_unlock(&groups_lock);
    return group;
}

int pg_destroy(void)
{
    return pg_close(pg_default_group());
}

static int check_query(const pg_group *group, const void *out)
{
    int status = api_group_check(group);

    return status == CORE_OK ? api_require(out, "the output") : status;
}

int pg_group_rank(const pg_group *group, int *out_rank)
{
    int status = check_query(group, out_rank);

    if (status == CORE_OK)
        *out_rank = group->rank;
    return status;
}

int pg_group_size(const pg_group *group, int *out_size)
{
    int status = check_query(group, out_size);

    if (status == CORE_OK)
        *out_size = group->size;
    return status;
}

int pg_group_gpus(const pg_group *group, int *out_first, int *out_count)
{
    int status = check_query(group, out_first ? out_count : NULL);

    if (status != CORE_OK)
        return status;
    if (group->gpu_count == 0)
        return core_fail(CORE_ERR_ARGUMENT, "the %s backend has no GPUs; use nccl or rccl",
                         group->backend_name);
    *out_first = group->first_gpu;
    *out_count = group->gpu_count;
    return CORE_OK;
}

int pg_group_backend(const pg_group *group, const char **out_backend)
{
    int status = check_query(group, out_backend);

    if (status == CORE_OK)
        *out_backend = group->backend_name;
    return status;
}

int pg_group_engine(const pg_group *group, const char **out_engine)
{
    int status = check_query(group, out_engine);

    if (status == CORE_OK)
        *out_engine = group->engine_name;
    return status;
}
