/*
 * Measures what two cores can do at best, with no library between them. Prints "BYTES,MICROSECONDS"
 * rows: for 0, a cache line's trip one way; for each size in the arguments, copying that many bytes
 * which the other core has just written, while it does the same.
 */
#include "core/clock.h"
#include "core/util.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 31, TRIPS = 4000, PAGE_BYTES = 4096 };

static struct side {
    _Alignas(PAGE_BYTES) atomic_ulong meetings;
    char *written;
} sides[2];
static _Alignas(PAGE_BYTES) atomic_ulong ball;
static char **size_texts;
static cpu_set_t allowed;

static void pin(int me)
{
    size_t cpu = 0;
    cpu_set_t one;

    while (!CPU_ISSET(cpu, &allowed) || me-- > 0)
        cpu++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        err(EXIT_FAILURE, "cannot move to processor %zu", cpu);
}

static void meet(int me)
{
    unsigned long count = ++sides[me].meetings;

    while (sides[!me].meetings < count)
        continue;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *samples)
{
    qsort(samples, SAMPLES, sizeof *samples, by_value);
    return samples[SAMPLES / 2];
}

static double trip_ns(int me)
{
    double samples[SAMPLES];
    unsigned long turn = (unsigned long)me;

    for (int i = 0; i < SAMPLES; i++) {
        uint64_t start = core_clock_ns();

        for (int trip = 0; trip < TRIPS; trip += 2, turn += 2) {
            while (atomic_load_explicit(&ball, memory_order_acquire) != turn)
                continue;
            atomic_store_explicit(&ball, turn + 1, memory_order_release);
        }
        samples[i] = (double)(core_clock_ns() - start) / TRIPS;
    }
    return median(samples);
}

static double copy_ns(int me, size_t bytes)
{
    size_t half = core_round_up(bytes, PAGE_BYTES);
    char *written = aligned_alloc(PAGE_BYTES, 2 * half);
    double samples[SAMPLES];

    if (!written)
        err(EXIT_FAILURE, "cannot allocate %zu bytes", 2 * half);
    sides[me].written = written;
    for (int i = 0; i < SAMPLES; i++) {
        memset(written, i, bytes);
        meet(me);
        uint64_t start = core_clock_ns();

        memcpy(written + half, sides[!me].written, bytes);
        samples[i] = (double)(core_clock_ns() - start);
        meet(me);
    }
    free(written);
    return median(samples);
}

static void row(int me, size_t bytes, double ns)
{
    if (me == 0)
        printf("%zu,%.4f\n", bytes, ns / 1e3);
}

static void *measure(void *side)
{
    int me = side == &sides[1];

    pin(me);
    row(me, 0, trip_ns(me));
    for (char **text = size_texts; *text; text++) {
        size_t bytes = strtoull(*text, NULL, 10);

        row(me, bytes, copy_ns(me, bytes));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t other;

    size_texts = argv + (argc > 0);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        errx(EXIT_FAILURE, "needs two processors");
    if (pthread_create(&other, NULL, measure, &sides[1]) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    measure(&sides[0]);
    return pthread_join(other, NULL);
}
