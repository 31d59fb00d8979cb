/* A wait must ask its watches soon even where every yield gives the core away for long. */
#include "core/wait.h"
#include "tests/unit/unit.h"

#include <unistd.h>

static int yields;

int __wrap_sched_yield(void)
{
    yields++;
    return usleep(500);
}

static int give_up(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    (void)watch;
    (void)wait;
    (void)waited_ns;
    return CORE_ERR_PEER;
}

static void slow_yields_are_few(void **state)
{
    struct core_watch watch = {.check = give_up};
    struct core_wait wait = core_wait_for(0);

    (void)state;
    core_watch_push(&watch);
    while (core_wait_step(&wait) == CORE_OK)
        assert_in_range(yields, 0, 1000);
    core_watch_pop(&watch);
    assert_true(yields > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(slow_yields_are_few)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
