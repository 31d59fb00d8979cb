#include "group/roster.h"

#include <stdlib.h>
#include <string.h>

/* Everything but the lists. */
static int survey(const int *host_of, struct group_roster *roster)
{
    int *widths = calloc((size_t)roster->size, sizeof *widths);

    if (!widths)
        return core_fail(CORE_ERR_MEMORY, "out of memory in set-up of %d ranks", roster->size);
    roster->host = host_of[roster->rank];
    roster->host_count = roster->widest = 0;
    for (int rank = 0; rank < roster->size; rank++) {
        int width = ++widths[host_of[rank]];

        roster->host_count += width == 1;
        roster->widest = width > roster->widest ? width : roster->widest;
        if (rank == roster->rank)
            roster->local_rank = width - 1;
    }
    roster->local_count = widths[roster->host];
    roster->leader_count = GROUP_MAX_LEADERS;
    for (int host = 0; host < roster->host_count; host++)
        if (widths[host] < roster->leader_count)
            roster->leader_count = widths[host];
    free(widths);
    return CORE_OK;
}

int group_roster_make(const int *host_of, int rank, int size, struct group_roster **out_roster)
{
    struct group_roster shape = {.users = 1,
                                 .rank = rank,
                                 .size = size,
                                 .host_count = 1,
                                 .widest = size,
                                 .local_rank = rank,
                                 .local_count = size};
    int status = host_of ? survey(host_of, &shape) : CORE_OK;

    if (status != CORE_OK)
        return status;

    bool spans = shape.host_count > 1;
    size_t locals = (size_t)shape.local_count, ranks = spans ? (size_t)size : 0;
    size_t leaders = spans && shape.local_rank < shape.leader_count && shape.widest > 1
                         ? (size_t)shape.host_count
                         : 0;
    struct group_roster *roster =
        malloc(sizeof *roster + (2 * locals + 2 * ranks + leaders) * sizeof(int));

    if (!roster)
        return core_fail(CORE_ERR_MEMORY, "out of memory in set-up of %d ranks", size);
    *roster = shape;
    roster->locals = (int *)(roster + 1);
    roster->arena_ranks = roster->locals + locals;
    if (ranks > 0 && host_of) {
        roster->host_of = memcpy(roster->arena_ranks + locals, host_of, ranks * sizeof(int));
        roster->job_ranks = roster->host_of + ranks;
        if (shape.local_rank < shape.leader_count)
            roster->leaders = leaders > 0 ? roster->job_ranks + ranks : roster->job_ranks;
    }
    for (int other = 0, count = 0; other < size; other++)
        if (!host_of || host_of[other] == roster->host)
            roster->locals[count++] = other;
    *out_roster = roster;
    return CORE_OK;
}

void group_roster_release(struct group_roster *roster)
{
    if (roster && atomic_fetch_sub_explicit(&roster->users, 1, memory_order_acq_rel) == 1)
        free(roster);
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int group_index_of(const int *list, int count, int value)
{
    return (int)((const int *)bsearch(&value, list, (size_t)count, sizeof *list, compare) - list);
}

int group_roster_local_of(const struct group_roster *roster, int rank)
{
    return group_index_of(roster->locals, roster->local_count, rank);
}
