#include "sched/pattern.h"

static int wrap(int rank, int size)
{
    if (rank < 0)
        return rank + size;
    return rank < size ? rank : rank - size;
}

/* `left` counts the blocks that a rank still has. */
static void list_rounds(struct sched_pattern *pattern, int radix)
{
    int left = pattern->size, stride = 1, shift = 0;

    for (pattern->round_count = 0; left > 1; pattern->round_count++) {
        struct sched_round *round = &pattern->rounds[pattern->round_count];

        round->radix = left < radix ? left : radix;
        /* No more messages than with 2, and they go both ways, so TCP's acknowledgements ride. */
        if (radix == 2 && (left == 3 || left == 5))
            round->radix = 3;
        round->stride = stride;

        int sets = (left + round->radix - 1) / round->radix;

        round->shift = shift += (sets * round->radix - left) * stride;
        stride *= round->radix;
        left = sets;
    }
}

static void pair_up(struct sched_pattern *pattern)
{
    int size = pattern->size, place = wrap(pattern->rank - pattern->origin, size);
    struct sched_run run = {0, size};

    for (int i = 0; i < pattern->round_count; i++) {
        struct sched_round *round = &pattern->rounds[i];
        int own = place / round->stride % round->radix, count = run.count / round->radix;
        struct sched_run kept = {run.first + own * count, count};

        for (int digit = 1; digit < round->radix; digit++) {
            int peer = wrap(pattern->origin + (place ^ digit * round->stride), size);

            round->legs[digit - 1] = (struct sched_leg){
                peer, peer, digit, {run.first + (own ^ digit) * count, count}, kept};
        }
        run = kept;
    }
    pattern->own_slot = run.first;
}

/*
 * The blocks that are left belong to ranks `stride` apart, and fall into sets of `radix` that
 * merge. It is the first set that may be short, by the blocks that lie before this rank's. So a leg
 * to the left has nothing for the first slot, and every run is in one piece.
 */
static void circulate(struct sched_pattern *pattern)
{
    int rank = pattern->rank, size = pattern->size, left = size;

    for (int i = 0; i < pattern->round_count; i++) {
        struct sched_round *round = &pattern->rounds[i];
        struct sched_leg *leg = round->legs;
        int sets = (left + round->radix - 1) / round->radix;
        int missing = sets * round->radix - left, next = sets;

        for (int digit = 0; digit < round->radix; digit++) {
            int distance = (digit - missing) * round->stride, skipped = distance < 0;

            if (distance == 0)
                continue;
            *leg++ = (struct sched_leg){.to = wrap(rank + distance, size),
                                        .from = wrap(rank - distance, size),
                                        .digit = digit,
                                        .given = {next, sets - skipped},
                                        .kept = {skipped, sets - skipped}};
            next += sets - skipped;
        }
        left = sets;
    }
    pattern->own_slot = 0;
}

static void make(struct sched_pattern *pattern, int radix, bool is_owned)
{
    list_rounds(pattern, radix);
    if (!sched_is_power_of_two(pattern->size)) {
        circulate(pattern);
        return;
    }
    for (int low = 0, high = pattern->round_count - 1; is_owned && low < high; low++, high--) {
        struct sched_round round = pattern->rounds[low];

        pattern->rounds[low] = pattern->rounds[high];
        pattern->rounds[high] = round;
    }
    pair_up(pattern);
}

void sched_pattern_free(int rank, int size, int radix, struct sched_pattern *out_pattern)
{
    out_pattern->rank = rank;
    out_pattern->size = size;
    out_pattern->origin = 0;
    make(out_pattern, radix, false);
}

void sched_pattern_owned(int rank, int size, int origin, struct sched_pattern *out_pattern)
{
    out_pattern->rank = rank;
    out_pattern->size = size;
    out_pattern->origin = origin;
    make(out_pattern, sched_radix(size), true);
}

void sched_pattern_owners(const struct sched_pattern *pattern, int *out_owners)
{
    int size = pattern->size;

    if (sched_is_power_of_two(size)) {
        for (int slot = 0; slot < size; slot++)
            out_owners[slot] = wrap(pattern->origin + slot, size);
        return;
    }
    out_owners[0] = pattern->rank;
    for (int i = pattern->round_count - 1; i >= 0; i--) {
        const struct sched_round *round = &pattern->rounds[i];

        for (const struct sched_leg *leg = round->legs; leg < round->legs + round->radix - 1; leg++)
            for (int n = 0; n < leg->given.count; n++)
                out_owners[leg->given.first + n] =
                    wrap(out_owners[leg->kept.first + n] + (leg->to - pattern->rank), size);
    }
}
