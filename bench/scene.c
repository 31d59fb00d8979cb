#include "bench/scene.h"

#include "core/clock.h"

#include <math.h>

enum { LEAST_CALLS = 3, MOST_CALLS = 101 };

struct play {
    const struct bench_scene *scene;
    const struct bench_timer *timer;
    double work_s; /* within which every rank has done its other work */
    int calls;     /* of a batch, for each rank that is late in it */
};

static double seconds_since(uint64_t start_ns)
{
    return (double)(core_clock_ns() - start_ns) / CORE_NS_PER_S;
}

/* Line by line, since libc writes a large buffer past the caches. */
static void do_other_work(const struct bench_scene *scene)
{
    for (size_t at = 0; at < scene->cold_bytes; at += CORE_LINE_BYTES)
        ((volatile unsigned char *)scene->ballast)[at]++;
}

static double time_other_work(const struct play *play)
{
    double times_s[5];

    for (size_t i = 0; i < CORE_LENGTH(times_s); i++) {
        uint64_t start_ns = core_clock_ns();

        do_other_work(play->scene);
        times_s[i] = play->timer->largest(play->timer->context, seconds_since(start_ns));
    }
    return bench_median(times_s, CORE_LENGTH(times_s));
}

/* The ranks line up before the work and then go by the clock: a barrier would warm the caches. */
static double time_call(const struct play *play, bool stock, bool is_late)
{
    const struct bench_timer *timer = play->timer;
    double last_s = play->work_s + play->scene->late_s;

    timer->largest(timer->context, 0);
    uint64_t start_ns = core_clock_ns();

    do_other_work(play->scene);
    while (seconds_since(start_ns) < (is_late ? last_s : play->work_s))
        continue;
    timer->run(timer->context, stock, 1);
    return timer->largest(timer->context, seconds_since(start_ns)) - last_s;
}

static double time_calls(const struct play *play, bool stock, bool is_late)
{
    double times_s[MOST_CALLS];

    for (int i = 0; i < play->calls; i++)
        times_s[i] = time_call(play, stock, is_late);
    return bench_median(times_s, play->calls);
}

static double time_batch(const void *context, bool stock)
{
    const struct play *play = context;
    double first_late_s = time_calls(play, stock, play->scene->is_first);

    if (play->scene->late_s == 0)
        return first_late_s;
    return (first_late_s + time_calls(play, stock, play->scene->is_last)) / 2;
}

struct bench_times bench_scene_time(const struct bench_scene *scene,
                                    const struct bench_timer *timer)
{
    struct play play = {scene, timer, 0, LEAST_CALLS};

    play.work_s = 1.5 * time_other_work(&play) + 2e-6;
    double turn_s = play.work_s + scene->late_s + time_calls(&play, true, scene->is_first);

    play.calls = (int)fmin(fmax(timer->batch_s / turn_s, LEAST_CALLS), MOST_CALLS);
    return bench_alternate(timer, time_batch, &play);
}
