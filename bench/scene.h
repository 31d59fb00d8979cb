/* Times calls as programs make them: one at a time, after other work, and with a rank that is late.
 * No MPI. */
#pragma once

#include "bench/timing.h"

struct bench_scene {
    size_t cold_bytes; /* that each rank rewrites before a call */
    double late_s;     /* by which the first or the last rank comes after the others */
    bool is_first, is_last;
    unsigned char *ballast; /* of `cold_bytes` */
};

/* Collective, as bench_time. A call lasts from the last rank's coming to the last one's leaving. */
struct bench_times bench_scene_time(const struct bench_scene *scene,
                                    const struct bench_timer *timer);
