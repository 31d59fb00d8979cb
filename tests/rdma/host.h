/* A made-up host for a unit test. `root` is its /sys/class, and the test runs among its devices. */
#pragma once

#include "core/settings.h"
#include "rdma/port.h"
#include "tests/unit/unit.h"

#include <fnmatch.h>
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

static inline CORE_PRINTF(2) void put(const char *text, const char *path_format, ...)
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

static inline void add_port(const char *name, int number, const char *link_layer, const char *rate)
{
    if (number == 1) {
        struct ibv_device *device = &devices[device_count++];

        *device = (struct ibv_device){.transport_type = IBV_TRANSPORT_IB};
        snprintf(device->name, sizeof device->name, "%s", name);
        snprintf(device->ibdev_path, sizeof device->ibdev_path, "%s/infiniband/%s", root, name);
    }
    put("4: ACTIVE", "%s/ports/%d/state", name, number);
    put(link_layer, "%s/ports/%d/link_layer", name, number);
    put(rate, "%s/ports/%d/rate", name, number);
    put(link_layer[0] == 'I' ? "0x1a" : "0x0", "%s/ports/%d/lid", name, number);
    put(LINK_LOCAL, "%s/ports/%d/gids/0", name, number);
    put("IB/RoCE v1", "%s/ports/%d/gid_attrs/types/0", name, number);
    put("0xffff", "%s/ports/%d/pkeys/0", name, number);
}

static inline void add_infiniband(const char *name)
{
    add_port(name, 1, "InfiniBand", "100 Gb/sec (4X EDR)");
}

static inline void add_gid(int index, const char *gid, const char *type)
{
    put(gid, "roce0/ports/1/gids/%d", index);
    put(type, "roce0/ports/1/gid_attrs/types/%d", index);
}

static inline void set(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    assert_int_equal(core_settings_load(), CORE_OK);
}

static inline int survey(void)
{
    free(ports.list);
    ports = (struct rdma_ports){0};
    rdma_site_read("../system", &wish.site);
    wish.rival = rdma_rival_find(root);
    for (size_t i = 0; i < device_count; i++)
        assert_int_equal(rdma_ports_add(&ports, &devices[i], &wish), CORE_OK);
    return rdma_ports_check(&ports);
}

static inline void expect_choice(const char *name, int number, const char *reason)
{
    assert_int_equal(survey(), CORE_OK);
    assert_string_equal(ports.list->device, name);
    assert_int_equal(ports.list->number, number);
    assert_non_null(strstr(rdma_port_advantage(ports.list, ports.list + 1), reason));
}

static inline void expect_refusal(const char *cause)
{
    assert_int_equal(survey(), CORE_ERR_UNAVAILABLE);
    assert_non_null(strstr(core_error_text(), cause));
}

static inline struct rdma_path chosen_path(void)
{
    assert_int_equal(survey(), CORE_OK);
    return ports.list->path;
}

static inline void expect_rails(const char *names)
{
    const struct rdma_port *rails[RDMA_MAX_RAILS];
    char text[512] = "";

    assert_int_equal(survey(), CORE_OK);
    for (int i = 0, count = rdma_ports_pick(&ports, &wish, rails); i < count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), " %s:%d", rails[i]->device,
                 rails[i]->number);
    assert_string_equal(text + 1, names);
}

static inline int set_up(void **state)
{
    (void)state;
    strcpy(root, "/tmp/pgshim-ports-XXXXXX");
    device_count = 0;
    wish = (struct rdma_wish){0};
    for (size_t i = 0; environ[i];) {
        char name[256];

        snprintf(name, sizeof name, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (fnmatch("@(PG|UCX_|OMPI_|HOME)*", name, FNM_EXTMATCH) == 0)
            unsetenv(name);
        else
            i++;
    }
    return !mkdtemp(root) || chdir(root) || mkdir("infiniband", 0700) || chdir("infiniband") ||
           core_settings_load();
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int tear_down(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
