/* The choice among cards, and InfiniBand's addressing, on made-up devices in a made-up sysfs. */
#include "tests/rdma/host.h"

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
    rdma_wish_locate(&wish, ".", 4);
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
    set("PGSHIM_RDMA_DEVICE", "^mlx5_0,mlx5_1");
    expect_choice("mlx5_2", 1, "only usable");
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
    wish.takes_any = true;
    expect_choice("soft0", 1, "the fastest");
    add_port("mlx4_0", 1, "InfiniBand", "2.5 Gb/sec (1X SDR)");
    expect_choice("mlx4_0", 1, "hardware");
}

static void expect_gid(int index)
{
    assert_int_equal(survey(), CORE_OK);
    assert_int_equal(ports.list->path.gid_index, index);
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
    assert_int_equal(ports.list->path.pkey_index, 2);
    put("0x8012", "mlx5_0/ports/1/pkeys/3");
    set("PGSHIM_RDMA_PKEY", "0x12");
    assert_int_equal(survey(), CORE_OK);
    assert_int_equal(ports.list->path.pkey_index, 3);
    set("PGSHIM_RDMA_PKEY", "0x8000");
    expect_refusal("not in the partition");
}

static void the_default_partition_is_the_first_full_one(void **state)
{
    (void)state;
    add_infiniband("mlx5_0");
    put("0x8000", "mlx5_0/ports/1/pkeys/0");
    put("0x7fff", "mlx5_0/ports/1/pkeys/1");
    put("0x0012", "mlx5_0/ports/1/pkeys/2");
    assert_int_equal(chosen_path().pkey_index, 1);
    put("0x8013", "mlx5_0/ports/1/pkeys/3");
    put("0x8014", "mlx5_0/ports/1/pkeys/4");
    assert_int_equal(chosen_path().pkey_index, 3);
}

static void the_default_class_is_the_ports(void **state)
{
    (void)state;
    add_port("roce0", 1, "Ethernet", "25 Gb/sec (1X EDR)");
    assert_int_equal(chosen_path().traffic_class, 0);
    add_gid(3, IPV4, "RoCE v2");
    assert_int_equal(chosen_path().traffic_class, 106);
    put("src_ip=192.0.2.9,tclass=8", "roce0/tc/1/traffic_class");
    assert_int_equal(chosen_path().traffic_class, 106);
    put("Global tclass=160\nsrc_ip=192.0.2.9,tclass=8", "roce0/tc/1/traffic_class");
    assert_int_equal(chosen_path().traffic_class, 160);
    set("UCX_IB_TRAFFIC_CLASS", "96");
    assert_int_equal(chosen_path().traffic_class, 96);
    set("PGSHIM_RDMA_TRAFFIC_CLASS", "0");
    assert_int_equal(chosen_path().traffic_class, 0);
}

static void rails_are_equal_ports(void **state)
{
    (void)state;
    add_infiniband("mlx5_0");
    add_port("mlx5_1", 1, "Ethernet", "100 Gb/sec (4X EDR)");
    add_port("mlx5_2", 1, "InfiniBand", "56 Gb/sec (4X FDR)");
    add_infiniband("mlx5_3");
    put("1: DOWN", "mlx5_3/ports/1/state");
    add_infiniband("mlx5_4");
    put("DRIVER=mlx5_core\nPCI_SLOT_NAME=0000:3b:00.0\nMODALIAS=a", "mlx5_0/device/uevent");
    put("PCI_SLOT_NAME=0000:3b:00.0", "mlx5_4/device/physfn/uevent");
    expect_rails("mlx5_0:1");

    add_infiniband("mlx5_5");
    add_port("mlx5_5", 2, "InfiniBand", "100 Gb/sec (4X EDR)");
    expect_rails("mlx5_0:1 mlx5_5:1");
    set("UCX_MAX_RNDV_RAILS", "8");
    expect_rails("mlx5_0:1 mlx5_5:1 mlx5_5:2");
    set("PGSHIM_RDMA_DEVICE", "mlx5_5:2,mlx5_0");
    expect_rails("mlx5_5:2 mlx5_0:1");
    set("PGSHIM_RDMA_RAILS", "1");
    expect_rails("mlx5_5:2");
}

static struct ibv_qp_attr aim(const struct rdma_address *peer)
{
    struct ibv_qp_attr attr = {0};

    assert_int_equal(survey(), CORE_OK);
    for (size_t i = 0; i < ports.count; i++) {
        ports.list[i].path.address.mtu = IBV_MTU_2048;
        rdma_path_aim(&ports.list[i].path, ports.list[i].number, peer, &attr);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(active_then_fastest_then_nearest),
        TEST(infiniband_before_roce_of_the_same_speed),
        TEST(device_lists_as_people_type_them),
        TEST(software_only_if_wished_for_or_named),
        TEST(roce_gids_in_a_table_with_holes),
        TEST(partitions_prefer_full_membership),
        TEST(the_default_partition_is_the_first_full_one),
        TEST(the_default_class_is_the_ports),
        TEST(rails_are_equal_ports),
        TEST(infiniband_goes_by_lid_inside_a_subnet),
        TEST(roce_goes_by_gid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
