/* What pgshim would likely save a job, or has saved it. docs/command.md gives the method. */
#pragma once

#include "tools/job.h"

/* In seconds of the mean rank. Late time is left out, where the report knows it. */
struct gain {
    double likely_s; /* if pgshim took the calls that a setting kept from it */
    double had_s;    /* in the calls that it took */
};

struct gain gain_of(const struct job *job);
