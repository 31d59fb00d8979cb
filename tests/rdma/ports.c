/* The choice among cards, and InfiniBand's addressing, on made-up devices in a made-up sysfs. */
#include "core/settings.h"
#include "rdma/port.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_GID "0000:0000:0000:0000:0000:0000:0000:0000"
#define LINK_LOCAL "fe80:0000:0000:0000:0202:c9ff:fe00:0001"
#define IPV4 "0000:0000:0000:0000:0000:ffff:c000:0201"
#define IPV6 "2001:0db8:0000:0000:0000:0000:0000:0001"

static char root[32];
static struct ibv_device devices[8];
static size_t device_count;
static struct rdma_wish wish;
static struct rdma_ports ports;

static CORE_PRINTF(2) void put(const char *text, const char *path_format, ...)
{
    char path[256];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }

    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

static void add_port(const char *name, int number, const char *link_layer, const char *rate)
{
    if (number == 1) {
        struct ibv_device *device = &devices[device_count++];

        *device = (struct ibv_device){.transport_type = IBV_TRANSPORT_IB};
        snprintf(device->name, sizeof device->name, "%s", name);
        snprintf(device->ibdev_path, sizeof device->ibdev_path, "%s/%s", root, name);
    }
    put("4: ACTIVE", "%s/ports/%d/state", name, number);
    put(link_layer, "%s/ports/%d/link_layer", name, number);
    put(rate, "%s/ports/%d/rate", name, number);
    put(link_layer[0] == 'I' ? "0x1a" : "0x0", "%s/ports/%d/lid", name, number);
    put(LINK_LOCAL, "%s/ports/%d/gids/0", name, number);
    put("IB/RoCE v1", "%s/ports/%d/gid_attrs/types/0", name, number);
    put("0xffff", "%s/ports/%d/pkeys/0", name, number);
}

static void add_infiniband(const char *name)
{
    add_port(name, 1, "InfiniBand", "100 Gb/sec (4X EDR)");
}

static void add_gid(int index, const char *gid, const char *type)
{
    put(gid, "roce0/ports/1/gids/%d", index);
    put(type, "roce0/ports/1/gid_attrs/types/%d", index);
}

static void set(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    assert_int_equal(core_settings_load(), CORE_OK);
}

static int survey(void)
{
    free(ports.list);
    ports = (struct rdma_ports){0};
    for (size_t i = 0; i < device_count; i++)
        assert_int_equal(rdma_ports_add(&ports, &devices[i], &wish), CORE_OK);
    return rdma_ports_check(&ports);
}

static void expect_choice(const char *name, int number, const char *reason)
{
    assert_int_equal(survey(), CORE_OK);
    assert_string_equal(ports.list->device, name);
    assert_int_equal(ports.list->number, number);
    assert_non_null(strstr(rdma_port_advantage(ports.list, ports.list + 1), reason));
}

static void expect_refusal(const char *cause)
{
    assert_int_equal(survey(), CORE_ERR_UNAVAILABLE);
    assert_non_null(strstr(core_error_text(), cause));
}

