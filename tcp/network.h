/* Which addresses a rank offers its peers, and in which order a peer tries them. */
#pragma once

#include "core/net/socket.h"

/* Equal for processes that reach each other on loopback. */
uint64_t tcp_network_id(void);

/* The addresses of the interfaces that PGSHIM_TCP_INTERFACE names; without it, of loopback if that
 * is enough, and otherwise of all the others. Link-local ones come last. Their ports are 0. */
int tcp_network_offer(bool loopback_is_enough, struct core_addresses *out_addresses);

struct tcp_ways {
    int count;
    union core_address at[CORE_MAX_ADDRESSES * CORE_MAX_ADDRESSES];
};

/* The addresses to dial for those that a peer has offered: first those on a subnet of this host,
 * and link-local ones last. For a peer on another network stack, drops those that this host has
 * too, as with the bridge that Docker gives every machine. */
void tcp_network_find_ways(const struct core_addresses *offered, bool same_network,
                           struct tcp_ways *out_ways);
