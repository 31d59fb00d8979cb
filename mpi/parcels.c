#include "mpi/parcels.h"

#include <stdlib.h>

#define ACTION "carry a non-blocking collective's data"

/* Messages count in these, so that one of 256 GiB fits an int. */
enum { UNIT_BYTES = 2 * CORE_LINE_BYTES };

struct parcel {
    struct parcel *next;
    MPI_Request *requests; /* behind the data */
    int units, source;
    int unsent_count, open_count;
    _Alignas(UNIT_BYTES) uint64_t id; /* the message begins here */
    _Alignas(UNIT_BYTES) char data[];
};

static MPI_Comm world;
static MPI_Datatype unit;
static int tag;
static struct parcel *outgoing, *incoming;

/* Puts it first in the list. */
static struct parcel *new_parcel(size_t units, int request_count, struct parcel **list)
{
    size_t bytes = offsetof(struct parcel, id) + units * UNIT_BYTES;
    struct parcel *parcel = aligned_alloc(
        UNIT_BYTES, bytes + core_round_up((size_t)request_count * sizeof(MPI_Request), UNIT_BYTES));

    if (!parcel) {
        core_error_set("out of memory for a message of %zu bytes", bytes);
        return NULL;
    }
    if (!unit) {
        pmpi.Type_contiguous(UNIT_BYTES, pmpi.byte, &unit);
        pmpi.Type_commit(&unit);
    }
    *parcel = (struct parcel){*list, (MPI_Request *)((char *)parcel + bytes), .units = (int)units};
    return *list = parcel;
}

static bool is_at_rest(struct parcel *parcel)
{
    for (int done = 1; parcel->open_count > 0; parcel->open_count--)
        if (pmpi.Test(&parcel->requests[parcel->open_count - 1], &done, MPI_STATUS_IGNORE), !done)
            return false;
    return parcel->unsent_count == 0;
}

static bool have_left(uint64_t id)
{
    bool all_have = true;

    for (struct parcel **link = &outgoing, *parcel; (parcel = *link);) {
        bool counts = id == 0 || parcel->id == id;

        /* The oldest also gets a look, in case nobody asks after it any more. */
        if ((counts || !parcel->next) && is_at_rest(parcel)) {
            *link = parcel->next;
            free(parcel);
        } else {
            all_have = all_have && !counts;
            link = &parcel->next;
        }
    }
    return all_have;
}

static char *make(uint64_t id, size_t bytes, int reader_count)
{
    struct parcel *parcel = new_parcel(1 + core_div_up(bytes, UNIT_BYTES), reader_count, &outgoing);

    if (!parcel)
        return NULL;
    parcel->id = id;
    parcel->unsent_count = reader_count;
    return parcel->data;
}

static int send(char *data, int rank)
{
    struct parcel *parcel = (struct parcel *)(data - offsetof(struct parcel, data));
    int code = pmpi.Isend(&parcel->id, parcel->units, unit, rank, tag, world,
                          &parcel->requests[parcel->open_count]);

    parcel->unsent_count--;
    parcel->open_count += code == MPI_SUCCESS;
    return mpi_status(code, ACTION);
}

static int take_in(int rank)
{
    for (int found = 0;;) {
        MPI_Message message;
        MPI_Status status;
        MPI_Count length;
        int code = pmpi.Improbe(rank, tag, world, &found, &message, &status);

        if (code != MPI_SUCCESS || !found)
            return mpi_status(code, ACTION);
        pmpi.Get_elements_x(&status, pmpi.byte, &length);

        struct parcel *parcel = new_parcel((size_t)length / UNIT_BYTES, 1, &incoming);
        if (!parcel)
            return CORE_ERR_MEMORY;
        parcel->source = rank;
        code = pmpi.Imrecv(&parcel->id, parcel->units, unit, &message, parcel->requests);
        if (code != MPI_SUCCESS)
            return mpi_status(code, ACTION);
        parcel->open_count = 1;
    }
}

static int find(uint64_t id, int rank, const char **out_data)
{
    int status = take_in(rank);

    *out_data = NULL;
    for (struct parcel *parcel = incoming; parcel && !*out_data; parcel = parcel->next)
        if (parcel->source == rank && is_at_rest(parcel) && parcel->id == id)
            *out_data = parcel->data;
    return status;
}

static void discard(uint64_t id)
{
    for (struct parcel **link = &incoming, *parcel; (parcel = *link);) {
        if (parcel->open_count == 0 && parcel->id == id) {
            *link = parcel->next;
            free(parcel);
        } else {
            link = &parcel->next;
        }
    }
}

const struct core_parcels *mpi_parcels_start(MPI_Comm the_world, int the_tag)
{
    static const struct core_parcels parcels = {make, send, have_left, find, discard};

    world = the_world;
    tag = the_tag;
    return &parcels;
}

/* MPI may still use those that are under way, so they are never freed. */
void mpi_parcels_finish(void)
{
    if (unit)
        pmpi.Type_free(&unit);
}
