#include "shim/report/visits.h"

#include "core/clock.h"

#include <pthread.h>

enum { MOST_VISITS = 32768, FIRST_THRESHOLD_NS = 256, SEND_NS = 10000 };

static struct shim_visit kept[MOST_VISITS];
static size_t kept_count;
static _Atomic float threshold_ns;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void shim_visit_begin(struct shim_track *track, uint64_t start_ns, struct shim_visit *visit)
{
    visit->weight_ns = (float)(start_ns - core_min(track->last_ns, start_ns));
    track->last_ns = start_ns;
    visit->key = track->key = core_mix(track->key, 0);
    visit->start_ns = start_ns;
    visit->end_ns = 0;
}

static bool is_heavy(const struct shim_visit *visit)
{
    return visit->weight_ns >
           shim_visit_lot(visit) * atomic_load_explicit(&threshold_ns, memory_order_relaxed);
}

static void thin_out(void)
{
    size_t count = 0;

    threshold_ns = 2 * threshold_ns + FIRST_THRESHOLD_NS;
    for (size_t i = 0; i < kept_count; i++)
        if (is_heavy(&kept[i]))
            kept[count++] = kept[i];
    kept_count = count;
}

void shim_visit_end(struct shim_visit *visit, int line, size_t bytes, uint64_t time_ns,
                    uint64_t wait_ns)
{
    visit->row = shim_row_of(line, bytes);
    visit->time_ns = (float)time_ns;
    visit->sending_ns = (float)(SEND_NS + bytes); /* at 1 GB/s */
    visit->weight_ns += visit->time_ns;
    shim_counters_add(visit->row, bytes, time_ns, wait_ns);
    if (!visit->key || !is_heavy(visit))
        return;
    visit->end_ns = visit->end_ns ? visit->end_ns : core_clock_ns();
    pthread_mutex_lock(&lock);
    while (kept_count == MOST_VISITS)
        thin_out();
    kept[kept_count++] = *visit;
    pthread_mutex_unlock(&lock);
}

struct shim_visits shim_visits_kept(void)
{
    return (struct shim_visits){kept, kept_count, threshold_ns};
}
