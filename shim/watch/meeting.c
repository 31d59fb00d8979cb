/*
 * A meeting is a nonblocking collective. But Open MPI's MPI_Comm_idup starts such collectives on
 * its parent as it progresses, at no fixed place among ours, and they would match each other. All
 * ranks have started an idup before the same calls, so from then on they agree to meet by messages.
 */
#include "shim/watch/meeting.h"

#include "group/guards/hang.h"
#include "shim/datatype/types.h"
#include "shim/watch/known.h"
#include "shim/world.h"

#define ACTION "meet the other ranks"

enum { BYTES = SHIM_MEETING_WORDS * sizeof(uint64_t) };

static MPI_Comm venue; /* a duplicate of the world, on which a communicator's id gives its tag */
static unsigned tag_count;

void shim_meetings_start(void)
{
    MPI_Request request;
    int *max_tag, found;

    if (!group_hang_is_watched() || !pmpi.quirks.idup_disturbs_parent)
        return;
    if (mpi_complete(pmpi.Comm_idup(shim_world.comm, &venue, &request), &request, ACTION) !=
        CORE_OK)
        shim_world_stop(true);
    pmpi.Comm_get_attr(pmpi.comm_world, MPI_TAG_UB, &max_tag, &found);
    tag_count = (unsigned)*max_tag;
}

void shim_meetings_finish(void)
{
    if (venue)
        pmpi.Comm_free(&venue);
}

/* By dissemination. It does no harm that a rank's words may arrive twice. */
static int meet_by_messages(const struct shim_comm *comm, uint64_t *words)
{
    const int *world_ranks = comm->guard->world_ranks;
    int rank = comm->group.rank, size = comm->group.size, tag = (int)(comm->guard->id % tag_count);

    for (int distance = 1; distance < size; distance *= 2) {
        uint64_t theirs[SHIM_MEETING_WORDS] = {0};
        MPI_Request send, receive;
        int code = pmpi.Isend(words, BYTES, pmpi.byte, world_ranks[(rank + distance) % size], tag,
                              venue, &send);

        if (code == MPI_SUCCESS)
            code = pmpi.Irecv(theirs, BYTES, pmpi.byte,
                              world_ranks[(rank + size - distance) % size], tag, venue, &receive);

        int status = mpi_complete(code, &receive, ACTION);
        if (status != CORE_OK || (status = mpi_complete(code, &send, ACTION)) != CORE_OK)
            return status;
        for (int i = 0; i < SHIM_MEETING_WORDS; i++)
            words[i] &= theirs[i];
    }
    return CORE_OK;
}

int shim_meet(const struct shim_comm *comm, uint64_t words[static SHIM_MEETING_WORDS])
{
    MPI_Comm handle = comm->coord.comm;
    bool is_disturbed = comm->has_had_idup && pmpi.quirks.idup_disturbs_parent;
    MPI_Request request;

    if (is_disturbed && comm->guard->has_own_id)
        return meet_by_messages(comm, words);
    /* It has no id of its own yet, so only a blocking call can tell it from its duplicates. */
    if (is_disturbed)
        return mpi_status(
            pmpi.Allreduce(MPI_IN_PLACE, words, BYTES, pmpi.byte, shim_ops[CORE_BAND], handle),
            ACTION);
    return mpi_complete(pmpi.Iallreduce(MPI_IN_PLACE, words, BYTES, pmpi.byte, shim_ops[CORE_BAND],
                                        handle, &request),
                        &request, ACTION);
}
