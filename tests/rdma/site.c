/* Agreeing with the site, on made-up hosts: its settings for UCX and Open MPI, and its fabrics. */
#include "tests/rdma/host.h"

#include <dlfcn.h>

static void add_three(void)
{
    add_infiniband("mlx5_0");
    add_infiniband("mlx5_1");
    add_infiniband("mlx5_10");
}

static void device_lists_as_sites_write_them(void **state)
{
    static const char *const lists[][2] = {
        {"mlx5_1:1", "mlx5_1:1"},
        {"mlx5_1", "mlx5_1:1"},
        {" \"mlx5_10:1, MLX5_1:1,\"\r", "mlx5_1:1 mlx5_10:1"},
        {"ib0,mlx5_10:1,mlx5_0:2", "mlx5_10:1"},
        {"^mlx5_0:1", "mlx5_1:1 mlx5_10:1"},
        {"mlx5_[1-3]:1", "mlx5_1:1"},
        {"all", "mlx5_0:1 mlx5_1:1"},
        {"", "mlx5_0:1 mlx5_1:1"},
        {",", "mlx5_0:1 mlx5_1:1"},
    };

    (void)state;
    add_three();
    for (size_t i = 0; i < CORE_LENGTH(lists); i++) {
        set("UCX_NET_DEVICES", lists[i][0]);
        expect_rails(lists[i][1]);
    }
    set("UCX_NET_DEVICES", "");
    set("OMPI_MCA_btl_openib_if_exclude", "mlx5_0,mlx5_10");
    expect_rails("mlx5_1:1");
    set("OMPI_MCA_btl_openib_if_include", "mlx5_10:1");
    expect_rails("mlx5_10:1");
}

static void the_sites_list_binds_only_where_mpi_can_serve(void **state)
{
    (void)state;
    add_three();
    set("UCX_NET_DEVICES", "eth0");
    expect_refusal("mlx5_0:1 is left out by UCX_NET_DEVICES");
    set("PGSHIM_RDMA_DEVICE", "all");
    expect_rails("mlx5_0:1 mlx5_1:1");
    set("PGSHIM_RDMA_DEVICE", "");
    set("PGSHIM_RDMA_PORT", "1");
    expect_rails("mlx5_0:1 mlx5_1:1");
    set("PGSHIM_RDMA_PORT", "");

    wish.takes_any = true;
    expect_rails("mlx5_0:1 mlx5_1:1");
    set("UCX_NET_DEVICES", "mlx5_1:1");
    expect_rails("mlx5_1:1");
    expect_choice("mlx5_1", 1, "the site's choice");
    set("PGSHIM_RDMA_DEVICE", "mlx5_0");
    expect_rails("mlx5_0:1");
}

static void each_spelling_beats_the_last(void **state)
{
    static const char *const names[] = {"OMPI_MCA_btl_openib_ib_service_level",
                                        "UCX_DC_MLX5_SL",
                                        "UCX_IB_SL",
                                        "UCX_RC_SL",
                                        "UCX_RC_VERBS_SL",
                                        "UCX_RC_MLX5_SL",
                                        "PGSHIM_RDMA_SL"};
    static const char *const values[] = {"1", " 2 ", "'3'", "0x4", "5\r", "06", "7"};

    (void)state;
    add_infiniband("mlx5_0");
    for (size_t i = 0; i < CORE_LENGTH(names); i++) {
        assert_int_equal(chosen_path().sl, i);
        set(names[i], values[i]);
    }
    assert_int_equal(chosen_path().sl, 7);
    set("PGSHIM_RDMA_SL", "");
    set("UCX_RC_MLX5_SL", "Auto");
    assert_int_equal(chosen_path().sl, 0);
}

static void nonsense_is_ignored(void **state)
{
    static const char *const names[] = {"UCX_IB_SL", "UCX_IB_TRAFFIC_CLASS", "UCX_IB_GID_INDEX",
                                        "UCX_IB_PKEY", "UCX_MAX_RNDV_RAILS"};
    static char endless[3 * CORE_TEXT_BYTES];
    const char *values[] = {"inf", "-1", "3x", "99999999999999999999", "%s%n", endless};

    (void)state;
    memset(endless, '7', sizeof endless - 1);
    set("UCX_NET_DEVICES", endless);
    add_three();
    for (size_t value = 0; value < CORE_LENGTH(values); value++) {
        for (size_t name = 0; name < CORE_LENGTH(names); name++)
            set(names[name], values[value]);

        struct rdma_path path = chosen_path();

        assert_true(path.sl == 0 && path.traffic_class == 0 && path.pkey == 0xffff);
        expect_rails("mlx5_0:1 mlx5_1:1");
    }
    set("UCX_IB_SL", "16");
    assert_int_equal(chosen_path().sl, 0);
    assert_non_null(strstr(wish.site.summary, "UCX_IB_SL=16 (ignored)"));
}

static void gid_and_partition_where_the_port_has_them(void **state)
{
    (void)state;
    add_port("roce0", 1, "Ethernet", "25 Gb/sec (1X EDR)");
    add_gid(3, IPV4, "RoCE v2");
    add_gid(5, IPV6, "RoCE v2");
    put("0x8012", "roce0/ports/1/pkeys/1");
    set("UCX_IB_GID_INDEX", "5");
    set("UCX_IB_PKEY", "0x12");
    assert_true(chosen_path().gid_index == 5 && chosen_path().pkey_index == 1);
    set("UCX_IB_GID_INDEX", "4");
    set("UCX_IB_PKEY", "0x13");
    assert_true(chosen_path().gid_index == 3 && chosen_path().pkey == 0xffff);
    set("PGSHIM_RDMA_GID", "0");
    set("PGSHIM_RDMA_PKEY", "0x12");
    assert_true(chosen_path().gid_index == 0 && chosen_path().pkey_index == 1);
}

