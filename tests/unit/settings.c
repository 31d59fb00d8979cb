/* Settings, as people type them. */
#include "core/settings.h"
#include "core/call.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static int load_with(const char *variable, const char *value)
{
    for (size_t i = 0; i < core_setting_count; i++)
        unsetenv(core_setting_table[i].variable);
    setenv(variable, value, 1);
    return core_settings_load();
}

static void defaults_are_valid(void **state)
{
    (void)state;
    for (size_t i = 0; i < core_setting_count; i++) {
        const struct core_setting *setting = &core_setting_table[i];

        assert_int_equal(load_with(setting->variable, setting->default_text), CORE_OK);
        uint64_t digest = core_setting_digest(setting);
        assert_int_equal(load_with(setting->variable, " \r"), CORE_OK);
        assert_int_equal(core_setting_digest(setting), digest);
    }
    assert_int_equal(core_settings.eager_max_bytes, 8192);
    /* The handshake has room for so many. */
    assert_in_range(core_setting_count, 1, 100);
}

static void sizes(void **state)
{
    static const char *const good[] = {"8192", "8k",       "8K",    "8KB",
                                       "8KiB", " 8 kib\r", "8192B", "0.0078125M"};
    static const char *const bad[] = {
        "8q", "-8", "k", "8 8", "8.192", "8,192", "2G", "1e3", "99999999999999999999999"};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(good); i++) {
        assert_int_equal(load_with("PG_CHUNK_BYTES", good[i]), CORE_OK);
        assert_int_equal(core_settings.chunk_bytes, 8192);
    }
    for (size_t i = 0; i < CORE_LENGTH(bad); i++) {
        assert_int_equal(load_with("PG_CHUNK_BYTES", bad[i]), CORE_ERR_SETTING);
        assert_non_null(strstr(core_error_text(), "PG_CHUNK_BYTES"));
        assert_non_null(strstr(core_error_text(), "8K"));
    }
}

static void sizes_too_small_to_be_meant(void **state)
{
    (void)state;
    assert_int_equal(load_with("PGSHIM_SHM_MAX", "256"), CORE_ERR_SETTING);
    assert_non_null(strstr(core_error_text(), "from 256K up, or 0"));
    assert_int_equal(load_with("PGSHIM_SHM_MAX", "65536"), CORE_ERR_SETTING);
    assert_int_equal(load_with("PGSHIM_IPC_MAX", "2048"), CORE_ERR_SETTING);
    assert_int_equal(load_with("PGSHIM_GPU_CHUNK", "64"), CORE_ERR_SETTING);
    assert_non_null(strstr(core_error_text(), "from 1K to 1G"));
    assert_int_equal(load_with("PGSHIM_SINGLE_COPY_MIN", "0.0001K"), CORE_ERR_SETTING);
    assert_int_equal(load_with("PGSHIM_TIMEOUT", "0.0000001"), CORE_ERR_SETTING);
    assert_int_equal(load_with("PGSHIM_RDMA_TIMEOUT", "0"), CORE_ERR_SETTING);
    assert_non_null(strstr(core_error_text(), "from 1ms to 3600"));
    assert_int_equal(load_with("PGSHIM_SHM_MAX", "0M"), CORE_OK);
    assert_int_equal(core_settings.shm_max_bytes, 0);
}

static void words_for_off(void **state)
{
    static const char *const words[] = {"0",     "none",  " None\r", "OFF",
                                        "false", "never", "disabled"};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(words); i++) {
        assert_int_equal(load_with("PGSHIM_REPORT", words[i]), CORE_OK);
        assert_string_equal(core_settings.report, "");
        assert_int_equal(load_with("PGSHIM_ROUTES", words[i]), CORE_OK);
        assert_string_equal(core_settings.routes, "");
        assert_int_equal(load_with("PGSHIM_SHM_MAX", words[i]), i ? CORE_ERR_SETTING : CORE_OK);
        assert_int_equal(load_with("PGSHIM_CONNECT_TIMEOUT", words[i]), CORE_OK);
        assert_true(core_settings.connect_timeout_s == 0);
        assert_int_equal(load_with("PGSHIM_FORWARD", words[i]), CORE_OK);
        assert_false(core_settings.forward);
        assert_int_equal(load_with("PG_CHUNK_BYTES", words[i]), CORE_ERR_SETTING);
    }
    assert_int_equal(load_with("PGSHIM_REPORT", "./none"), CORE_OK);
    assert_string_equal(core_settings.report, "./none");
}

