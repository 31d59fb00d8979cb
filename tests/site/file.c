/* The site's file, as people type it. */
#include "core/call.h"
#include "core/site.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void load(const char *text)
{
    char path[] = "/tmp/pgshim-site-XXXXXX";
    int fd = mkstemp(path);

    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
    setenv("PGSHIM_SITE_FILE", path, 1);
    core_site_read(NULL);
    unlink(path);
    assert_int_equal(core_site_load(), CORE_OK);
}

static void load_clean(const char *text)
{
    load(text);
    if (core_site.mistake_count)
        fail_msg("%s: %s", text, core_site.mistakes[0]);
}

static int forget(void **state)
{
    (void)state;
    for (size_t i = 0; i < core_setting_count; i++)
        unsetenv(core_setting_table[i].variable);
    core_site_read(NULL);
    return 0;
}

static void one_value(void **state)
{
    static const char *const texts[] = {
        "PGSHIM_RDMA_DEVICE=mlx5_0:1,mlx5_1",
        "\xef\xbb\xbf# cards\r\n\r\nexport PGSHIM_RDMA_DEVICE=\"mlx5_0:1,mlx5_1\"  # two\r\n",
        "setenv PGSHIM_RDMA_DEVICE 'mlx5_0:1,mlx5_1';\r",
        "[pgshim]\n; cards\n\tRdma-Device : mlx5_0:1,mlx5_1 ; Bob's\n",
        "---\nrdma device: mlx5_0:1,mlx5_1\n",
        "rdma_device mlx5_0:1,mlx5_1\nlog =\n",
        "rdma_device\u00a0=\u00a0\u201cmlx5_0:1,mlx5_1\u201d",
        "\"rdma_device\": \"mlx5_0:1,mlx5_1\",",
        "rdma_device = mlx5_0:1,\n  mlx5_1\n",
        "rdma_device = mlx5_0:1,\\\n  mlx5_1\n",
        "rdma_device = mlx5_0:1,mlx5_1\nRDMA_DEVICE = mlx5_0:1,mlx5_1\n",
    };

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(texts); i++) {
        load_clean(texts[i]);
        assert_string_equal(core_settings.rdma_device, "mlx5_0:1,mlx5_1");
    }
    load_clean("chunk_bytes 1M\ninflight:8\nreport_dir = \"/a b/#1\"\nroutes = my.routes\n");
    assert_int_equal(core_settings.chunk_bytes, CORE_MIB);
    assert_int_equal(core_settings.inflight, 8);
    assert_string_equal(core_settings.report_dir, "/a b/#1");
    assert_string_equal(core_settings.routes, "/tmp/my.routes");
    assert_int_equal(core_site.lines[CORE_SETTING_INDEX_report_dir], 3);
}

static void lists(void **state)
{
    static const char *const texts[] = {
        "include = lmp, vasp_*\nlog = info",
        "INCLUDE LMP VASP_*\nlog info",
        "include = lmp;vasp_*,\nlog info",
        "include = lmp,  # for now\n\n# and\nvasp_*\nlog = info",
        "include = lmp \\\nvasp_*\nlog = info",
        "include=\"lmp\n vasp_*\"\nlog=info",
        "include:\n  - lmp\n  - \"vasp_*\"\nlog: info",
        "include =\nlmp, vasp_*\nlog = info",
        "include\nlmp\nvasp_*\nlog = info",
        "include = [\"lmp\", 'vasp_*']\nlog = info",
        "include = [\n  \"lmp\",\n  \"vasp_*\",\n]\nlog = info",
        "include = /opt/bin/lmp\nlog = info\ninclude += vasp_[sg]*",
        "  include = lm? vasp* gmx\n  exclude gmx\n  log info",
    };

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(texts); i++) {
        load_clean(texts[i]);
        if (core_site_leaves_out("lmp") || core_site_leaves_out("vasp_std") ||
            !core_site_leaves_out("gmx") || !core_site_leaves_out("lmp2") ||
            !core_site_leaves_out("info") || core_settings.log != 2)
            fail_msg("%s", texts[i]);
    }
    load_clean("include =\nreport_dir /x\n");
    assert_true(core_site_leaves_out("lmp"));
    load_clean("exclude =\ncollectives = allreduce\n  bcast\n");
    assert_false(core_site_leaves_out("lmp"));
    assert_int_equal(core_settings.collectives,
                     CORE_COLL_BIT(CORE_ALLREDUCE) | CORE_COLL_BIT(CORE_BCAST));
}

