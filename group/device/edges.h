/* Calls with edges on a GPU route: each rank lists its blocks for the leader of its GPU. */
#pragma once

#include "group/device/team.h"
#include "group/device/window.h"

/* Each buffer starts at its lowest block. */
void group_edges_find_buffers(const struct core_call *call, struct group_buffers *out_buffers);

bool group_edges_have_large(const struct core_call *call);

/* Whether each side is empty, or lies in one allocation that the lane, if any, serves. */
bool group_edges_fit(const struct group *group, const struct core_call *call,
                     const struct group_buffers *buffers);

/* Whether the result overwrites the input. */
bool group_edges_overlap(const struct core_call *call);

/* Makes the call the work's. If it `bounces`, the work is on a copy in the bounce buffer, which
 * group_edges_drain reads. */
int group_edges_list(struct group *group, const struct core_call *call, bool bounces);
void group_edges_drain(const struct group *group, const struct core_call *call);

/* Collective. If every block is as long as its room, gives the leaders their members' lists. */
int group_edges_share(struct group *group, const struct core_call *call, bool *out_match);
