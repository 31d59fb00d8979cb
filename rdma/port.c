#include "rdma/port.h"

#include "core/settings.h"
#include "core/text.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEFAULT_RAILS = 2 }; /* as in UCX: each rail registers a call's buffers anew */

/* -1 if the file is missing or empty. */
static int number_in(struct core_page page)
{
    return page.text[0] ? (int)strtol(page.text, NULL, 0) : -1;
}

void rdma_wish_locate(struct rdma_wish *wish, const char *nodes_path, int node)
{
    struct core_page line = core_text_peek("%s/node%d/distance", nodes_path, node);
    char *next = line.text;

    /* The line skips the nodes that are missing. */
    for (int other = 0; other < RDMA_MAX_NODES && *next; other++)
        if (core_text_peek("%s/node%d/distance", nodes_path, other).text[0])
            wish->distances[other] = (int)strtol(next, &next, 10);
}

/*
 * Whether a list of devices allows the port. An entry is `all`, or a pattern for DEVICE or
 * DEVICE:PORT; after a leading ^, the entries are those to leave out. `out_place` is where the list
 * names the port as one to use, or else -1.
 */
static bool list_allows(const char *list, const struct rdma_port *port, int *out_place)
{
    static const char separators[] = "^, \t\r\n";
    char copy[CORE_TEXT_BYTES], with_port[sizeof port->device + 16], *rest;
    bool excludes = list[0] == '^';
    int place = 0;

    *out_place = -1;
    snprintf(copy, sizeof copy, "%s", list);
    snprintf(with_port, sizeof with_port, "%s:%d", port->device, port->number);
    for (char *name = strtok_r(copy, separators, &rest); name;
         name = strtok_r(NULL, separators, &rest), place++) {
        if (strcasecmp(name, "all") == 0)
            return !excludes;
        if (fnmatch(name, port->device, FNM_CASEFOLD) == 0 ||
            fnmatch(name, with_port, FNM_CASEFOLD) == 0) {
            *out_place = excludes ? -1 : place;
            return !excludes;
        }
    }
    return excludes || place == 0;
}

/* Finds the port's place and path too, if it gets that far. */
static const char *find_flaw(struct rdma_port *port, const char *folder,
                             const struct ibv_device *device, const struct rdma_wish *wish)
{
    int site_place;

    if (!list_allows(core_settings.rdma_device, port, &port->place))
        return "not in PGSHIM_RDMA_DEVICE";
    if (core_settings.rdma_port >= 0 && core_settings.rdma_port != port->number)
        return "not PGSHIM_RDMA_PORT";
    if (device->transport_type != IBV_TRANSPORT_IB)
        return "neither InfiniBand nor RoCE";

    bool must_be_good = !wish->takes_any && port->place < 0;

    if (must_be_good && port->is_software)
        return "a software device, used only if PGSHIM_RDMA_DEVICE names it";
    port->is_left_out =
        !core_settings.rdma_device[0] && !list_allows(wish->site.devices, port, &site_place);
    if (must_be_good && port->is_left_out && core_settings.rdma_port < 0)
        return wish->site.omission;
    if (number_in(core_text_peek("%s/state", folder)) != IBV_PORT_ACTIVE)
        return port->path.address.is_infiniband
                   ? "not active; check its cable and the subnet manager"
                   : "not active; check its link";
    if (must_be_good && wish->rival.flaw && port->gbits <= wish->rival.gbits)
        return wish->rival.flaw;
    return rdma_path_find(&port->path, device->ibdev_path, port->number, &wish->site);
}

/* Negative if `a` is better. */
static int compare(const struct rdma_port *a, const struct rdma_port *b, const char **out_reason)
{
    const struct {
        int a, b; /* the lower wins */
        const char *reason;
    } keys[] = {
        {a->flaw != NULL, b->flaw != NULL, "the only usable port"},
        {a->is_left_out, b->is_left_out, "the site's choice"},
        {a->is_software, b->is_software, "the only hardware port"},
        {-a->gbits, -b->gbits, "the fastest port"},
        {a->distance, b->distance, "the nearest of the fastest ports"},
        {a->place, b->place, "the first of its equals in PGSHIM_RDMA_DEVICE"},
        {!a->path.address.is_infiniband, !b->path.address.is_infiniband,
         "InfiniBand comes before RoCE"},
        {strverscmp(a->device, b->device), 0, "the first of its equals by name"},
        {a->number, b->number, "the first of its equals by number"},
    };
    size_t i = 0;

    while (i + 1 < CORE_LENGTH(keys) && keys[i].a == keys[i].b)
        i++;
    *out_reason = keys[i].reason;
    return (keys[i].a > keys[i].b) - (keys[i].a < keys[i].b);
}

static int by_merit(const void *a, const void *b)
{
    const char *reason;

    return compare(a, b, &reason);
}

const char *rdma_port_advantage(const struct rdma_port *best, const struct rdma_port *other)
{
    const char *reason;

    compare(best, other, &reason);
    return reason;
}

/* Omni-Path and TrueScale cards run verbs on the CPU too; an MPI drives them through PSM. */
static bool is_software(const struct ibv_device *device)
{
    return core_text_peek("%s/parent", device->ibdev_path).text[0] ||
           strncmp(device->name, "hfi1", 4) == 0 || strncmp(device->name, "qib", 3) == 0 ||
           strncmp(device->name, "opap", 4) == 0;
}

