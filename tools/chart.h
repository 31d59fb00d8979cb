/* Charts, as SVG inside an HTML page. On other pages they draw nothing. */
#pragma once

#include "tools/page.h"

enum { CHART_MAX_SERIES = 3 };

/* One label's times. NAN is no value. */
struct chart_bar {
    const char *label;
    double seconds[CHART_MAX_SERIES], margins_s[CHART_MAX_SERIES];
};

struct chart_bars {
    const char *title;
    const char *series[CHART_MAX_SERIES]; /* names; NULL after the last */
    bool stacked;                         /* or side by side, with their margins */
    const struct chart_bar *bars;
    size_t count;
    bool in_hours; /* shows the times as core-hours */
};

struct chart_point {
    double bytes, values[CHART_MAX_SERIES];
};

/* Both axes are logarithmic. */
struct chart_curves {
    const char *title;
    const char *series[CHART_MAX_SERIES];
    enum page_unit unit;
    const struct chart_point *points; /* by rising size */
    size_t count;
};

void chart_show_bars(struct page *page, const struct chart_bars *chart);
void chart_show_curves(struct page *page, const struct chart_curves *chart);