static bool relaxes_order(void)
{
    assert_int_equal(survey(), CORE_OK);
    return ports.list->relaxes_order;
}

static void relaxed_ordering_unless_forbidden(void **state)
{
    (void)state;
    add_infiniband("mlx5_0");
    set("UCX_IB_PCI_RELAXED_ORDERING", "try");
    assert_true(relaxes_order());
    set("PGSHIM_RDMA_RELAXED_ORDERING", "0");
    assert_false(relaxes_order());
    set("UCX_IB_PCI_RELAXED_ORDERING", "n");
    set("PGSHIM_RDMA_RELAXED_ORDERING", "");
    assert_false(relaxes_order());
    set("PGSHIM_RDMA_RELAXED_ORDERING", "on");
    assert_true(relaxes_order());
}

/* Any small library will do. It stays loaded, or tests/reliability/tsan.supp would stop the test.
 */
static void *load_as_ucx(const char *path)
{
    Dl_info about;
    char command[512];

    assert_true(dladdr((void *)_cmocka_run_group_tests, &about));
    snprintf(command, sizeof command, "/bin/cp '%s' %s", about.dli_fname, path);
    put("", "%s", path);
    assert_int_equal(system(command), 0);
    return dlopen(path, RTLD_LAZY);
}

static void each_of_ucxs_files_beats_the_last(void **state)
{
    static const char *const folders[] = {"../system", "../ucx/etc/ucx", "../home", "../own", "."};
    void *library = load_as_ucx("../ucx/lib/libucs.so.0");

    (void)state;
    assert_non_null(library);
    add_infiniband("mlx5_0");
    set("HOME", "../home");
    set("UCX_CONFIG_DIR", "../own");
    for (size_t i = 0; i < CORE_LENGTH(folders); i++) {
        char line[32];

        snprintf(line, sizeof line, "UCX_IB_SL=%zu", i + 1);
        put(line, "%s/ucx.conf", folders[i]);
        assert_int_equal(chosen_path().sl, i + 1);
    }
    set("UCX_IB_SL", "9");
    assert_int_equal(chosen_path().sl, 9);
}

static void a_file_as_people_write_it(void **state)
{
    (void)state;
    add_three();
    put("\xef\xbb\xbfUCX_NET_DEVICES = mlx5_1:1 ; the fast one\r\n"
        "# UCX_NET_DEVICES=mlx5_0:1\r\n"
        "a stray line\n"
        "[Grace Hopper]\nCPU model=Grace\nUCX_NET_DEVICES=mlx5_10:1\n"
        "[ours]\n  UCX_IB_SL: 4\n=\n",
        "../system/ucx.conf");
    expect_rails("mlx5_1:1");
    assert_int_equal(chosen_path().sl, 4);
}

static void no_card_beside_a_faster_fabric(void **state)
{
    static const char *const fabrics[][2] = {
        {"DRIVER=hfi1", "Omni-Path"}, {"DRIVER=ib_qib", "TrueScale"}, {"DRIVER=efa", "EFA"}};

    (void)state;
    add_port("bnxt_re0", 1, "Ethernet", "25 Gb/sec (1X EDR)");
    add_port("rdmap0s6", 1, "Unknown", "100 Gb/sec (4X EDR)");
    device_count--; /* libibverbs need not list it */
    for (size_t i = 0; i < CORE_LENGTH(fabrics); i++) {
        put(fabrics[i][0], "rdmap0s6/device/uevent");
        expect_refusal("bnxt_re0:1 is no faster than the MPI's");
        expect_refusal(fabrics[i][1]);
    }
    set("UCX_NET_DEVICES", "bnxt_re0:1");
    expect_refusal("EFA");
    set("PGSHIM_RDMA_DEVICE", "bnxt_re0");
    expect_rails("bnxt_re0:1");
    set("PGSHIM_RDMA_DEVICE", "");
    wish.takes_any = true;
    expect_rails("bnxt_re0:1");
    wish.takes_any = false;

    put("100 Gb/sec (4X EDR)", "bnxt_re0/ports/1/rate");
    expect_refusal("EFA");
    put("1: DOWN", "rdmap0s6/ports/1/state");
    expect_rails("bnxt_re0:1");
}

static void slingshot_has_no_verbs_device(void **state)
{
    (void)state;
    add_port("mlx5_0", 1, "InfiniBand", "400 Gb/sec (4X NDR)");
    put("", "../cxi/cxi0/device/uevent");
    expect_rails("mlx5_0:1");
    put("200000", "../cxi/cxi1/device/net/hsn1/speed");
    expect_refusal("no faster than the MPI's Slingshot");
    put("down", "../cxi/cxi1/device/net/hsn1/operstate");
    expect_rails("mlx5_0:1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(device_lists_as_sites_write_them),
        TEST(the_sites_list_binds_only_where_mpi_can_serve),
        TEST(each_spelling_beats_the_last),
        TEST(nonsense_is_ignored),
        TEST(gid_and_partition_where_the_port_has_them),
        TEST(relaxed_ordering_unless_forbidden),
        TEST(each_of_ucxs_files_beats_the_last),
        TEST(a_file_as_people_write_it),
        TEST(no_card_beside_a_faster_fabric),
        TEST(slingshot_has_no_verbs_device),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
