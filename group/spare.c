#include "group/spare.h"

#include "shm/shm.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>

enum { MAX_SPARES = 4 };

struct spare {
    uint64_t id; /* 0 if there is none */
    int rank, size;
    struct core_engine *engine;
    struct core_place *places;
};

struct offer {
    uint64_t new_id, spare_ids[MAX_SPARES];
};

static struct spare spares[MAX_SPARES]; /* newest first */
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;

static void release(struct spare spare)
{
    if (spare.id == 0)
        return;
    spare.engine->ops->close(spare.engine);
    free(spare.places);
}

static void put(struct spare spare)
{
    pthread_mutex_lock(&spares_lock);
    for (size_t i = 0; i < MAX_SPARES && spare.id != 0; i++) {
        struct spare older = spares[i];

        spares[i] = spare;
        spare = older;
    }
    pthread_mutex_unlock(&spares_lock);
    release(spare);
}

/* Takes out those of this group's shape, or all, so that no other thread offers them too. */
static void take_out(const struct group *group, struct spare out_spares[MAX_SPARES])
{
    pthread_mutex_lock(&spares_lock);
    for (size_t i = 0; i < MAX_SPARES; i++) {
        out_spares[i] = (struct spare){0};
        if (!group || (spares[i].rank == group->rank && spares[i].size == group->size)) {
            out_spares[i] = spares[i];
            spares[i] = (struct spare){0};
        }
    }
    pthread_mutex_unlock(&spares_lock);
}

static bool is_offered_by_all(const struct offer *offers, int size, uint64_t id)
{
    int count = 0;

    for (int rank = 0; rank < size; rank++)
        for (size_t i = 0; i < MAX_SPARES; i++)
            count += offers[rank].spare_ids[i] == id;
    return id != 0 && count == size;
}

static uint64_t common_id(const struct offer *offers, int size)
{
    for (size_t i = 0; i < MAX_SPARES; i++)
        if (is_offered_by_all(offers, size, offers[0].spare_ids[i]))
            return offers[0].spare_ids[i];
    return offers[0].new_id;
}

int group_spare_take(struct group *group, const struct core_team *everyone)
{
    struct offer mine, *offers = calloc((size_t)group->size, sizeof mine);
    int status = offers ? CORE_OK : core_fail(CORE_ERR_SYSTEM, "out of memory");
    struct spare held[MAX_SPARES];

    if (getrandom(&mine.new_id, sizeof mine.new_id, GRND_NONBLOCK) != sizeof mine.new_id)
        mine.new_id = 0;
    take_out(group, held);
    for (size_t i = 0; i < MAX_SPARES; i++)
        mine.spare_ids[i] = held[i].id;
    status = core_team_exchange(everyone, status, &mine, offers, sizeof mine);
    if (status == CORE_OK && offers)
        group->engine_id = common_id(offers, group->size);
    for (size_t i = MAX_SPARES; i-- > 0;) {
        if (held[i].id != 0 && held[i].id == group->engine_id) {
            group->engine = held[i].engine;
            group->places = held[i].places;
        } else {
            put(held[i]);
        }
    }
    free(offers);
    return status;
}

void group_spare_keep(struct group *group)
{
    if (group->engine_id == 0 || !group->ledger || !shm_engine_is_sound(group->engine))
        return;
    /* Ranks whose last calls differed are out of step, and must not find each other's. The ledger
     * runs on into the next group, since a peer that is still in this one may need to read it. */
    uint64_t id = group->engine_id + group->ledger->digest;

    group->ledger->news = 0;
    put((struct spare){id, group->rank, group->size, group->engine, group->places});
    group->engine = NULL;
    group->places = NULL;
}

void group_spare_drop_all(void)
{
    struct spare all[MAX_SPARES];

    take_out(NULL, all);
    for (size_t i = 0; i < MAX_SPARES; i++)
        release(all[i]);
}
