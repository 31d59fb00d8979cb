#include "shim/comm/peers.h"

#include "shim/stock/stock.h"
#include "shim/world.h"

#include <stdlib.h>

enum shim_pairing shim_pairings[CORE_FORM_COUNT][CORE_COLL_COUNT];

static struct shim_degrees neighbour_degrees(MPI_Comm handle, int *out_kind)
{
    struct shim_degrees degrees = {0};
    int rank, is_weighted;

    *out_kind = MPI_UNDEFINED;
    pmpi.Topo_test(handle, out_kind);
    if (*out_kind == MPI_CART) {
        pmpi.Cartdim_get(handle, &degrees.sends);
        degrees.recvs = degrees.sends *= 2;
    } else if (*out_kind == MPI_GRAPH) {
        pmpi.Comm_rank(handle, &rank);
        pmpi.Graph_neighbors_count(handle, rank, &degrees.sends);
        degrees.recvs = degrees.sends;
    } else if (*out_kind == MPI_DIST_GRAPH) {
        pmpi.Dist_graph_neighbors_count(handle, &degrees.recvs, &degrees.sends, &is_weighted);
    }
    return degrees;
}

struct shim_degrees shim_degrees_of(MPI_Comm handle, enum core_coll coll)
{
    int is_inter = 0, size = 0, kind;

    if (!handle || handle == pmpi.comm_null)
        return (struct shim_degrees){0};
    if (core_coll_has_neighbours(coll))
        return neighbour_degrees(handle, &kind);
    pmpi.Comm_test_inter(handle, &is_inter);
    (is_inter ? pmpi.Comm_remote_size : pmpi.Comm_size)(handle, &size);
    return (struct shim_degrees){size, size};
}

/* `ranks` gets those that this rank sends to, then those that it hears from, and has as much room
 * again. */
static void find_neighbours(MPI_Comm handle, int kind, struct shim_degrees degrees, int *ranks)
{
    int *sources = ranks + degrees.sends, *weights = sources + degrees.recvs, rank;

    if (kind == MPI_DIST_GRAPH) {
        pmpi.Dist_graph_neighbors(handle, degrees.recvs, sources, weights, degrees.sends, ranks,
                                  weights + degrees.recvs);
        return;
    }
    pmpi.Comm_rank(handle, &rank);
    if (kind == MPI_GRAPH)
        pmpi.Graph_neighbors(handle, rank, degrees.sends, ranks);
    for (int block = 0; kind == MPI_CART && block < degrees.sends; block += 2)
        pmpi.Cart_shift(handle, block / 2, 1, &ranks[block], &ranks[block + 1]);
    memcpy(sources, ranks, (size_t)degrees.sends * sizeof *ranks);
}

static int compare_neighbours(const void *first, const void *second)
{
    const struct shim_neighbour *a = first, *b = second;

    return a->peer != b->peer ? a->peer - b->peer : a->turn - b->turn;
}

static struct shim_neighbours sort(const int *ranks, int count, enum shim_pairing pairing,
                                   struct shim_neighbour *room)
{
    struct shim_neighbours list = {0, room};

    for (int block = 0; block < count; block++)
        if (ranks[block] != MPI_PROC_NULL)
            room[list.count++] = (struct shim_neighbour){
                ranks[block], block,
                pairing == SHIM_PAIRING_REVERSED ? -block
                                                 : block ^ (pairing == SHIM_PAIRING_BY_DIRECTION)};
    qsort(room, (size_t)list.count, sizeof *room, compare_neighbours);
    return list;
}

struct shim_topology *shim_topology_make(MPI_Comm handle)
{
    int kind;
    struct shim_degrees degrees = neighbour_degrees(handle, &kind);
    size_t sends = (size_t)degrees.sends, recvs = (size_t)degrees.recvs;

    if (kind == MPI_UNDEFINED)
        return NULL;

    struct shim_topology *topology = shim_allocate(
        sizeof *topology + (sends + SHIM_PAIRING_COUNT * recvs) * sizeof(struct shim_neighbour));
    struct shim_neighbour *room = (struct shim_neighbour *)(topology + 1);
    int *ranks = shim_allocate((2 * (sends + recvs) + 1) * sizeof *ranks);

    find_neighbours(handle, kind, degrees, ranks);
    *topology = (struct shim_topology){
        degrees, .sends = sort(ranks, degrees.sends, SHIM_PAIRING_IN_ORDER, room)};
    for (enum shim_pairing pairing = 0; pairing < SHIM_PAIRING_COUNT; pairing++)
        topology->recvs[pairing] =
            sort(ranks + sends, degrees.recvs,
                 pairing == SHIM_PAIRING_BY_DIRECTION && kind != MPI_CART ? SHIM_PAIRING_IN_ORDER
                                                                          : pairing,
                 room + sends + pairing * recvs);

    free(ranks);
    return topology;
}

static enum shim_pairing try_call(enum core_form form, enum core_coll coll, MPI_Comm torus)
{
    const int ones[] = {1, 1, 1, 1}, numbers[] = {0, 1, 2, 3};
    const MPI_Aint addresses[] = {0, sizeof(int), 2 * sizeof(int), 3 * sizeof(int)};
    MPI_Datatype type = MPI_INT, types[] = {type, type, type, type};
    int landed[4] = {0};
    struct shim_args args = {.coll = coll,
                             .form = form,
                             .send = numbers,
                             .recv = landed,
                             .count = 1,
                             .send_count = 1,
                             .counts = ones,
                             .send_counts = ones,
                             .displacements = numbers,
                             .send_displacements = numbers,
                             .addresses = addresses,
                             .send_addresses = addresses,
                             .type = type,
                             .send_type = type,
                             .types = types,
                             .send_types = types,
                             .comm = torus};
    MPI_Request request;

    if (form == CORE_BLOCKING) {
        shim_stock_plain(&args);
    } else if (shim_stock_request(&args, &request) == MPI_SUCCESS) {
        if (form == CORE_PERSISTENT)
            pmpi.Start(&request);
        pmpi.Wait(&request, MPI_STATUS_IGNORE);
        if (form == CORE_PERSISTENT)
            pmpi.Request_free(&request);
    }
    if (landed[0] == 0)
        return SHIM_PAIRING_IN_ORDER;
    return landed[0] == 1 ? SHIM_PAIRING_BY_DIRECTION : SHIM_PAIRING_REVERSED;
}

/* On this rank alone: a torus of one by one has four edges, all to itself. */
void shim_pairings_find(void)
{
    MPI_Comm torus;

    if (mpi_status(pmpi.Cart_create(pmpi.comm_self, 2, (int[]){1, 1}, (int[]){1, 1}, 0, &torus),
                   "make a grid") != CORE_OK)
        shim_world_stop(true);
    for (enum core_form form = 0; form < CORE_FORM_COUNT; form++)
        for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
            if (core_coll_has_neighbours(coll) && core_coll_sends_blocks(coll))
                shim_pairings[form][coll] = try_call(form, coll, torus);
    pmpi.Comm_free(&torus);
}
