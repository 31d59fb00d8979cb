/* OP_AVG: one call of the program's, as a series of sums in the forms of core/reduce/mean.h. */
#pragma once

#include "core/reduce/mean.h"
#include "pg/api.h"

/* Where the sums are made, and the steps around them run. It lasts from call to call. */
struct api_room {
    char *data; /* of this call: `host` or `device` */
    size_t bytes;
    size_t spare_at; /* from here on it is for copies of buffers that the steps cannot reach */
    char *host;
    /* Of pg/room.c: */
    bool meets_gpu; /* this call has a buffer there */
    struct gpu_lane *lane;
    void *device, *stream;
    void *event, *event_stream; /* the end of the last call that was only enqueued */
};

/* One rank's state. It starts zeroed, and serves one call at a time. */
struct api_mean {
    const struct api_call *call;
    int rank, size;
    enum { API_MEAN_START, API_MEAN_VOTE, API_MEAN_PLAIN, API_MEAN_MARKS, API_MEAN_SUM } stage;
    bool votes, is_marked;
    int32_t has_large;
    size_t piece_bytes;
    size_t done_count, piece_count; /* of each share, or of an all-reduce's whole buffer */
    struct api_call part;           /* the collective that is under way */
    struct api_room room;
};

/* As a backend's step. */
int api_mean_step(pg_group *group, struct api_call *call, bool blocks, bool *out_done);

/* The same by hand, as rank `rank` of `size`: until `out_done`, each api_mean_next leaves a `part`
 * that the caller must run. */
int api_mean_begin(struct api_mean *mean, pg_group *group, const struct api_call *call, int rank,
                   int size);
int api_mean_next(struct api_mean *mean, bool *out_done);

void api_mean_close(struct api_mean *mean);

/* Sets `meets_gpu`, and if so, orders the steps after the call's input. Then, unless
 * `prefers_host`, it points `data` at the GPU. */
int api_room_meet_gpu(struct api_room *room, const struct api_call *call, bool prefers_host);

/* The rest is for a room that meets a GPU. A failed step shows in the next api_room_settle. */
void api_room_run(struct api_room *room, enum core_type type, enum core_mean_step step,
                  struct core_mean_job job);

/* Orders what follows after the steps so far. */
int api_room_settle(struct api_room *room, const struct api_call *call);

void api_room_leave_gpu(struct api_room *room);
