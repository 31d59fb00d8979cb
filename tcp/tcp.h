/* The TCP link: one connection for each pair of ranks that talk. */
#pragma once

#include "core/link.h"

/* Works under any coordinator. */
core_link_open_fn tcp_link_open;
