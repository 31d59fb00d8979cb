#include "rdma/path.h"

#include "core/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_GID_INDEX = 255,
    PKEY_FULL_MEMBER = 0x8000,
    HOP_LIMIT = 255,
    ROCE_V2_TRAFFIC_CLASS = 106, /* UCX's: DSCP 26, with congestion marking */
};

static enum rdma_gid_kind read_gid(const char *folder, int index, union ibv_gid *out_gid)
{
    struct in6_addr gid;

    if (inet_pton(AF_INET6, core_text_peek("%s/gids/%d", folder, index).text, &gid) != 1)
        return RDMA_GID_NONE;
    memcpy(out_gid, &gid, sizeof gid);
    if (IN6_IS_ADDR_UNSPECIFIED(&gid) ||
        (IN6_IS_ADDR_LINKLOCAL(&gid) && out_gid->global.interface_id == 0))
        return RDMA_GID_NONE;
    if (!strstr(core_text_peek("%s/gid_attrs/types/%d", folder, index).text, "v2"))
        return RDMA_GID_V1;
    if (IN6_IS_ADDR_V4MAPPED(&gid))
        return gid.s6_addr[12] == 169 && gid.s6_addr[13] == 254 ? RDMA_GID_V2_LINK_LOCAL
                                                                : RDMA_GID_V2_IPV4;
    return IN6_IS_ADDR_LINKLOCAL(&gid) ? RDMA_GID_V2_LINK_LOCAL : RDMA_GID_V2_IPV6;
}

/* The one at that index, or the best if that is negative. */
static bool find_gid(struct rdma_path *path, const char *folder, int wanted)
{
    int first = wanted, last = wanted;

    if (wanted < 0) {
        first = 0;
        last = path->address.is_infiniband ? 0 : MAX_GID_INDEX;
    }
    for (int index = first; index <= last && path->gid_kind != RDMA_GID_V2_IPV4; index++) {
        union ibv_gid gid;
        enum rdma_gid_kind kind = read_gid(folder, index, &gid);

        if (kind > path->gid_kind) {
            path->gid_kind = kind;
            path->gid_index = index;
            path->address.gid = gid;
        }
    }
    return path->gid_kind != RDMA_GID_NONE;
}

/* The first entry of that partition, or of any if it is negative. Two limited members cannot talk,
 * so a full one is better. */
static bool find_pkey(struct rdma_path *path, const char *folder, int wanted)
{
    for (int index = 0; !(path->pkey & PKEY_FULL_MEMBER); index++) {
        struct core_page entry = core_text_peek("%s/pkeys/%d", folder, index);
        int pkey = (int)strtol(entry.text, NULL, 0), partition = pkey & ~PKEY_FULL_MEMBER;

        if (!entry.text[0])
            break;
        if (partition != 0 && (wanted < 0 || partition == (wanted & ~PKEY_FULL_MEMBER)) &&
            (path->pkey == 0 || pkey & PKEY_FULL_MEMBER)) {
            path->pkey = pkey;
            path->pkey_index = index;
        }
    }
    return path->pkey != 0;
}

static int traffic_class_of(const struct rdma_path *path, const char *device_path, int port)
{
    static const char label[] = "Global tclass=";

    if (path->gid_kind == RDMA_GID_V1)
        return 0;

    struct core_page rules = core_text_peek("%s/tc/%d/traffic_class", device_path, port);
    const char *global = strstr(rules.text, label);

    return global ? (uint8_t)strtol(global + strlen(label), NULL, 10) : ROCE_V2_TRAFFIC_CLASS;
}

static int first_given(int own, int sites, int otherwise)
{
    return own >= 0 ? own : sites >= 0 ? sites : otherwise;
}

const char *rdma_path_find(struct rdma_path *path, const char *device_path, int port,
                           const struct rdma_site *site)
{
    int gid = core_settings.rdma_gid, pkey = core_settings.rdma_pkey;
    char folder[IBV_SYSFS_PATH_MAX + 32];

    snprintf(folder, sizeof folder, "%s/ports/%d", device_path, port);
    path->address.needs_gid = gid >= 0;
    if (!find_gid(path, folder, first_given(gid, site->gid, -1))) {
        if (gid >= 0)
            return "without a GID at index PGSHIM_RDMA_GID";
        if (site->gid < 0 || !find_gid(path, folder, -1))
            return "without a GID; give it an IP address";
    }
    if (!find_pkey(path, folder, first_given(pkey, site->pkey, -1))) {
        if (pkey >= 0)
            return "not in the partition PGSHIM_RDMA_PKEY";
        find_pkey(path, folder, -1);
    }
    path->sl = first_given(core_settings.rdma_sl, site->sl, 0);
    path->traffic_class = first_given(core_settings.rdma_traffic_class, site->traffic_class,
                                      traffic_class_of(path, device_path, port));
    return NULL;
}

void rdma_path_aim(const struct rdma_path *path, int port, const struct rdma_address *peer,
                   struct ibv_qp_attr *attr)
{
    const struct rdma_address *own = &path->address;

    attr->path_mtu = (enum ibv_mtu)core_min(own->mtu, peer->mtu);
    attr->ah_attr = (struct ibv_ah_attr){
        .dlid = own->is_infiniband ? peer->lid : 0,
        .sl = (uint8_t)path->sl,
        .port_num = (uint8_t)port,
        .is_global = !own->is_infiniband || own->needs_gid || peer->needs_gid ||
                     own->gid.global.subnet_prefix != peer->gid.global.subnet_prefix,
    };
    if (attr->ah_attr.is_global)
        attr->ah_attr.grh = (struct ibv_global_route){
            .dgid = peer->gid,
            .sgid_index = (uint8_t)path->gid_index,
            .hop_limit = HOP_LIMIT,
            .traffic_class = (uint8_t)path->traffic_class,
        };
}
