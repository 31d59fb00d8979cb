#include "mpi/parcels.h"

#include <stdlib.h>

#define ACTION "carry a non-blocking collective's data"

enum {
    UNIT_BYTES = 2 * CORE_LINE_BYTES, /* messages count in these, so that 256 GiB fit an int */
    BUCKET_BITS = 12,
};

struct parcel {
    /* Its id. One that is still coming has an even number for its source instead. */
    uint64_t key;
    struct parcel *next;                  /* in its bucket */
    struct parcel *younger, **older_link; /* among the outgoing */
    MPI_Request *requests;                /* behind the data */
    int units, source;
    int unsent_count, open_count;
    _Alignas(UNIT_BYTES) uint64_t id; /* the message begins here */
    _Alignas(UNIT_BYTES) char data[];
};

static MPI_Comm world;
static MPI_Datatype unit;
static int tag;
static struct parcel *outgoing[1 << BUCKET_BITS], *incoming[1 << BUCKET_BITS];
static struct parcel *oldest, **youngest_link = &oldest;

static struct parcel **bucket_of(struct parcel **table, uint64_t key)
{
    return &table[MPI_HANDLE_HASH(key, BUCKET_BITS)];
}

static void list(struct parcel **table, struct parcel *parcel, uint64_t key)
{
    parcel->key = key;
    parcel->next = *bucket_of(table, key);
    *bucket_of(table, key) = parcel;
}

static void unlist(struct parcel **table, const struct parcel *parcel)
{
    struct parcel **link = bucket_of(table, parcel->key);

    while (*link && *link != parcel)
        link = &(*link)->next;
    *link = parcel->next;
}

static struct parcel *new_parcel(size_t units, int request_count)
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
    *parcel =
        (struct parcel){.requests = (MPI_Request *)((char *)parcel + bytes), .units = (int)units};
    return parcel;
}

static bool is_at_rest(struct parcel *parcel)
{
    for (int done = 1; parcel->open_count > 0; parcel->open_count--) {
        pmpi.Test(&parcel->requests[parcel->open_count - 1], &done, MPI_STATUS_IGNORE);
        if (!done)
            return false;
    }
    return parcel->unsent_count == 0;
}

/* Frees an outgoing one if it has left. */
static bool reap(struct parcel *parcel)
{
    if (!is_at_rest(parcel))
        return false;
    unlist(outgoing, parcel);
    *parcel->older_link = parcel->younger;
    *(parcel->younger ? &parcel->younger->older_link : &youngest_link) = parcel->older_link;
    free(parcel);
    return true;
}

/* The oldest get a look too, in case nobody asks after them any more. */
static bool have_left(uint64_t id)
{
    bool all_have = true;

    for (struct parcel *parcel = oldest, *next; parcel; parcel = next) {
        next = parcel->younger;
        if (!reap(parcel))
            break;
    }
    for (struct parcel *parcel = *bucket_of(outgoing, id), *next; parcel; parcel = next) {
        next = parcel->next;
        all_have = (parcel->key != id || reap(parcel)) && all_have;
    }
    return id == 0 ? !oldest : all_have;
}

static char *make(uint64_t id, size_t bytes, int reader_count)
{
    struct parcel *parcel = new_parcel(1 + core_div_up(bytes, UNIT_BYTES), reader_count);

    if (!parcel)
        return NULL;
    list(outgoing, parcel, parcel->id = id);
    parcel->unsent_count = reader_count;
    parcel->older_link = youngest_link;
    *youngest_link = parcel;
    youngest_link = &parcel->younger;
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

static struct parcel *look_up(uint64_t key, int rank)
{
    struct parcel *parcel = *bucket_of(incoming, key);

    while (parcel && (parcel->key != key || parcel->source != rank))
        parcel = parcel->next;
    return parcel;
}

/* Starts to receive the rank's next one, if that has been sent. */
static int take_in(int rank, uint64_t key, struct parcel **out_parcel)
{
    MPI_Message message;
    MPI_Status status;
    MPI_Count bytes;
    int found = 0, code = pmpi.Improbe(rank, tag, world, &found, &message, &status);

    if (code != MPI_SUCCESS || !found)
        return mpi_status(code, ACTION);
    pmpi.Get_elements_x(&status, pmpi.byte, &bytes);

    struct parcel *parcel = *out_parcel = new_parcel((size_t)bytes / UNIT_BYTES, 1);
    if (!parcel)
        return CORE_ERR_MEMORY;
    parcel->source = rank;
    parcel->open_count = 1;
    list(incoming, parcel, key);
    return mpi_status(pmpi.Imrecv(&parcel->id, parcel->units, unit, &message, parcel->requests),
                      ACTION);
}

/* One at a time comes from each rank. */
static int find(uint64_t id, int rank, const char **out_data)
{
    uint64_t coming = 2 * (uint64_t)rank;
    struct parcel *parcel;

    *out_data = NULL;
    while (!(parcel = look_up(id, rank))) {
        int status = (parcel = look_up(coming, rank)) ? CORE_OK : take_in(rank, coming, &parcel);

        if (status != CORE_OK || !parcel || !is_at_rest(parcel))
            return status;
        unlist(incoming, parcel);
        list(incoming, parcel, parcel->id);
    }
    *out_data = parcel->data;
    return CORE_OK;
}

static void discard(uint64_t id)
{
    for (struct parcel **link = bucket_of(incoming, id), *parcel; (parcel = *link);) {
        if (parcel->key == id) {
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