/* A virtual function counts as its physical one. */
static uint64_t function_of(const struct ibv_device *device)
{
    struct core_page about = core_text_peek("%s/device/physfn/uevent", device->ibdev_path);

    if (!about.text[0])
        about = core_text_peek("%s/device/uevent", device->ibdev_path);

    const char *slot = strstr(about.text, "PCI_SLOT_NAME=");

    return slot ? core_hash(0, slot, strcspn(slot, "\n"))
                : core_hash(0, device->name, strlen(device->name));
}

static bool relaxes_order(const struct rdma_site *site)
{
    bool is_set = core_setting_origin(CORE_SETTING(rdma_relaxed_order)) != CORE_FROM_DEFAULT;

    return is_set ? core_settings.rdma_relaxed_order : !site->forbids_relaxed_order;
}

int rdma_ports_add(struct rdma_ports *ports, const struct ibv_device *device,
                   const struct rdma_wish *wish)
{
    for (int number = 1;; number++) {
        char path[IBV_SYSFS_PATH_MAX + 32];

        snprintf(path, sizeof path, "%s/ports/%d", device->ibdev_path, number);
        if (!core_text_peek("%s/state", path).text[0])
            return CORE_OK;

        struct rdma_port port = {
            .number = number,
            .is_software = is_software(device),
            .gbits = number_in(core_text_peek("%s/rate", path)),
            .node = number_in(core_text_peek("%s/device/numa_node", device->ibdev_path)),
            .distance = INT_MAX,
            .function = function_of(device),
            .relaxes_order = relaxes_order(&wish->site),
            .path.address.lid = (uint16_t)number_in(core_text_peek("%s/lid", path)),
            .path.address.is_infiniband =
                strcmp(core_text_peek("%s/link_layer", path).text, "Ethernet") != 0,
        };

        snprintf(port.device, sizeof port.device, "%s", device->name);
        if (port.node >= 0 && port.node < RDMA_MAX_NODES && wish->distances[port.node] > 0)
            port.distance = wish->distances[port.node];
        port.flaw = find_flaw(&port, path, device, wish);

        struct rdma_port *list = realloc(ports->list, (ports->count + 1) * sizeof *list);

        if (!list)
            return core_fail(CORE_ERR_MEMORY, "out of memory in listing RDMA ports");
        list[ports->count++] = port;
        ports->list = list;
        qsort(list, ports->count, sizeof *list, by_merit);
    }
}

int rdma_ports_check(const struct rdma_ports *ports)
{
    if (ports->count == 0)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "no RDMA device; check ibv_devices, and /dev/infiniband in a container");
    if (!ports->list[0].flaw)
        return CORE_OK;
    core_error_set("no usable RDMA port");
    /* The ports that the user named say the most, and the message may be cut short. */
    for (int named = 1; named >= 0; named--)
        for (const struct rdma_port *port = ports->list; port < ports->list + ports->count; port++)
            if ((port->place >= 0) == named)
                core_error_set("%s. %s:%d is %s", core_error_text(), port->device, port->number,
                               port->flaw);
    return CORE_ERR_UNAVAILABLE;
}

static bool can_stripe(const struct rdma_port *a, const struct rdma_port *b)
{
    return a->is_left_out == b->is_left_out && a->is_software == b->is_software &&
           a->gbits == b->gbits && a->path.address.is_infiniband == b->path.address.is_infiniband &&
           a->path.gid_kind == b->path.gid_kind &&
           (a->function != b->function || a->number != b->number);
}

int rdma_ports_pick(const struct rdma_ports *ports, const struct rdma_wish *wish,
                    const struct rdma_port *out_ports[RDMA_MAX_RAILS])
{
    int wanted = core_settings.rdma_rails > 0 ? core_settings.rdma_rails : wish->site.rails;
    int count = 0;

    wanted = wanted > 0 ? (int)core_min((size_t)wanted, RDMA_MAX_RAILS) : DEFAULT_RAILS;
    for (size_t i = 0; i < ports->count && count < wanted; i++) {
        bool fits = !ports->list[i].flaw;

        for (int rail = 0; rail < count; rail++)
            fits &= can_stripe(out_ports[rail], &ports->list[i]);
        if (fits)
            out_ports[count++] = &ports->list[i];
    }
    return count;
}

struct rdma_port_text rdma_port_text(const struct rdma_port *port)
{
    const struct rdma_path *path = &port->path;
    struct rdma_port_text out;
    char gid[INET6_ADDRSTRLEN], address[INET6_ADDRSTRLEN + 32] = "", node[32] = "";
    const char *fabric = "InfiniBand";

    if (path->address.is_infiniband) {
        snprintf(address, sizeof address, ", LID %d", path->address.lid);
    } else if (path->gid_kind == RDMA_GID_NONE) {
        fabric = "Ethernet";
    } else {
        fabric = path->gid_kind == RDMA_GID_V1 ? "RoCE v1" : "RoCE v2";
        snprintf(address, sizeof address, ", GID %d (%s)", path->gid_index,
                 inet_ntop(AF_INET6, &path->address.gid, gid, sizeof gid));
    }
    if (port->node >= 0)
        snprintf(node, sizeof node, ", NUMA node %d", port->node);
    snprintf(out.text, sizeof out.text, "%s:%d, %s, %d Gb/s%s%s", port->device, port->number,
             fabric, port->gbits, address, node);
    return out;
}
