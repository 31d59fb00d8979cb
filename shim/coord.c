#include "shim/coord.h"

#include "shim/mailbox.h"
#include "shim/world.h"

enum { KEPT_LETTERS = 64 };

struct letter {
    uint64_t engine_id;
    char note[CORE_NOTE_BYTES];
};

static struct shim_mailbox mailbox = SHIM_MAILBOX(SHIM_TAG_NOTE, struct letter);

/* The latest that have come, until a wait on their communicator takes them. */
static struct letter letters[KEPT_LETTERS];
static unsigned letter_count;
static pthread_mutex_t letters_lock = PTHREAD_MUTEX_INITIALIZER;

static struct shim_comm *comm_of(struct core_coord *coord)
{
    return (struct shim_comm *)((char *)coord - offsetof(struct shim_comm, coord.coord));
}

static void tell(struct core_coord *coord, int rank, const void *note, size_t bytes)
{
    const struct shim_comm *comm = comm_of(coord);
    struct letter letter = {.engine_id = comm->group.engine_id};
    int world_rank;

    memcpy(letter.note, note, bytes);
    shim_comm_world_ranks(comm, 1, &rank, &world_rank);
    shim_mailbox_post(&mailbox, &letter, world_rank);
}

static bool hear(struct core_coord *coord, void *out_note, size_t bytes)
{
    uint64_t engine_id = comm_of(coord)->group.engine_id;
    bool found = false;

    pthread_mutex_lock(&letters_lock);
    while (shim_mailbox_take(&mailbox, &letters[letter_count % KEPT_LETTERS], NULL))
        letter_count++;
    for (size_t i = 0; i < KEPT_LETTERS && !found && engine_id != 0; i++) {
        if ((found = letters[i].engine_id == engine_id)) {
            memcpy(out_note, letters[i].note, bytes);
            letters[i].engine_id = 0;
        }
    }
    pthread_mutex_unlock(&letters_lock);
    return found;
}

void shim_coord_init(struct shim_comm *comm, MPI_Comm handle)
{
    static const struct core_coord_ops ops = {
        .allgather = mpi_coord_allgather, .tell = tell, .hear = hear};

    mpi_coord_init(&comm->coord, handle);
    comm->coord.coord.ops = &ops;
}

/* Only the schedules send notes. */
void shim_coords_finish(void)
{
    enum core_engine_choice engine = shim_world.options.engine;

    if (engine == CORE_ENGINE_TCP || engine == CORE_ENGINE_RDMA ||
        (engine != CORE_ENGINE_MPI && shim_world.host_count > 1))
        shim_mailbox_close(&mailbox);
}
