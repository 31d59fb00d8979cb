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
                       struct core_addresses *addresses)
{
    static const int families[] = {AF_INET, AF_INET6};

    for (size_t i = 0; i < CORE_LENGTH(families); i++) {
        for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
            bool wanted = name ? strlen(entry->ifa_name) == name_bytes &&
                                     strncasecmp(entry->ifa_name, name, name_bytes) == 0
                               : !(entry->ifa_flags & IFF_LOOPBACK);

            if (wanted && (entry->ifa_flags & IFF_UP) && entry->ifa_addr &&
                entry->ifa_addr->sa_family == families[i] &&
                !core_address_is_link_local((const union core_address *)entry->ifa_addr))
                core_addresses_add(addresses, entry->ifa_addr, 0);
        }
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
    if (!*names)
        offer_from(interfaces, NULL, 0, out_addresses);
    for (const char *name = names; *(name += strspn(name, SEPARATORS));) {
        size_t name_bytes = strcspn(name, SEPARATORS);

        offer_from(interfaces, name, name_bytes, out_addresses);
        name += name_bytes;
    }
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

void tcp_network_rank(struct core_addresses *addresses, bool same_network)
{
    struct core_addresses near = {0}, far = {0};
    struct ifaddrs *interfaces;

    if (same_network || getifaddrs(&interfaces) != 0)
        return;
    for (int i = 0; i < addresses->count; i++) {
        const struct ifaddrs *entry = interfaces;

        if (core_address_is_mine(&addresses->at[i]))
            continue;
        while (entry && !is_on_subnet(&addresses->at[i], entry))
            entry = entry->ifa_next;

        struct core_addresses *list = entry ? &near : &far;
        list->at[list->count++] = addresses->at[i];
    }
    freeifaddrs(interfaces);
    memcpy(near.at + near.count, far.at, (size_t)far.count * sizeof far.at[0]);
    near.count += far.count;
    *addresses = near;
}
