/*
 * The shm engines of freed groups, kept for the next group of the same ranks. Making a segment
 * costs about a thousand small calls, which a program that duplicates a communicator for each solve
 * would otherwise pay every time.
 *
 * An engine is taken up again only if every rank has it spare, so all have left it. It simply goes
 * on where it stopped.
 */
#pragma once

#include "group/group.h"

/* Collective. Sets the group's `engine_id`, and its engine and places if a spare fits. */
int group_spare_take(struct group *group, const struct core_team *everyone);

/* Takes over the engine and places of a closing group, if they can serve again. */
void group_spare_keep(struct group *group);

/* Closes every spare. */
void group_spare_drop_all(void);
