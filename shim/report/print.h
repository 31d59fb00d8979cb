/* The two forms of a report. Both print numbers as integers, since the program may have chosen a
 * locale with a decimal comma. */
#pragma once

#include "shim/report/figures.h"

void shim_report_print_json(FILE *out, const struct shim_report *report);
void shim_report_print_table(FILE *out, const struct shim_report *report);

struct shim_date {
    char text[32];
};

/* "2027-01-02T09:43:09Z" */
static inline struct shim_date shim_date_of(time_t time)
{
    struct shim_date date = {""};

    strftime(date.text, sizeof date.text, "%FT%TZ", gmtime_r(&time, &(struct tm){0}));
    return date;
}
