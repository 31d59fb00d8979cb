#include "rdma/port.h"

#include "core/settings.h"
#include "core/text.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_TABLE_INDEX = 255, PKEY_FULL_MEMBER = 0x8000, HOP_LIMIT = 255 };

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

/* Where PGSHIM_RDMA_DEVICE has the port, as DEVICE or DEVICE:PORT; -1 if nowhere. */
static int place_in_list(const struct rdma_port *port)
{
    static const char separators[] = ", \t\r\n";
    char list[CORE_TEXT_BYTES], with_port[sizeof port->device + 16], *rest;
    int place = 0;

    snprintf(list, sizeof list, "%s", core_settings.rdma_device);
    snprintf(with_port, sizeof with_port, "%s:%d", port->device, port->number);
    for (char *name = strtok_r(list, separators, &rest); name;
         name = strtok_r(NULL, separators, &rest), place++)
        if (strcasecmp(name, port->device) == 0 || strcasecmp(name, with_port) == 0)
            return place;
    return -1;
}

static enum rdma_gid_kind read_gid(const char *path, int index, union ibv_gid *out_gid)
{
    struct in6_addr gid;

    if (inet_pton(AF_INET6, core_text_peek("%s/gids/%d", path, index).text, &gid) != 1)
        return RDMA_GID_NONE;
    memcpy(out_gid, &gid, sizeof gid);
    if (IN6_IS_ADDR_UNSPECIFIED(&gid) ||
        (IN6_IS_ADDR_LINKLOCAL(&gid) && out_gid->global.interface_id == 0))
        return RDMA_GID_NONE;
    if (!strstr(core_text_peek("%s/gid_attrs/types/%d", path, index).text, "v2"))
        return RDMA_GID_V1;
    if (IN6_IS_ADDR_V4MAPPED(&gid))
        return gid.s6_addr[12] == 169 && gid.s6_addr[13] == 254 ? RDMA_GID_V2_LINK_LOCAL
                                                                : RDMA_GID_V2_IPV4;
    return IN6_IS_ADDR_LINKLOCAL(&gid) ? RDMA_GID_V2_LINK_LOCAL : RDMA_GID_V2_IPV6;
}

static bool find_gid(struct rdma_port *port, const char *path)
{
    int first = core_settings.rdma_gid, last = first;

    if (first < 0) {
        first = 0;
        last = port->address.is_infiniband ? 0 : MAX_TABLE_INDEX;
    }
    for (int index = first; index <= last && port->gid_kind != RDMA_GID_V2_IPV4; index++) {
        union ibv_gid gid;
        enum rdma_gid_kind kind = read_gid(path, index, &gid);

        if (kind > port->gid_kind) {
            port->gid_kind = kind;
            port->gid_index = index;
            port->address.gid = gid;
        }
    }
    port->address.needs_gid = core_settings.rdma_gid >= 0;
    return port->gid_kind != RDMA_GID_NONE;
}

/* Two limited members of a partition cannot talk, so a full one is better. */
static bool find_pkey(struct rdma_port *port, const char *path)
{
    int pkey;

    if (core_settings.rdma_pkey < 0)
        return true;
    port->pkey_index = -1;
    for (int index = 0; (pkey = number_in(core_text_peek("%s/pkeys/%d", path, index))) >= 0;
         index++)
        if (pkey != 0 && ((pkey ^ core_settings.rdma_pkey) & ~PKEY_FULL_MEMBER) == 0 &&
            (port->pkey_index < 0 || pkey & PKEY_FULL_MEMBER))
            port->pkey_index = index;
    return port->pkey_index >= 0;
}

