#include "tcp/network.h"

#include "core/place.h"
#include "core/settings.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <sys/stat.h>

#define SEPARATORS ", \t"

uint64_t tcp_network_id(void)
{
    const struct core_place *here = core_place_here();
    struct stat stack;

    if (stat("/proc/self/ns/net", &stack) != 0)
        return here->host;
    return core_hash(here->machine, &stack.st_ino, sizeof stack.st_ino);
}

static void offer_from(const struct ifaddrs *interfaces, const char *name, size_t name_bytes,
                       bool is_link_local, struct core_addresses *addresses)
{
    static const int families[] = {AF_INET, AF_INET6};

    for (size_t i = 0; i < CORE_LENGTH(families); i++) {
        for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
            bool wanted = name ? strlen(entry->ifa_name) == name_bytes &&
                                     strncasecmp(entry->ifa_name, name, name_bytes) == 0
                               : !(entry->ifa_flags & IFF_LOOPBACK);

            if (wanted && (entry->ifa_flags & IFF_UP) && entry->ifa_addr &&
                entry->ifa_addr->sa_family == families[i] &&
                core_address_is_link_local((const union core_address *)entry->ifa_addr) ==
                    is_link_local)
                core_addresses_add(addresses, entry->ifa_addr, 0);
        }
    }
}

static void offer_chosen(const struct ifaddrs *interfaces, bool is_link_local,
                         struct core_addresses *addresses)
{
    const char *names = core_settings.tcp_interface;

    if (!*names)
        offer_from(interfaces, NULL, 0, is_link_local, addresses);
    for (const char *name = names; *(name += strspn(name, SEPARATORS));) {
        size_t name_bytes = strcspn(name, SEPARATORS);

        offer_from(interfaces, name, name_bytes, is_link_local, addresses);
        name += name_bytes;
    }
}

int tcp_network_offer(bool loopback_is_enough, struct core_addresses *out_addresses)
{
    const char *names = core_settings.tcp_interface;
    struct ifaddrs *interfaces;

    out_addresses->count = 0;
    if (loopback_is_enough && !*names)
        return core_addresses_resolve(out_addresses, "127.0.0.1", 0);
    if (getifaddrs(&interfaces) != 0)
        return core_fail(CORE_ERR_SYSTEM, "cannot list the network interfaces: %s",
                         core_socket_cause(errno));
    offer_chosen(interfaces, false, out_addresses);
    offer_chosen(interfaces, true, out_addresses);
    freeifaddrs(interfaces);
    if (out_addresses->count > 0)
        return CORE_OK;
    if (*names)
        return core_fail(CORE_ERR_SETTING,
                         "PGSHIM_TCP_INTERFACE=%.80s names no interface that is up and has an "
                         "address; see ip address",
                         names);
    return core_fail(CORE_ERR_UNAVAILABLE, "no network interface but loopback has an address");
}

static bool is_on_subnet(const union core_address *address, const struct ifaddrs *entry)
{
    if (!entry->ifa_addr || !entry->ifa_netmask ||
        entry->ifa_addr->sa_family != address->any.sa_family)
        return false;

    size_t bytes;
    const uint8_t *theirs = core_address_bytes(address, &bytes);
    const uint8_t *mine = core_address_bytes((const union core_address *)entry->ifa_addr, &bytes);
    const uint8_t *mask =
        core_address_bytes((const union core_address *)entry->ifa_netmask, &(size_t){0});

    for (size_t i = 0; i < bytes; i++)
        if ((theirs[i] ^ mine[i]) & mask[i])
            return false;
    return true;
}

static bool is_near(const union core_address *address, const struct ifaddrs *interfaces)
{
    while (interfaces && !is_on_subnet(address, interfaces))
        interfaces = interfaces->ifa_next;
    return interfaces != NULL;
}

/* A zone means something only on its own host, so the address may lie on any link of this one.
 * Where hosts are alike, it is the link with the same number. */
static void add_on_links(union core_address address, const struct core_addresses *own,
                         bool same_number, struct tcp_ways *ways)
{
    uint32_t their_zone = address.v6.sin6_scope_id;

    for (int i = 0; i < own->count; i++) {
        address.v6.sin6_scope_id = own->at[i].v6.sin6_scope_id;
        if ((address.v6.sin6_scope_id == their_zone) == same_number &&
            !core_address_same_host(&address, &own->at[i]))
            ways->at[ways->count++] = address;
    }
}

void tcp_network_find_ways(const struct core_addresses *offered, bool same_network,
                           struct tcp_ways *out_ways)
{
    enum { NEAR, FAR, LINK_OF_SAME_NUMBER, OTHER_LINK, TURNS };
    struct core_addresses own = {0};
    struct ifaddrs *interfaces;

    if (same_network || getifaddrs(&interfaces) != 0) {
        out_ways->count = offered->count;
        memcpy(out_ways->at, offered->at, sizeof offered->at);
        return;
    }
    out_ways->count = 0;
    offer_chosen(interfaces, true, &own);
    for (int turn = NEAR; turn < TURNS; turn++) {
        for (const union core_address *at = offered->at; at < offered->at + offered->count; at++) {
            if (!core_address_is_link_local(at)) {
                if (turn == (is_near(at, interfaces) ? NEAR : FAR) && !core_address_is_mine(at))
                    out_ways->at[out_ways->count++] = *at;
            } else if (turn >= LINK_OF_SAME_NUMBER) {
                add_on_links(*at, &own, turn == LINK_OF_SAME_NUMBER, out_ways);
            }
        }
    }
    freeifaddrs(interfaces);
}
