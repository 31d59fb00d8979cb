/* The budget of locked memory, and which buffers are registered, on a made-up device. */
#include "core/settings.h"
#include "rdma/link.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define LIMIT_BYTES (64 * CORE_KIB)

static struct rdma_device device;
static size_t locked_bytes;
static int last_access;

static struct ibv_mr *register_memory(struct ibv_pd *pd, void *start, size_t bytes, int access)
{
    if (locked_bytes + bytes > LIMIT_BYTES) {
        errno = ENOMEM;
        return NULL;
    }

    struct ibv_mr *region = malloc(sizeof *region);

    assert_non_null(region);
    *region = (struct ibv_mr){.pd = pd, .addr = start, .length = bytes};
    locked_bytes += bytes;
    last_access = access;
    return region;
}

static struct ibv_mr *register_with_options(struct ibv_pd *pd, void *start, size_t bytes,
                                            uint64_t address, unsigned access)
{
    assert_int_equal(address, (uintptr_t)start);
    return register_memory(pd, start, bytes, (int)access);
}

static int deregister_memory(struct ibv_mr *region)
{
    locked_bytes -= region->length;
    free(region);
    return 0;
}

static void set_up(void)
{
    struct rlimit limit;

    assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
    if (limit.rlim_max < LIMIT_BYTES) {
        print_message("# the hard limit on locked memory is below 64 KiB\n");
        skip();
    }
    limit.rlim_cur = LIMIT_BYTES;
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    rdma_verbs = (struct rdma_verbs){
        .reg_mr = register_memory, .dereg_mr = deregister_memory, .is_fork_safe = true};
    core_settings.rdma_register_min_bytes = 1000;
}

static void links_share_half_of_the_limit(void **state)
{
    struct rdma_link first = {0}, second = {0};

    (void)state;
    set_up();
    assert_int_equal(rdma_memory_promise(&first, 20 * CORE_KIB), CORE_OK);
    assert_int_equal(rdma_memory_promise(&second, 12 * CORE_KIB), CORE_OK);
    assert_int_equal(rdma_memory_promise(&second, 12 * CORE_KIB + 1), CORE_ERR_MEMORY);
    assert_non_null(strstr(core_error_text(), "33 KiB in all"));
    assert_non_null(strstr(core_error_text(), "limit is 64 KiB; raise ulimit -l"));

    /* Closing always works, and gives the link's share back. */
    assert_int_equal(rdma_memory_promise(&second, LIMIT_BYTES), CORE_ERR_MEMORY);
    assert_int_equal(rdma_memory_promise(&first, 0), CORE_OK);
    assert_int_equal(rdma_memory_promise(&second, 0), CORE_OK);
    assert_int_equal(rdma_memory_promise(&first, LIMIT_BYTES / 2), CORE_OK);
    assert_int_equal(rdma_memory_promise(&first, 0), CORE_OK);
}

static bool is_pinned(const struct rdma_link *self, void *buffer, size_t bytes, bool to_write)
{
    return rdma_find_pin(self, &(struct core_transfer){.buffer = buffer, .bytes = bytes}, to_write);
}

static void a_pin_serves_only_what_lies_inside_it(void **state)
{
    static char buffer[LIMIT_BYTES + 1];
    struct rdma_link self = {.rails[0].device = &device, .rail_count = 1};

    (void)state;
    set_up();
    rdma_pin(&self.link, buffer, 999, CORE_PIN_TARGET);
    rdma_pin(&self.link, buffer, sizeof buffer, CORE_PIN_TARGET);
    assert_false(is_pinned(&self, buffer, 1, false));

    rdma_pin(&self.link, buffer + 1, 1000, CORE_PIN_SOURCE);
    assert_int_equal(last_access, IBV_ACCESS_REMOTE_READ);
    assert_true(is_pinned(&self, buffer + 1, 1000, false));
    assert_false(is_pinned(&self, buffer + 1, 1000, true));
    assert_false(is_pinned(&self, buffer, 1000, false));
    assert_false(is_pinned(&self, buffer + 2, 1000, false));
    rdma_unpin(&self.link, CORE_PIN_SOURCE);
    assert_int_equal(locked_bytes, 0);
}

static void scratch_gives_way_to_what_a_link_needs(void **state)
{
    static _Alignas(LIMIT_BYTES) char scratch[LIMIT_BYTES];
    struct rdma_link self = {.rails[0].device = &device, .rail_count = 1};
    struct rdma_region region, refused;

    (void)state;
    set_up();
    rdma_pin(&self.link, scratch, 40 * CORE_KIB, CORE_PIN_SCRATCH);
    assert_true(is_pinned(&self, scratch, 1, false));
    assert_int_equal(rdma_memory_make(&self, 40 * CORE_KIB, &region), CORE_OK);
    assert_false(is_pinned(&self, scratch, 1, false));
    assert_int_equal(rdma_memory_make(&self, 40 * CORE_KIB, &refused), CORE_ERR_MEMORY);
    assert_non_null(strstr(core_error_text(), "40 KiB more for RDMA: locked-memory limit is 64"));
    rdma_memory_free(&region);
    assert_int_equal(locked_bytes, 0);
}

static void further_rails_leave_room_for_other_pins(void **state)
{
    static char buffer[LIMIT_BYTES];
    struct rdma_link self = {.rails = {{.device = &device}, {.device = &device}}, .rail_count = 2};

    (void)state;
    set_up();
    rdma_pin(&self.link, buffer, 8 * CORE_KIB, CORE_PIN_TARGET);
    assert_int_equal(self.pins[CORE_PIN_TARGET].rail_count, 2);
    rdma_pin(&self.link, buffer, 8 * CORE_KIB + 1, CORE_PIN_SOURCE);
    assert_int_equal(self.pins[CORE_PIN_SOURCE].rail_count, 1);
    rdma_unpin(&self.link, CORE_PIN_TARGET);
    rdma_unpin(&self.link, CORE_PIN_SOURCE);
    assert_int_equal(locked_bytes, 0);
}

static int access_of_a_pin(struct rdma_link *self)
{
    static char buffer[1000];

    rdma_pin(&self->link, buffer, sizeof buffer, CORE_PIN_SOURCE);
    rdma_unpin(&self->link, CORE_PIN_SOURCE);
    return last_access;
}

static void relaxed_ordering_needs_a_library_that_can_drop_it(void **state)
{
    struct rdma_link self = {.rails[0] = {.port.relaxes_order = true, .device = &device},
                             .rail_count = 1};

    (void)state;
    set_up();
    assert_int_equal(access_of_a_pin(&self), IBV_ACCESS_REMOTE_READ);
    rdma_verbs.reg_mr_iova2 = register_with_options;
#ifdef IBV_ACCESS_OPTIONAL_FIRST
    assert_int_equal(access_of_a_pin(&self), IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING);
#endif
    self.rails->port.relaxes_order = false;
    assert_int_equal(access_of_a_pin(&self), IBV_ACCESS_REMOTE_READ);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_share_half_of_the_limit),
        cmocka_unit_test(a_pin_serves_only_what_lies_inside_it),
        cmocka_unit_test(scratch_gives_way_to_what_a_link_needs),
        cmocka_unit_test(further_rails_leave_room_for_other_pins),
        cmocka_unit_test(relaxed_ordering_needs_a_library_that_can_drop_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
