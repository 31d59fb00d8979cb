/* The public coordinators. Each mode brings an allgather, and all else is made from that. */
#include "coord/local.h"
#include "coord/star.h"
#include "core/log.h"
#include "core/parse.h"
#include "pg/api.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCRATCH_BYTES (256 * CORE_KIB)

enum mode { MODE_LOCAL, MODE_MPI, MODE_SOCKET, MODE_BOOTSTRAP };

static const char *const mode_names[] = {"local", "mpi", "socket", "bootstrap", NULL};

static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;
static int settings_holders;

int api_settings_hold(void)
{
    static bool has_warned;
    int status = CORE_OK;

    pthread_mutex_lock(&settings_lock);
    if (settings_holders == 0)
        status = core_settings_load();
    if (!has_warned)
        core_settings_warn_unknown();
    has_warned = true;
    settings_holders += status == CORE_OK;
    pthread_mutex_unlock(&settings_lock);
    return status;
}

void api_settings_release(void)
{
    pthread_mutex_lock(&settings_lock);
    settings_holders--;
    pthread_mutex_unlock(&settings_lock);
}

static void close_core(struct core_coord *core)
{
    if (core->ops->close)
        core->ops->close(core);
}

static void count_neighbours(pg_coord *coord)
{
    const struct core_coord *core = coord->core;

    for (int rank = 0; rank < core->size; rank++)
        coord->names[rank][PG_HOST_NAME_BYTES - 1] = '\0';
    for (int rank = 0; rank < core->size; rank++) {
        bool is_here = strcmp(coord->names[rank], coord->names[core->rank]) == 0;

        coord->local_size += is_here;
        coord->local_rank += is_here && rank < core->rank;
    }
}

/* Collective. Takes over `core`, and closes it on failure. */
static int wrap(struct core_coord *core, pg_coord **out_coord)
{
    size_t size = (size_t)core->size;
    size_t piece_bytes = core_max(SCRATCH_BYTES / size / sizeof(double), 1) * sizeof(double);
    pg_coord *coord = malloc(sizeof *coord + size * (piece_bytes + PG_HOST_NAME_BYTES));
    struct core_team everyone = {core, .rank = core->rank, .size = core->size};
    char name[PG_HOST_NAME_BYTES] = "";

    pthread_mutex_lock(&settings_lock);
    if (settings_holders == 1)
        core_log_set_rank(core->rank);
    pthread_mutex_unlock(&settings_lock);
    if (coord) {
        *coord =
            (pg_coord){.core = core, .piece_bytes = piece_bytes, .scratch = (char *)(coord + 1)};
        coord->names = (void *)(coord->scratch + size * piece_bytes);
    }
    gethostname(name, sizeof name - 1);

    int status = coord ? CORE_OK : core_fail(CORE_ERR_MEMORY, "out of memory for a coordinator");
    status = core_team_exchange(&everyone, status, name, coord ? coord->names : NULL, sizeof name);
    if (status != CORE_OK || !coord) {
        close_core(core);
        free(coord);
        return status != CORE_OK ? status : CORE_ERR_MEMORY;
    }
    count_neighbours(coord);
    *out_coord = coord;
    return CORE_OK;
}

/* Rank 0 alone needs a size. The others are numbered as they come, whatever they pass. */
static int describe_socket_job(struct coord_job *job)
{
    int status = CORE_OK;

    if (job->rank != 0)
        job->rank = COORD_UNKNOWN;
    else if (job->size == COORD_UNKNOWN)
        status = coord_job_find_rank(job);
    if (status == CORE_OK && job->size != COORD_UNKNOWN)
        status = coord_job_check(job, "the rank", "the size");
    if (status == CORE_OK && job->rank != 0 && job->size == 1)
        status = core_fail(CORE_ERR_ARGUMENT, "the only process of a job must pass rank 0");
    return status;
}

static int open_star(enum mode mode, const char *address, struct coord_job *job,
                     struct core_coord **out_core)
{
    int status = address ? coord_job_parse_address(job, address) : CORE_OK;

    if (status == CORE_OK)
        status = mode == MODE_SOCKET ? describe_socket_job(job) : coord_job_find_rank(job);
    if (status == CORE_OK)
        status = coord_job_find_address(job);
    return status == CORE_OK ? coord_star_open(job, out_core) : status;
}

static int open_mode(enum mode mode, const char *address, int rank, int size, pg_coord **out_coord)
{
    struct coord_job job = {.rank = rank, .size = size};
    struct core_coord *core = &coord_local;
    int local_rank = COORD_UNKNOWN, status = CORE_OK;

    if (mode == MODE_BOOTSTRAP)
        status = coord_job_read_number("LOCAL_RANK", &local_rank);
    if (status == CORE_OK && mode != MODE_LOCAL)
        status =
            mode == MODE_MPI ? api_mpi_coord_open(&core) : open_star(mode, address, &job, &core);
    if (status != CORE_OK || (status = wrap(core, out_coord)) != CORE_OK)
        return status;
    (*out_coord)->is_mpi = mode == MODE_MPI;
    if (local_rank >= 0)
        (*out_coord)->local_rank = local_rank;
    return CORE_OK;
}

int pg_coord_init(const char *mode, const char *address, int rank, int size, pg_coord **out_coord)
{
    int index;

    if (!out_coord)
        return api_require(NULL, "out_coord");
    *out_coord = NULL;
    if (!mode || !core_parse_choice(mode, mode_names, &index))
        return core_fail(CORE_ERR_ARGUMENT,
                         "'%.80s' is not a coordinator; choose local, mpi, socket or bootstrap",
                         mode ? mode : "NULL");

    int status = api_settings_hold();
    if (status == CORE_OK &&
        (status = open_mode((enum mode)index, address, rank, size, out_coord)) != CORE_OK)
        api_settings_release();
    return status;
}