static void mistakes(void **state)
{
    static const struct {
        const char *text, *message;
        bool leaves_out;
    } cases[] = {
        {"include = lmp\nreprot_dir /x",
         "line 2: REPROT_DIR is not a setting; did you mean PGSHIM_REPORT_DIR?", false},
        {"include =\nask us for all changes", "line 2: ASK is not a setting", true},
        {"inculde = other", "did you mean PGSHIM_INCLUDE?", true},
        {"exclude_programs = other", "is not a setting", true},
        {"egnine = mpi", "did you mean PGSHIM_ENGINE?", true},
        {"inflight = many", "line 1: PG_INFLIGHT=many is not valid", false},
        {"report_dir = $SCRATCH/x", "no shell expands $SCRATCH/x", false},
        {"report_dir = yes", "takes a folder", false},
        {"routes = /dev/zero", "not a plain file", false},
        {"log = info\nlog = warn", "line 2: PGSHIM_LOG has another value in line 1", false},
        {"engine = rdma", "only auto or mpi", false},
        {"timeout = 30", "only the environment", false},
        {"forward = no", "only the environment", false},
        {"token = $ecret", "PGSHIM_TOKEN can stop a job", false},
        {"handshake_timeout = 1", "25 or more", false},
        {"engine = stock", "PGSHIM_ENGINE=stock is not valid", true},
        {"include = ^gmx", "PGSHIM_INCLUDE=^gmx is not valid", true},
        {"exclude = (a|b)", "PGSHIM_EXCLUDE=a|b is not valid", true},
        {"include = /opt/apps/*", "is not valid", true},
    };

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(cases); i++) {
        char text[256];

        snprintf(text, sizeof text, "%s\nmeasure = off\n", cases[i].text);
        load(text);
        if (core_site.mistake_count != 1 || !strstr(core_site.mistakes[0], cases[i].message))
            fail_msg("%s: %s", cases[i].text, core_site.mistakes[0]);
        assert_int_equal(core_site_leaves_out("lmp"), cases[i].leaves_out);
        assert_false(core_settings.measure);
        assert_int_equal(core_settings.engine, CORE_CHOICE_AUTO);
        assert_true(core_settings.forward && core_settings.timeout_s == 0 &&
                    core_settings.handshake_timeout_s == 25 && !*core_settings.report_dir);
    }
    load_clean("verify = off\nhandshake_timeout = 2m\nnccl_timeout = never\n");
    assert_true(core_settings.handshake_timeout_s == 120 && core_settings.nccl_timeout_s == 0);
}

static void the_user_wins(void **state)
{
    static const char text[] = "engine = mpi\nexclude = lmp\nshm_max = 0\ninflight = 8\n";

    (void)state;
    setenv("PG_INFLIGHT", "2", 1);
    setenv("PGSHIM_ENGINE", " ", 1);
    load_clean(text);
    assert_int_equal(core_settings.inflight, 2);
    assert_int_equal(core_settings.engine, CORE_CHOICE_MPI);
    assert_int_equal(core_settings.shm_max_bytes, 0);

    setenv("PGSHIM_ENGINE", "shm", 1);
    load_clean(text);
    assert_false(core_site_leaves_out("lmp"));
    assert_true(core_settings.shm_max_bytes == CORE_SIZE_UNSET);

    unsetenv("PGSHIM_ENGINE");
    setenv("PGSHIM_INCLUDE", "lmp", 1);
    load_clean(text);
    assert_int_equal(core_settings.engine, CORE_CHOICE_AUTO);
    assert_false(core_site_leaves_out("lmp"));
    assert_true(core_site_leaves_out("gmx"));

    /* As libpg loads them. */
    assert_int_equal(core_settings_load(), CORE_OK);
    assert_true(core_settings.shm_max_bytes == CORE_SIZE_UNSET);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(one_value, forget),
        cmocka_unit_test_teardown(lists, forget),
        cmocka_unit_test_teardown(mistakes, forget),
        cmocka_unit_test_teardown(the_user_wins, forget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
