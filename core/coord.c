#include "core/coord.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local bool out_of_step;

bool core_team_out_of_step(void)
{
    return out_of_step;
}

/* Gives every rank the message of `culprit`, in pieces that fit the exchange's buffer. */
static int share_message(struct core_coord *coord, int culprit, char *table, size_t piece_bytes)
{
    char mine[CORE_MESSAGE_BYTES] = "", theirs[CORE_MESSAGE_BYTES] = "";

    snprintf(mine, sizeof mine, "%s", core_error_text());
    for (size_t at = 0; at < sizeof mine && strlen(theirs) == at; at += piece_bytes) {
        size_t bytes = core_min(piece_bytes, sizeof mine - at);
        int status = coord->ops->allgather(coord, mine + at, table, bytes);

        if (status != CORE_OK)
            return status;
        memcpy(theirs + at, table + (size_t)culprit * bytes, bytes);
        theirs[sizeof theirs - 1] = '\0';
    }
    if (culprit != coord->rank)
        core_error_set("rank %d: %s", culprit, theirs);
    return CORE_OK;
}

int core_team_exchange(const struct core_team *team, int status, const void *mine, void *all,
                       size_t bytes)
{
    struct core_coord *coord = team->coord;
    size_t record_bytes = 1 + bytes, room_bytes = core_max(record_bytes, 128);

    out_of_step = true;
    if (bytes == 0 && coord->ops->unite) {
        uint64_t has_failed = status != CORE_OK;
        int outcome = coord->ops->unite(coord, &has_failed, 1);

        out_of_step = outcome != CORE_OK || has_failed;
        if (outcome != CORE_OK || !has_failed)
            return outcome;
    }

    char *table = malloc(room_bytes * ((size_t)coord->size + 1));
    if (!table)
        return core_fail(CORE_ERR_MEMORY, "out of memory in set-up of %d ranks", coord->size);

    char *record = table + room_bytes * (size_t)coord->size;
    memset(record, 0, record_bytes);
    record[0] = (char)-status;
    if (status == CORE_OK && mine)
        memcpy(record + 1, mine, bytes);
    status = coord->ops->allgather(coord, record, table, record_bytes);
    if (status != CORE_OK)
        goto free_table;

    int culprit = 0;
    while (culprit < coord->size && table[(size_t)culprit * record_bytes] == 0)
        culprit++;
    if (culprit < coord->size) {
        int verdict = -(unsigned char)table[(size_t)culprit * record_bytes];

        status = share_message(coord, culprit, table, room_bytes);
        if (status != CORE_OK)
            goto free_table;
        status = verdict;
    } else if (bytes > 0) {
        for (int rank = 0; rank < team->size; rank++)
            memcpy((char *)all + (size_t)rank * bytes,
                   table + (size_t)core_team_member(team, rank) * record_bytes + 1, bytes);
    }
    out_of_step = false;
free_table:
    free(table);
    return status;
}
