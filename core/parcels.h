/*
 * Messages that nobody waits to send or to get, in any order. A rank gets at most one with a given
 * id, which is odd, from each other. Ranks are the job's. One thread at a time may call these.
 */
#pragma once

#include "core/status.h"

struct core_parcels {
    /* Room for one, aligned to two lines; NULL if memory is short. It is freed some time after it
     * has been sent to `reader_count` ranks, and has left. */
    char *(*make)(uint64_t id, size_t bytes, int reader_count);
    int (*send)(char *parcel, int rank);
    /* Whether all with that id have left. 0 stands for any id. */
    bool (*have_left)(uint64_t id);
    /* Gives NULL until it has come. It then stays until its id is discarded. */
    int (*find)(uint64_t id, int rank, const char **out_parcel);
    void (*discard)(uint64_t id);
};
