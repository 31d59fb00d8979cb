/* Notes between the ranks of a star. Each rank is a thread, on loopback. */
#include "coord/star.h"
#include "coord/wire.h"
#include "core/settings.h"
#include "tests/unit/unit.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The flood is more than a connection's buffers hold. */
enum { RANKS = 3, FLOOD = 50000 };

struct note {
    int sender, number;
    char padding[CORE_NOTE_BYTES - 2 * sizeof(int)];
};

static struct rank {
    struct coord_job job;
    struct core_coord *coord;
    bool is_well;
} ranks[RANKS];

static void on_every_rank(void *(*run)(void *))
{
    pthread_t threads[RANKS];

    for (int rank = 0; rank < RANKS; rank++)
        assert_int_equal(pthread_create(&threads[rank], NULL, run, &ranks[rank]), 0);
    for (int rank = 0; rank < RANKS; rank++)
        pthread_join(threads[rank], NULL);
    for (int rank = 0; rank < RANKS; rank++)
        assert_true(ranks[rank].is_well);
}

static void *join(void *argument)
{
    struct rank *rank = argument;

    rank->is_well = coord_star_open(&rank->job, &rank->coord) == CORE_OK;
    return NULL;
}

static void *exchange(void *argument)
{
    struct rank *rank = argument;
    int all[RANKS];

    rank->is_well =
        rank->coord->ops->allgather(rank->coord, &rank->job.rank, all, sizeof *all) == CORE_OK &&
        memcmp(all, (int[RANKS]){0, 1, 2}, sizeof all) == 0;
    return NULL;
}

static int open_job(void **state)
{
    union core_address address = {.v4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};

    (void)state;
    core_socket_close(&(int){core_socket_listen(&address)});
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank].job =
            (struct coord_job){"127.0.0.1", ntohs(address.v4.sin_port), rank, RANKS, 0};
    on_every_rank(join);
    return 0;
}

static int close_job(void **state)
{
    (void)state;
    for (int rank = RANKS - 1; rank >= 0; rank--)
        ranks[rank].coord->ops->close(ranks[rank].coord);
    return 0;
}

static void tell(int sender, int receiver, int number)
{
    struct core_coord *coord = ranks[sender].coord;

    coord->ops->tell(coord, receiver, &(struct note){sender, number, ""}, sizeof(struct note));
}

static bool hear(int rank, struct note *out_note)
{
    return ranks[rank].coord->ops->hear(ranks[rank].coord, out_note, sizeof *out_note);
}

static struct note await_note(int rank)
{
    struct note note;

    while (!hear(rank, &note))
        core_socket_wait(coord_star_fd(ranks[rank].coord), POLLIN, CORE_NO_DEADLINE);
    return note;
}

static void a_note_reaches_its_rank_alone_and_once(void **state)
{
    struct note note;

    (void)state;
    for (int number = 0; number < 100; number++) {
        int sender = number % RANKS, receiver = number / RANKS % RANKS;

        tell(sender, receiver, number);
        note = await_note(receiver);
        assert_true(note.sender == sender && note.number == number);
    }
    on_every_rank(exchange);
    for (int rank = 0; rank < RANKS; rank++)
        assert_false(hear(rank, &note));
}

static void a_note_outlasts_exchanges_and_checks(void **state)
{
    struct note note;

    (void)state;
    ranks[2].coord->ops->tell(ranks[2].coord, 1, &(int){7}, sizeof(int));
    on_every_rank(exchange);
    assert_int_equal(coord_star_check(ranks[1].coord, 0), CORE_OK);
    memset(&note, 0xff, sizeof note);
    assert_true(hear(1, &note));
    assert_memory_equal(&note, (&(struct note){.sender = 7}), sizeof note);
}

static void a_rank_that_does_not_listen_blocks_nobody(void **state)
{
    int latest[RANKS] = {0}, heard = 0, unread_bytes;

    (void)state;
    for (int sender = 0; sender < 2; sender++) {
        for (int number = 1; number <= FLOOD; number++)
            tell(sender, 2, number);
        tell(sender, sender, 0);
        await_note(sender);
    }
    assert_int_equal(ioctl(coord_star_fd(ranks[2].coord), FIONREAD, &unread_bytes), 0);
    assert_in_range(unread_bytes, 0,
                    COORD_MAX_UNHEARD_NOTES * (sizeof(struct coord_frame) + CORE_NOTE_BYTES));
    on_every_rank(exchange);
    for (; latest[0] < FLOOD || latest[1] < FLOOD; heard++) {
        struct note note = await_note(2);

        assert_true(note.number > latest[note.sender]);
        latest[note.sender] = note.number;
    }
    assert_in_range(heard, 2, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_note_reaches_its_rank_alone_and_once, open_job,
                                        close_job),
        cmocka_unit_test_setup_teardown(a_note_outlasts_exchanges_and_checks, open_job, close_job),
        cmocka_unit_test_setup_teardown(a_rank_that_does_not_listen_blocks_nobody, open_job,
                                        close_job),
    };

    alarm(120);
    setenv("PGSHIM_TOKEN", "any", 1);
    return core_settings_load() == CORE_OK ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