static void choices_and_numbers(void **state)
{
    (void)state;
    assert_int_equal(load_with("PGSHIM_ENGINE", " Shm "), CORE_OK);
    assert_int_equal(core_settings.engine, CORE_CHOICE_SHM);
    assert_int_equal(load_with("PGSHIM_ENGINE", "shmem"), CORE_ERR_SETTING);
    assert_non_null(strstr(core_error_text(), "auto, shm, rdma, tcp, nccl, rccl, mpi"));
    assert_int_equal(load_with("PG_INFLIGHT", "010"), CORE_OK);
    assert_int_equal(core_settings.inflight, 10);
    assert_int_equal(load_with("PG_INFLIGHT", "0"), CORE_ERR_SETTING);
    assert_int_equal(load_with("PG_INFLIGHT", "4x"), CORE_ERR_SETTING);
    assert_int_equal(load_with("PGSHIM_HANDSHAKE_TIMEOUT", "500 MS"), CORE_OK);
    assert_true(core_settings.handshake_timeout_s == 0.5);
    assert_int_equal(load_with("PGSHIM_HANDSHAKE_TIMEOUT", "1,5"), CORE_ERR_SETTING);
}

static void lists_of_collectives(void **state)
{
    const unsigned two = CORE_COLL_BIT(CORE_ALLREDUCE) | CORE_COLL_BIT(CORE_BCAST);
    const struct {
        const char *text;
        unsigned set;
    } good[] = {
        {"allreduce,bcast", two},
        {" MPI_Bcast , ALLREDUCE,", two},
        {"bcast allreduce bcast", two},
        {"^allreduce,bcast", CORE_COLL_ALL & ~two},
        {"^ allreduce,^bcast", CORE_COLL_ALL & ~two},
        {"reduce-scatter", CORE_COLL_BIT(CORE_REDUCE_SCATTER)},
        {"All", CORE_COLL_ALL},
        {"none", 0},
    };
    static const char *const bad[] = {"sendrecv", "allreduce,^bcast", "^", ",", "allreduc"};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(good); i++) {
        assert_int_equal(load_with("PGSHIM_COLLECTIVES", good[i].text), CORE_OK);
        assert_int_equal(core_settings.collectives, good[i].set);
    }
    for (size_t i = 0; i < CORE_LENGTH(bad); i++) {
        assert_int_equal(load_with("PGSHIM_COLLECTIVES", bad[i]), CORE_ERR_SETTING);
        assert_non_null(strstr(core_error_text(), "reduce_scatter_block"));
    }
}

static void overlong_text_is_refused(void **state)
{
    char text[3 * CORE_TEXT_BYTES] = "";

    (void)state;
    memset(text, 'x', sizeof text - 1);
    assert_int_equal(load_with("PGSHIM_REPORT", text), CORE_ERR_SETTING);
    text[CORE_TEXT_BYTES] = '\0';
    assert_int_equal(load_with("PGSHIM_REPORT", text), CORE_ERR_SETTING);
    text[CORE_TEXT_BYTES - 1] = '\0';
    assert_int_equal(load_with("PGSHIM_REPORT", text), CORE_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_valid),
        cmocka_unit_test(sizes),
        cmocka_unit_test(choices_and_numbers),
        cmocka_unit_test(lists_of_collectives),
        cmocka_unit_test(overlong_text_is_refused),
        cmocka_unit_test(sizes_too_small_to_be_meant),
        cmocka_unit_test(words_for_off),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
