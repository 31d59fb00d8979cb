/* What a rank brings to a vote, and how often votes are taken. */
#pragma once

#include "group/device/team.h"

/* With the facts of enum group_gpu_fact that this rank knows. `looks_closely` costs a little. */
uint32_t group_own_flags(const struct group *group, bool has_device, bool looks_closely);

/* The longer votes find nothing, the rarer they get. */
void group_probe_note(struct group_probe *probe, bool has_found);
