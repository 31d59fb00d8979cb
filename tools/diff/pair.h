/* Which line of one run is which of another, when ranks print in any order. */
#pragma once

#include "tools/diff/text.h"

#define DIFF_NO_PARTNER UINT32_MAX

struct diff_tolerance {
    double relative, absolute;
    bool spares_whole; /* `relative` is not for two whole numbers, which are counts */
};

bool diff_equal(const struct diff_tolerance *tolerance, const struct diff_field *a,
                const struct diff_field *b);

/* For each of the reference's lines, the row of the other group that is most like it. The groups
 * have one form. The caller frees the list. */
uint32_t *diff_pair(const struct diff_tolerance *tolerance, const struct diff_group *reference,
                    const struct diff_group *other);