int api_coord_from_list(const char *list, pg_coord **out_coord)
{
    struct coord_job job = COORD_JOB_UNKNOWN;
    struct core_coord *core;
    int status = api_settings_hold();

    if (status != CORE_OK)
        return status;
    status = coord_job_from_list(&job, list);
    if (status == CORE_OK)
        status = coord_star_open(&job, &core);
    if (status == CORE_OK)
        status = wrap(core, out_coord);
    if (status != CORE_OK)
        api_settings_release();
    return status;
}

int pg_coord_finalize(pg_coord *coord)
{
    if (coord)
        coord->is_finalized = true;
    if (coord && !coord->has_group) {
        close_core(coord->core);
        free(coord);
        api_settings_release();
    }
    return CORE_OK;
}

static int check(const pg_coord *coord, const void *pointer, size_t bytes, int rank)
{
    if (!coord)
        return api_require(NULL, "the coordinator");
    if (rank < 0 || rank >= coord->core->size)
        return core_fail(CORE_ERR_ARGUMENT, "rank %d is out of range in a job of %d", rank,
                         coord->core->size);
    return bytes > 0 ? api_require(pointer, "a buffer or an output") : CORE_OK;
}

int pg_coord_rank(const pg_coord *coord, int *out_rank)
{
    int status = check(coord, out_rank, sizeof *out_rank, 0);

    if (status == CORE_OK)
        *out_rank = coord->core->rank;
    return status;
}

int pg_coord_size(const pg_coord *coord, int *out_size)
{
    int status = check(coord, out_size, sizeof *out_size, 0);

    if (status == CORE_OK)
        *out_size = coord->core->size;
    return status;
}

int pg_coord_local_rank(const pg_coord *coord, int *out_rank)
{
    int status = check(coord, out_rank, sizeof *out_rank, 0);

    if (status == CORE_OK)
        *out_rank = coord->local_rank;
    return status;
}

int pg_coord_local_size(const pg_coord *coord, int *out_size)
{
    int status = check(coord, out_size, sizeof *out_size, 0);

    if (status == CORE_OK)
        *out_size = coord->local_size;
    return status;
}

int pg_coord_host_name(const pg_coord *coord, int rank, const char **out_name)
{
    int status = check(coord, out_name, sizeof *out_name, rank);

    if (status == CORE_OK)
        *out_name = coord->names[rank];
    return status;
}

/* Puts the piece that starts at `at`, of every rank's buffer, into the scratch space. */
static int swap_pieces(pg_coord *coord, const void *mine, size_t at, size_t bytes,
                       size_t *out_piece_bytes)
{
    *out_piece_bytes = core_min(bytes - at, coord->piece_bytes);
    return coord->core->ops->allgather(coord->core, (const char *)mine + at, coord->scratch,
                                       *out_piece_bytes);
}

int pg_coord_barrier(pg_coord *coord)
{
    int status = check(coord, NULL, 0, 0);

    return status == CORE_OK ? swap_pieces(coord, "", 0, 1, &(size_t){0}) : status;
}

int pg_coord_broadcast(pg_coord *coord, void *buffer, size_t bytes, int root)
{
    int status = check(coord, buffer, bytes, root);

    if (status == CORE_OK && coord_is_star(coord->core))
        return coord_star_broadcast(coord->core, buffer, bytes, root);
    for (size_t at = 0, piece_bytes; status == CORE_OK && at < bytes; at += piece_bytes) {
        status = swap_pieces(coord, buffer, at, bytes, &piece_bytes);
        if (status == CORE_OK && coord->core->rank != root)
            memcpy((char *)buffer + at, coord->scratch + (size_t)root * piece_bytes, piece_bytes);
    }
    return status;
}

int pg_coord_broadcast_nccl_id(pg_coord *coord, void *id)
{
    return pg_coord_broadcast(coord, id, PG_NCCL_ID_BYTES, 0);
}

int pg_coord_sum(pg_coord *coord, double *values, size_t count)
{
    const struct core_reduction *sum = core_reduction_find(CORE_DOUBLE, CORE_SUM);
    size_t bytes = count * sizeof *values;
    int status = check(coord, values, count, 0);

    for (size_t at = 0, piece_bytes; status == CORE_OK && at < bytes; at += piece_bytes) {
        status = swap_pieces(coord, values, at, bytes, &piece_bytes);
        if (status != CORE_OK)
            break;
        for (size_t rank = 1; rank < (size_t)coord->core->size; rank++)
            core_reduce(sum, coord->scratch, coord->scratch, coord->scratch + rank * piece_bytes,
                        piece_bytes);
        memcpy((char *)values + at, coord->scratch, piece_bytes);
    }
    return status;
}

int pg_coord_gather(pg_coord *coord, const void *mine, void *all, size_t bytes, int root)
{
    int status = check(coord, mine, bytes, root);
    bool is_root = status == CORE_OK && coord->core->rank == root;

    if (is_root)
        status = check(coord, all, bytes, root);
    for (size_t at = 0, piece_bytes; status == CORE_OK && at < bytes; at += piece_bytes) {
        status = swap_pieces(coord, mine, at, bytes, &piece_bytes);
        for (size_t rank = 0; status == CORE_OK && is_root && rank < (size_t)coord->core->size;
             rank++)
            memcpy((char *)all + rank * bytes + at, coord->scratch + rank * piece_bytes,
                   piece_bytes);
    }
    return status;
}
