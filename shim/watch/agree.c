#include "shim/watch/agree.h"

#include "shim/datatype/types.h"
#include "shim/watch/known.h"
#include "shim/world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It has no padding. */
struct claim {
    struct core_claim call;
    uint64_t blocks_digest;
};

/* Unlike the ledger's, it has all that is known of a call that stays with stock MPI. */
static struct claim claim_of(const struct shim_comm *comm, const struct shim_args *args,
                             const struct core_call *call)
{
    bool has_size = core_coll_size_is_agreed(call->coll);

    return (struct claim){
        {.coll = (uint8_t)call->coll,
         .flags = CORE_CLAIM_MPI,
         .type = (uint8_t)(call->reduction ? call->reduction->type : CORE_TYPE_COUNT),
         .op = (uint8_t)(core_coll_reduces(call->coll) ? shim_op_find(args->op) : CORE_OP_COUNT),
         .root = shim_root_of(call),
         .bytes = has_size ? call->bytes : 0},
        has_size ? core_ledger_digest_lengths(call, comm->group.size) : 0};
}

/* Collective. For claims that differ only in how the bytes are shared out. */
static void describe_blocks(FILE *out, const struct shim_comm *comm, const struct core_call *call,
                            int other)
{
    const int *world_ranks = comm->guard->world_ranks, speakers[] = {0, other};

    for (int block = 0; block < comm->group.size; block++) {
        size_t bytes[] = {call->blocks[block].bytes, call->blocks[block].bytes};

        for (int i = 0; i < 2; i++)
            pmpi.Bcast(&bytes[i], sizeof bytes[i], pmpi.byte, speakers[i], comm->coord.comm);
        if (bytes[0] != bytes[1]) {
            fprintf(out, "rank %d has %zu bytes in block %d, but rank %d has %zu", world_ranks[0],
                    bytes[0], block, world_ranks[other], bytes[1]);
            return;
        }
    }
}

static void set_message(const struct shim_comm *comm, const struct core_call *call,
                        const struct claim *claims, int other)
{
    char text[CORE_MESSAGE_BYTES] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");

    if (out && memcmp(claims, claims + other, offsetof(struct claim, blocks_digest)) == 0) {
        describe_blocks(out, comm, call, other);
    } else if (out) {
        fprintf(out, "rank %d calls %s, but rank %d calls %s", comm->guard->world_ranks[0],
                core_claim_words(&claims[0].call).text, comm->guard->world_ranks[other],
                core_claim_words(&claims[other].call).text);
    }
    if (out)
        fclose(out);
    core_error_set("ranks disagree: %s", text);
}

/* The block that a rank sends must be as large as the one that the others expect of it. */
static void check_send_size(const char *heading, const struct shim_comm *comm,
                            const struct shim_args *args, const struct core_call *call)
{

    MPI_Count element_bytes = 0;

    if (!core_coll_swaps_blocks(call->coll) || args->send == MPI_IN_PLACE || call->bytes == 0)
        return;
    if (args->send_count > 0)
        pmpi.Type_size_x(args->send_type, &element_bytes);
    size_t sent = (size_t)(element_bytes * args->send_count);
    size_t expected = core_call_block(call, comm->group.rank).bytes;

    if (sent == expected)
        return;
    core_error_set("ranks disagree: rank %d sends a block of %zu bytes, but the ranks expect %zu",
                   shim_world.rank, sent, expected);
    shim_guard_stop(heading, comm, call->coll, true);
}

void shim_agree(const char *heading, struct shim_comm *comm, const struct shim_args *args,
                const struct core_call *call)
{
    struct core_coord *coord = comm->group.coord;
    struct claim mine = claim_of(comm, args, call);
    struct claim *claims = shim_allocate((size_t)coord->size * sizeof mine);

    if (coord->ops->allgather(coord, &mine, claims, sizeof mine) != CORE_OK)
        shim_guard_stop(heading, comm, call->coll, true);
    for (int rank = 1; rank < coord->size; rank++) {
        if (memcmp(claims, claims + rank, sizeof mine) != 0) {
            set_message(comm, call, claims, rank);
            shim_guard_stop(heading, comm, call->coll, coord->rank == 0);
        }
    }
    free(claims);
    check_send_size(heading, comm, args, call);
}