static int set_up(void **state)
{
    (void)state;
    strcpy(root, "/tmp/pgshim-ports-XXXXXX");
    device_count = 0;
    wish = (struct rdma_wish){0};
    for (size_t i = 0; i < core_setting_count; i++)
        unsetenv(core_setting_table[i].variable);
    return !mkdtemp(root) || chdir(root) || core_settings_load();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void active_then_fastest_then_nearest(void **state)
{
    (void)state;
    add_infiniband("mlx5_10");
    add_infiniband("mlx5_2");
    expect_choice("mlx5_2", 1, "by name");

    /* Two sockets of two nodes, with a node missing; the rank is on node 4. */
    put("10 12 32 32", "node0/distance");
    put("12 10 32 32", "node1/distance");
    put("32 32 10 12", "node3/distance");
    put("32 32 12 10", "node4/distance");
    put("0", "mlx5_2/device/numa_node");
    put("3", "mlx5_10/device/numa_node");
    rdma_wish_locate(&wish, root, 4);
    assert_memory_equal(wish.distances, ((int[]){32, 32, 0, 12, 10, 0}), 6 * sizeof(int));
    expect_choice("mlx5_10", 1, "nearest");
    assert_string_equal(rdma_port_text(ports.list).text,
                        "mlx5_10:1, InfiniBand, 100 Gb/s, LID 26, NUMA node 3");

    add_port("mlx5_2", 2, "InfiniBand", "400 Gb/sec (4X NDR)");
    expect_choice("mlx5_2", 2, "the fastest");
    put("2: INIT", "mlx5_2/ports/2/state");
    put("1: DOWN", "mlx5_10/ports/1/state");
    expect_choice("mlx5_2", 1, "only usable");
    put("2: INIT", "mlx5_2/ports/1/state");
    expect_refusal("mlx5_2:1 is not active; check its cable and the subnet manager");
}

static void infiniband_before_roce_of_the_same_speed(void **state)
{
    (void)state;
    add_port("mlx5_0", 1, "Ethernet", "100 Gb/sec (4X EDR)");
    add_infiniband("mlx5_1");
    expect_choice("mlx5_1", 1, "InfiniBand");
}

static void device_lists_as_people_type_them(void **state)
{
    static const char *const lists[] = {"mlx5_2,mlx5_1", " MLX5_2 , mlx5_1\r\n", "mlx5_2:1 mlx5_1",
                                        "gone0,,mlx5_2,mlx5_1:2,"};

    (void)state;
    add_port("mlx5_0", 1, "InfiniBand", "200 Gb/sec (4X HDR)");
    add_infiniband("mlx5_1");
    add_port("mlx5_1", 2, "InfiniBand", "100 Gb/sec (4X EDR)");
    add_infiniband("mlx5_2");
    for (size_t i = 0; i < CORE_LENGTH(lists); i++) {
        set("PGSHIM_RDMA_DEVICE", lists[i]);
        expect_choice("mlx5_2", 1, "in PGSHIM_RDMA_DEVICE");
    }
    set("PGSHIM_RDMA_DEVICE", "mlx5_1");
    expect_choice("mlx5_1", 1, "by number");
    set("PGSHIM_RDMA_PORT", "2");
    expect_choice("mlx5_1", 2, "only usable");
    set("PGSHIM_RDMA_DEVICE", "mlx5");
    expect_refusal("mlx5_0:1 is not in PGSHIM_RDMA_DEVICE");
}

static void software_only_if_wished_for_or_named(void **state)
{
    (void)state;
    expect_refusal("no RDMA device");
    add_port("siw0", 1, "Ethernet", "400 Gb/sec (4X NDR)");
    devices[0].transport_type = IBV_TRANSPORT_IWARP;
    expect_refusal("siw0:1 is neither InfiniBand nor RoCE");
    add_port("soft0", 1, "Ethernet", "400 Gb/sec (4X NDR)");
    put("eth0", "soft0/parent");
    add_infiniband("hfi1_0");
    expect_refusal("soft0:1 is a software device");
    expect_refusal("hfi1_0:1 is a software device");
    set("PGSHIM_RDMA_DEVICE", "soft0");
    expect_choice("soft0", 1, "only usable");

    set("PGSHIM_RDMA_DEVICE", "");
    wish.takes_software = true;
    expect_choice("soft0", 1, "the fastest");
    add_port("mlx4_0", 1, "InfiniBand", "2.5 Gb/sec (1X SDR)");
    expect_choice("mlx4_0", 1, "hardware");
}

static void expect_gid(int index)
{
    assert_int_equal(survey(), CORE_OK);
    assert_int_equal(ports.list->gid_index, index);
}

static void roce_gids_in_a_table_with_holes(void **state)
{
    (void)state;
    add_port("roce0", 1, "Ethernet", "25 Gb/sec (1X EDR)");
    add_gid(0, NO_GID, "");
    add_gid(1, "fe80:0000:0000:0000:0000:0000:0000:0000", "");
    expect_refusal("without a GID; give it an IP address");
    add_gid(2, IPV4, "IB/RoCE v1");
    expect_gid(2);
    add_gid(3, LINK_LOCAL, "RoCE v2");
    add_gid(4, "0000:0000:0000:0000:0000:ffff:a9fe:0001", "RoCE v2");
    expect_gid(3);
    add_gid(9, IPV6, "RoCE v2");
    expect_gid(9);
    add_gid(200, IPV4, "RoCE v2");
    expect_gid(200);
    assert_string_equal(rdma_port_text(ports.list).text,
                        "roce0:1, RoCE v2, 25 Gb/s, GID 200 (::ffff:192.0.2.1)");
    set("PGSHIM_RDMA_GID", "2");
    expect_gid(2);
    set("PGSHIM_RDMA_GID", "5");
    expect_refusal("without a GID at index PGSHIM_RDMA_GID");
}

static void partitions_prefer_full_membership(void **state)
{
    (void)state;
    add_infiniband("mlx5_0");
    put("0x0000", "mlx5_0/ports/1/pkeys/1");
    put("0x0012", "mlx5_0/ports/1/pkeys/2");
    set("PGSHIM_RDMA_PKEY", "0x8012");
    assert_int_equal(survey(), CORE_OK);
    assert_int_equal(ports.list->pkey_index, 2);
    put("0x8012", "mlx5_0/ports/1/pkeys/3");
    set("PGSHIM_RDMA_PKEY", "0x12");
    assert_int_equal(survey(), CORE_OK);
    assert_int_equal(ports.list->pkey_index, 3);
    set("PGSHIM_RDMA_PKEY", "0x8000");
    expect_refusal("not in the partition");
}

static struct ibv_qp_attr aim(const struct rdma_address *peer)
{
    struct ibv_qp_attr attr = {0};

    assert_int_equal(survey(), CORE_OK);
    for (size_t i = 0; i < ports.count; i++) {
        ports.list[i].address.mtu = IBV_MTU_2048;
        rdma_port_aim(&ports.list[i], peer, &attr);
    }
    return attr;
}

static void infiniband_goes_by_lid_inside_a_subnet(void **state)
{
    struct rdma_address peer = {
        .gid.raw = {0xfe, 0x80, [15] = 9}, .lid = 7, .mtu = IBV_MTU_4096, .is_infiniband = true};

    (void)state;
    add_infiniband("mlx5_0");
    set("PGSHIM_RDMA_SL", "5");

    struct ibv_qp_attr attr = aim(&peer);

    assert_false(attr.ah_attr.is_global);
    assert_int_equal(attr.ah_attr.dlid, 7);
    assert_int_equal(attr.ah_attr.sl, 5);
    assert_int_equal(attr.ah_attr.port_num, 1);
    assert_int_equal(attr.path_mtu, IBV_MTU_2048);

    peer.needs_gid = true;
    assert_true(aim(&peer).ah_attr.is_global);
    peer.needs_gid = false;
    peer.gid.raw[7] = 1;
    attr = aim(&peer);
    assert_true(attr.ah_attr.is_global);
    assert_int_equal(attr.ah_attr.dlid, 7);
    assert_memory_equal(&attr.ah_attr.grh.dgid, &peer.gid, sizeof peer.gid);
}

static void roce_goes_by_gid(void **state)
{
    struct rdma_address peer = {.gid.raw = {[10] = 255, 255, 192, 0, 2, 2}, .mtu = IBV_MTU_1024};

    (void)state;
    add_port("roce0", 1, "Ethernet", "25 Gb/sec (1X EDR)");
    add_gid(3, IPV4, "RoCE v2");
    set("PGSHIM_RDMA_TRAFFIC_CLASS", "104");

    struct ibv_qp_attr attr = aim(&peer);

    assert_true(attr.ah_attr.is_global && attr.ah_attr.grh.hop_limit > 1);
    assert_int_equal(attr.ah_attr.grh.sgid_index, 3);
    assert_int_equal(attr.ah_attr.grh.traffic_class, 104);
    assert_memory_equal(&attr.ah_attr.grh.dgid, &peer.gid, sizeof peer.gid);
    assert_int_equal(attr.path_mtu, IBV_MTU_1024);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(active_then_fastest_then_nearest),
        TEST(infiniband_before_roce_of_the_same_speed),
        TEST(device_lists_as_people_type_them),
        TEST(software_only_if_wished_for_or_named),
        TEST(roce_gids_in_a_table_with_holes),
        TEST(partitions_prefer_full_membership),
        TEST(infiniband_goes_by_lid_inside_a_subnet),
        TEST(roce_goes_by_gid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
