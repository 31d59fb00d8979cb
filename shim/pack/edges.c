#include "shim/pack/edges.h"

#include "shim/pack/pieces.h"

int shim_run_packed_edges(struct shim_comm *comm, const struct shim_args *args,
                          const struct shim_call *described)
{
    struct shim_edge_room *room = comm->edge_room;
    int send_count = room->edges.sends.count, recv_count = room->edges.recvs.count;
    struct core_call call = described->call;
    struct core_scratch lists, copies;
    struct shim_piece *pieces = shim_scratch(&lists, CORE_SCRATCH_PIECES,
                                             (size_t)(send_count + recv_count) * sizeof *pieces);
    struct shim_packer packer = {
        .sends = {pieces, room->items, .count = send_count},
        .recvs = {pieces + send_count, room->items + room->half_count, .count = recv_count},
        .has_mover = group_packs_in_chunks(&comm->group, args->coll)};
    size_t copied_bytes = shim_packer_find(&packer, comm, args, described);

    shim_packer_place(&packer, shim_scratch(&copies, CORE_SCRATCH_PACKED, copied_bytes), &call);
    shim_packer_pack(&packer);

    int status = group_run(&comm->group, &call);
    shim_packer_unpack(&packer, status);
    core_scratch_give_back(&copies);
    core_scratch_give_back(&lists);
    return status;
}