/* Finds the port's address too, if it gets that far. */
static const char *find_flaw(struct rdma_port *port, const char *path,
                             const struct ibv_device *device, const struct rdma_wish *wish)
{
    bool is_named = port->place >= 0;

    if (core_settings.rdma_device[0] && !is_named)
        return "not in PGSHIM_RDMA_DEVICE";
    if (core_settings.rdma_port >= 0 && core_settings.rdma_port != port->number)
        return "not PGSHIM_RDMA_PORT";
    if (device->transport_type != IBV_TRANSPORT_IB)
        return "neither InfiniBand nor RoCE";
    if (port->is_software && !wish->takes_software && !is_named)
        return "a software device, used only if PGSHIM_RDMA_DEVICE names it";
    if (number_in(core_text_peek("%s/state", path)) != IBV_PORT_ACTIVE)
        return port->address.is_infiniband ? "not active; check its cable and the subnet manager"
                                           : "not active; check its link";
    if (!find_gid(port, path))
        return core_settings.rdma_gid < 0 ? "without a GID; give it an IP address"
                                          : "without a GID at index PGSHIM_RDMA_GID";
    if (!find_pkey(port, path))
        return "not in the partition PGSHIM_RDMA_PKEY";
    return NULL;
}

/* Negative if `a` is better. */
static int compare(const struct rdma_port *a, const struct rdma_port *b, const char **out_reason)
{
    const struct {
        int a, b; /* the lower wins */
        const char *reason;
    } keys[] = {
        {a->flaw != NULL, b->flaw != NULL, "the only usable port"},
        {a->is_software, b->is_software, "the only hardware port"},
        {-a->gbits, -b->gbits, "the fastest port"},
        {a->distance, b->distance, "the nearest of the fastest ports"},
        {a->place, b->place, "the first of its equals in PGSHIM_RDMA_DEVICE"},
        {!a->address.is_infiniband, !b->address.is_infiniband, "InfiniBand comes before RoCE"},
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
            .address.lid = (uint16_t)number_in(core_text_peek("%s/lid", path)),
            .address.is_infiniband =
                strcmp(core_text_peek("%s/link_layer", path).text, "Ethernet") != 0,
        };

        snprintf(port.device, sizeof port.device, "%s", device->name);
        if (port.node >= 0 && port.node < RDMA_MAX_NODES && wish->distances[port.node] > 0)
            port.distance = wish->distances[port.node];
        port.place = place_in_list(&port);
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

struct rdma_port_text rdma_port_text(const struct rdma_port *port)
{
    struct rdma_port_text out;
    char gid[INET6_ADDRSTRLEN], address[INET6_ADDRSTRLEN + 32] = "", node[32] = "";
    const char *fabric = "InfiniBand";

    if (port->address.is_infiniband) {
        snprintf(address, sizeof address, ", LID %d", port->address.lid);
    } else if (port->gid_kind == RDMA_GID_NONE) {
        fabric = "Ethernet";
    } else {
        fabric = port->gid_kind == RDMA_GID_V1 ? "RoCE v1" : "RoCE v2";
        snprintf(address, sizeof address, ", GID %d (%s)", port->gid_index,
                 inet_ntop(AF_INET6, &port->address.gid, gid, sizeof gid));
    }
    if (port->node >= 0)
        snprintf(node, sizeof node, ", NUMA node %d", port->node);
    snprintf(out.text, sizeof out.text, "%s:%d, %s, %d Gb/s%s%s", port->device, port->number,
             fabric, port->gbits, address, node);
    return out;
}

void rdma_port_aim(const struct rdma_port *port, const struct rdma_address *peer,
                   struct ibv_qp_attr *attr)
{
    const struct rdma_address *own = &port->address;

    attr->path_mtu = (enum ibv_mtu)core_min(own->mtu, peer->mtu);
    attr->ah_attr = (struct ibv_ah_attr){
        .dlid = own->is_infiniband ? peer->lid : 0,
        .sl = (uint8_t)core_settings.rdma_sl,
        .port_num = (uint8_t)port->number,
        .is_global = !own->is_infiniband || own->needs_gid || peer->needs_gid ||
                     own->gid.global.subnet_prefix != peer->gid.global.subnet_prefix,
    };
    if (attr->ah_attr.is_global)
        attr->ah_attr.grh = (struct ibv_global_route){
            .dgid = peer->gid,
            .sgid_index = (uint8_t)port->gid_index,
            .hop_limit = HOP_LIMIT,
            .traffic_class = (uint8_t)core_settings.rdma_traffic_class,
        };
}
