#include "shim/comm/coord.h"

#include "shim/comm/mailbox.h"
#include "shim/world.h"

enum { KEPT_LETTERS = 64 };

struct letter {
    uint64_t id;
    char note[CORE_NOTE_BYTES];
};

static struct shim_mailbox mailbox = SHIM_MAILBOX(SHIM_TAG_NOTE, struct letter);

/* The latest that have come, until a wait on their communicator takes them. */
static struct letter letters[KEPT_LETTERS];
static unsigned letter_count;
static pthread_mutex_t letters_lock = PTHREAD_MUTEX_INITIALIZER;

static void tell(struct core_coord *coord, int world_rank, const void *note, size_t bytes)
{
    struct letter letter = {.id = coord->id};

    memcpy(letter.note, note, bytes);
    shim_mailbox_post(&mailbox, &letter, world_rank);
}

static bool hear(struct core_coord *coord, void *out_note, size_t bytes)
{
    uint64_t id = coord->id;
    bool found = false;

    pthread_mutex_lock(&letters_lock);
    while (shim_mailbox_take(&mailbox, &letters[letter_count % KEPT_LETTERS], NULL))
        letter_count++;
    for (size_t i = 0; i < KEPT_LETTERS && !found && id != 0; i++) {
        if ((found = letters[i].id == id)) {
            memcpy(out_note, letters[i].note, bytes);
            letters[i].id = 0;
        }
    }
    pthread_mutex_unlock(&letters_lock);
    return found;
}

void shim_coord_init(struct shim_comm *comm, int rank, int size)
{
    static const struct core_coord_ops ops = {
        .allgather = mpi_coord_allgather, .unite = mpi_coord_unite, .tell = tell, .hear = hear};

    comm->coord.coord = (struct core_coord){.ops = &ops, .rank = rank, .size = size};
}

/* Only the schedules send notes. */
void shim_coords_finish(void)
{
    enum core_engine_choice engine = shim_world.options.engine;

    if (engine == CORE_CHOICE_TCP || engine == CORE_CHOICE_RDMA ||
        (engine != CORE_CHOICE_MPI && shim_world.job.host_count > 1))
        shim_mailbox_close(&mailbox);
}
