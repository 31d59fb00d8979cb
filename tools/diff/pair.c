/* Three rounds, each on the lines that are left: those that agree in their place; those that agree
 * in another; and the rest, by the columns that name a line, such as a rank and a step. */
#include "tools/diff/pair.h"

#include "tools/tools.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { REFERENCE, OTHER, SIDES };

struct pairing {
    const struct diff_tolerance *tolerance;
    const struct diff_group *groups[SIDES];
    uint32_t *left[SIDES], *partners; /* rows */
    size_t left_count[SIDES];
    uint32_t *keys; /* the columns that sort and match rows */
    size_t key_count, column_count;
};

bool diff_equal(const struct diff_tolerance *tolerance, const struct diff_field *a,
                const struct diff_field *b)
{
    bool are_counts = tolerance->spares_whole && a->is_whole && b->is_whole;

    if (!isfinite(a->value) || !isfinite(b->value))
        return a->value == b->value || (isnan(a->value) && isnan(b->value));
    double allowed = tolerance->absolute +
                     (are_counts ? 0 : tolerance->relative * fmax(fabs(a->value), fabs(b->value)));

    if (allowed < 1 && a->is_whole && b->is_whole && a->residue != b->residue)
        return false;
    return fabs(a->value - b->value) <= allowed;
}

static int order_of(double a, double b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

struct sorting {
    const struct diff_group *group;
    const uint32_t *keys;
    size_t key_count;
};

static int by_keys(const void *first, const void *second, void *context)
{
    const struct sorting *sorting = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;

    for (const uint32_t *key = sorting->keys; key < sorting->keys + sorting->key_count; key++) {
        int order = order_of(diff_fields(sorting->group, a)[*key].value,
                             diff_fields(sorting->group, b)[*key].value);

        if (order != 0)
            return order;
    }
    return (a > b) - (a < b);
}

/* Rows that tie keep the order of the text. */
static void sort_left(struct pairing *pairing, const uint32_t *keys, size_t key_count)
{
    for (int side = 0; side < SIDES; side++)
        qsort_r(pairing->left[side], pairing->left_count[side], sizeof(uint32_t), by_keys,
                &(struct sorting){pairing->groups[side], keys, key_count});
}

static const struct diff_field *left_fields(const struct pairing *pairing, int side, size_t index)
{
    return diff_fields(pairing->groups[side], pairing->left[side][index]);
}

/* 0 if the two agree in every key. */
static int order_left(const struct pairing *pairing, size_t ours, size_t theirs)
{
    const struct diff_field *a = left_fields(pairing, REFERENCE, ours);
    const struct diff_field *b = left_fields(pairing, OTHER, theirs);

    for (const uint32_t *key = pairing->keys; key < pairing->keys + pairing->key_count; key++)
        if (!diff_equal(pairing->tolerance, &a[*key], &b[*key]))
            return order_of(a[*key].value, b[*key].value);
    return 0;
}

/* Walks both lists, in step or as a merge, and takes out the rows that agree. */
static void take_agreeing(struct pairing *pairing, bool are_sorted)
{
    size_t at[SIDES] = {0}, kept[SIDES] = {0};
    uint32_t **left = pairing->left;

    while (at[REFERENCE] < pairing->left_count[REFERENCE] &&
           at[OTHER] < pairing->left_count[OTHER]) {
        int order = order_left(pairing, at[REFERENCE], at[OTHER]);

        if (order == 0)
            pairing->partners[left[REFERENCE][at[REFERENCE]++]] = left[OTHER][at[OTHER]++];
        if (order < 0 || (order > 0 && !are_sorted))
            left[REFERENCE][kept[REFERENCE]++] = left[REFERENCE][at[REFERENCE]++];
        if (order > 0 || (order < 0 && !are_sorted))
            left[OTHER][kept[OTHER]++] = left[OTHER][at[OTHER]++];
    }
    for (int side = 0; side < SIDES; side++) {
        size_t rest = pairing->left_count[side] - at[side];

        memmove(left[side] + kept[side], left[side] + at[side], rest * sizeof(uint32_t));
        pairing->left_count[side] = kept[side] + rest;
    }
}

static void key_by_steady_columns(struct pairing *pairing)
{
    const struct diff_group *reference = pairing->groups[REFERENCE];

    for (uint32_t column = 0; column < pairing->column_count; column++) {
        bool varies = false;

        for (size_t row = 0; row < reference->count && !varies; row++)
            varies = diff_fields(reference, row)[column].varies;
        if (!varies)
            pairing->keys[pairing->key_count++] = column;
    }
}

/* Whether both sides have the same values in it, in some order. */
static bool is_shared(struct pairing *pairing, uint32_t column,
                      const struct diff_tolerance *tolerance)
{
    sort_left(pairing, &column, 1);
    for (size_t i = 0; i < pairing->left_count[REFERENCE]; i++)
        if (!diff_equal(tolerance, &left_fields(pairing, REFERENCE, i)[column],
                        &left_fields(pairing, OTHER, i)[column]))
            return false;
    return true;
}

/* Columns that are shared exactly come first: in the others, near ties may sort either way. */
static void key_by_shared_columns(struct pairing *pairing)
{
    uint32_t *near = tools_must(calloc(pairing->key_count + 1, sizeof *near));
    size_t exact_count = 0, near_count = 0;

    for (size_t i = 0; i < pairing->key_count; i++) {
        uint32_t column = pairing->keys[i];

        if (is_shared(pairing, column, &(struct diff_tolerance){0}))
            pairing->keys[exact_count++] = column;
        else if (is_shared(pairing, column, pairing->tolerance))
            near[near_count++] = column;
    }
    memcpy(pairing->keys + exact_count, near, near_count * sizeof *near);
    pairing->key_count = exact_count + near_count;
    free(near);
}

uint32_t *diff_pair(const struct diff_tolerance *tolerance, const struct diff_group *reference,
                    const struct diff_group *other)
{
    struct pairing pairing = {.tolerance = tolerance,
                              .groups = {reference, other},
                              .left_count = {reference->count, other->count},
                              .column_count = reference->lines->field_count};

    pairing.partners = tools_must(calloc(reference->count, sizeof(uint32_t)));
    pairing.keys = tools_must(calloc(pairing.column_count + 1, sizeof(uint32_t)));
    for (int side = 0; side < SIDES; side++) {
        pairing.left[side] = tools_must(calloc(pairing.left_count[side] + 1, sizeof(uint32_t)));
        for (uint32_t row = 0; row < pairing.left_count[side]; row++)
            pairing.left[side][row] = row;
    }
    key_by_steady_columns(&pairing);
    take_agreeing(&pairing, false);
    sort_left(&pairing, pairing.keys, pairing.key_count);
    take_agreeing(&pairing, true);
    if (pairing.left_count[REFERENCE] == pairing.left_count[OTHER])
        key_by_shared_columns(&pairing);
    else
        pairing.key_count = 0;
    sort_left(&pairing, pairing.keys, pairing.key_count);
    for (size_t i = 0; i < pairing.left_count[REFERENCE]; i++)
        pairing.partners[pairing.left[REFERENCE][i]] =
            i < pairing.left_count[OTHER] ? pairing.left[OTHER][i] : DIFF_NO_PARTNER;
    free(pairing.keys);
    free(pairing.left[REFERENCE]);
    free(pairing.left[OTHER]);
    return pairing.partners;
}
