/* A link made of SMPI's point-to-point calls. */
#pragma once

#include "core/link.h"

/* Between every `stride`th rank of the world, this one among them. */
struct core_link *sim_link_open(int stride);
