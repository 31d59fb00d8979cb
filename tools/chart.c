#include "tools/chart.h"

#include <math.h>
#include <string.h>

/* In pixels. */
enum { LETTER_WIDTH = 8, BAR_HEIGHT = 18 };
enum { CURVES_WIDTH = 510, CURVES_HEIGHT = 300, PLOT_LEFT = 80, PLOT_WIDTH = 395 };
enum { PLOT_TOP = 56, PLOT_HEIGHT = 210 };

static size_t count_series(const char *const *series)
{
    size_t count = 0;

    while (count < CHART_MAX_SERIES && series[count])
        count++;
    return count;
}

static void begin(FILE *file, const char *title, int width, size_t height)
{
    fprintf(file,
            "<svg role=\"img\" aria-label=\"%s\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\">\n",
            page_escape(title), width, height, width, height);
}

static void label(FILE *file, double x, double y, const char *anchor, bool soft, const char *text)
{
    fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\"%s>%s</text>\n", x, y, anchor,
            soft ? " class=\"soft\"" : "", page_escape(text));
}

static void box(FILE *file, double x, double y, double width, size_t series, const char *tip)
{
    fprintf(file,
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%d\" fill=\"var(--s%zu)\">"
            "<title>%s</title></rect>\n",
            x, y, width, BAR_HEIGHT - 2, series, page_escape(tip));
}

static void legend(FILE *file, double x, double y, const char *const *series)
{
    for (size_t i = 0; i < count_series(series); i++) {
        box(file, x, y, BAR_HEIGHT - 2, i, series[i]);
        label(file, x + BAR_HEIGHT + 4, y + 13, "start", false, series[i]);
        x += 2 * BAR_HEIGHT + (double)(strlen(series[i]) * LETTER_WIDTH);
    }
}

static double or_zero(double value)
{
    return isfinite(value) ? value : 0;
}

static double longest_bar_s(const struct chart_bars *chart)
{
    double longest_s = 1e-12;

    for (const struct chart_bar *bar = chart->bars; bar < chart->bars + chart->count; bar++) {
        double end_s = 0;

        for (size_t i = 0; i < count_series(chart->series); i++) {
            end_s =
                (chart->stacked ? end_s : or_zero(bar->margins_s[i])) + or_zero(bar->seconds[i]);
            longest_s = fmax(longest_s, end_s);
        }
    }
    return longest_s;
}

static const char *time_text(const struct chart_bars *chart, double seconds)
{
    if (chart->in_hours)
        return tools_format("%s core-h", page_number(seconds / 3600, PAGE_AMOUNT));
    return page_number(seconds, PAGE_SECONDS);
}

/* Across a bar, places are in percent: it then fits any window, while its text keeps its size. */
static void piece(FILE *file, const struct chart_bars *chart, size_t series, double seconds,
                  double x, size_t y, double width)
{
    fprintf(file,
            "<rect x=\"%.2f%%\" y=\"%zu\" width=\"%.2f%%\" height=\"%d\" fill=\"var(--s%zu)\">"
            "<title>%s: %s</title></rect>\n",
            x, y + 1, width, BAR_HEIGHT - 2, series, page_escape(chart->series[series]),
            time_text(chart, seconds));
}

static void bar_end(FILE *file, double x, size_t y, const char *text)
{
    fprintf(file, "<text x=\"%.2f%%\" dx=\"6\" y=\"%zu\" class=\"soft\">%s</text>\n", x, y + 13,
            text);
}

static void stroke(FILE *file, double x1, size_t y1, double x2, size_t y2)
{
    fprintf(file, "<line class=\"margin\" x1=\"%.2f%%\" y1=\"%zu\" x2=\"%.2f%%\" y2=\"%zu\"/>\n",
            x1, y1, x2, y2);
}

static void stacked_bar(FILE *file, const struct chart_bars *chart, const struct chart_bar *bar,
                        double scale)
{
    double sum_s = 0;

    for (size_t i = 0; i < count_series(chart->series); i++) {
        double seconds = or_zero(bar->seconds[i]);

        piece(file, chart, i, seconds, sum_s * scale, 0, seconds * scale);
        sum_s += seconds;
    }
    bar_end(file, sum_s * scale, 0, time_text(chart, sum_s));
}

static void paired_bars(FILE *file, const struct chart_bars *chart, const struct chart_bar *bar,
                        double scale)
{
    for (size_t i = 0, y = 0; i < count_series(chart->series); i++, y += BAR_HEIGHT) {
        double length = or_zero(bar->seconds[i]) * scale;
        double margin = or_zero(bar->margins_s[i]) * scale;
        double low = fmax(length - margin, 0), high = length + margin;

        piece(file, chart, i, bar->seconds[i], 0, y, length);
        if (margin > 0) {
            stroke(file, low, y + 5, low, y + 13);
            stroke(file, low, y + 9, high, y + 9);
            stroke(file, high, y + 5, high, y + 13);
        }
        bar_end(file, high, y, time_text(chart, bar->seconds[i]));
    }
}

void chart_show_bars(struct page *page, const struct chart_bars *chart)
{
    enum { MAX_LABEL_LETTERS = 48 };

    if (page->format != PAGE_HTML || chart->count == 0)
        return;
    size_t height = (chart->stacked ? 1 : count_series(chart->series)) * BAR_HEIGHT;
    double scale = 100 / longest_bar_s(chart);

    fprintf(page->file, "<figure aria-label=\"%s\"><figcaption>\n", page_escape(chart->title));
    for (size_t i = 0; i < count_series(chart->series); i++)
        fprintf(page->file, "<span class=\"key\" style=\"--key:var(--s%zu)\">%s</span>\n", i,
                page_escape(chart->series[i]));
    fputs("</figcaption><div class=\"bars\">\n", page->file);
    for (const struct chart_bar *bar = chart->bars; bar < chart->bars + chart->count; bar++) {
        fprintf(page->file, "<div>%s</div><svg width=\"100%%\" height=\"%zu\">\n",
                page_escape(page_shorten(bar->label, MAX_LABEL_LETTERS)), height);
        (chart->stacked ? stacked_bar : paired_bars)(page->file, chart, bar, scale);
        fputs("</svg>\n", page->file);
    }
    fputs("</div></figure>\n", page->file);
}

/* Runs from base^low to base^high. */
struct axis {
    double base;
    int low, high;
};

static bool is_plotted(double value)
{
    return isnormal(value) && value > 0;
}

static struct axis axis_over(double base, double min, double max)
{
    int low = (int)floor(log2(min) / log2(base)), high = (int)ceil(log2(max) / log2(base));

    return (struct axis){base, low, high > low ? high : low + 1};
}

static double share_of(struct axis axis, double value)
{
    return (log2(value) / log2(axis.base) - axis.low) / (axis.high - axis.low);
}

static double x_of(struct axis axis, double bytes)
{
    return PLOT_LEFT + share_of(axis, bytes) * PLOT_WIDTH;
}

static double y_of(struct axis axis, double value)
{
    return PLOT_TOP + (1 - share_of(axis, value)) * PLOT_HEIGHT;
}

static void grid(FILE *file, struct axis across, struct axis up, enum page_unit unit)
{
    enum { MAX_STEPS = 7 };

    for (int power = across.low; power <= across.high;
         power += (across.high - across.low - 1) / MAX_STEPS + 1) {
        double bytes = pow(across.base, power), x = x_of(across, bytes);

        fprintf(file, "<path class=\"grid\" d=\"M%.1f %dv%d\"/>\n", x, PLOT_TOP, PLOT_HEIGHT);
        label(file, x, PLOT_TOP + PLOT_HEIGHT + 18, "middle", true, page_number(bytes, PAGE_BYTES));
    }
    for (int power = up.low; power <= up.high; power += (up.high - up.low - 1) / MAX_STEPS + 1) {
        double value = pow(up.base, power), y = y_of(up, value);

        fprintf(file, "<path class=\"grid\" d=\"M%d %.1fh%d\"/>\n", PLOT_LEFT, y, PLOT_WIDTH);
        label(file, PLOT_LEFT - 8, y + 4, "end", true, page_number(value, unit));
    }
}

static void curve(FILE *file, const struct chart_curves *chart, size_t series, struct axis across,
                  struct axis up)
{
    const struct chart_point *before = NULL;

    fprintf(file, "<g fill=\"var(--s%zu)\" stroke=\"var(--s%zu)\" stroke-width=\"2\">\n", series,
            series);
    for (const struct chart_point *at = chart->points; at < chart->points + chart->count; at++) {
        if (!is_plotted(at->bytes) || !is_plotted(at->values[series]))
            continue;
        double x = x_of(across, at->bytes), y = y_of(up, at->values[series]);

        if (before)
            fprintf(file, "<path d=\"M%.1f %.1fL%.1f %.1f\"/>", x_of(across, before->bytes),
                    y_of(up, before->values[series]), x, y);
        fprintf(file, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\"><title>%s: %s</title></circle>\n",
                x, y, page_number(at->bytes, PAGE_BYTES),
                page_number(at->values[series], chart->unit));
        before = at;
    }
    fputs("</g>\n", file);
}

void chart_show_curves(struct page *page, const struct chart_curves *chart)
{
    double min_bytes = INFINITY, max_bytes = 0, min = INFINITY, max = 0;

    for (const struct chart_point *at = chart->points; at < chart->points + chart->count; at++) {
        for (size_t i = 0; i < count_series(chart->series); i++) {
            if (!is_plotted(at->bytes) || !is_plotted(at->values[i]))
                continue;
            min_bytes = fmin(min_bytes, at->bytes);
            max_bytes = fmax(max_bytes, at->bytes);
            min = fmin(min, at->values[i]);
            max = fmax(max, at->values[i]);
        }
    }
    if (page->format != PAGE_HTML || max == 0)
        return;
    struct axis across = axis_over(2, min_bytes, max_bytes), up = axis_over(10, min, max);

    begin(page->file, chart->title, CURVES_WIDTH, CURVES_HEIGHT);
    label(page->file, PLOT_LEFT, 18, "start", false, chart->title);
    legend(page->file, PLOT_LEFT, 28, chart->series);
    grid(page->file, across, up, chart->unit);
    for (size_t i = 0; i < count_series(chart->series); i++)
        curve(page->file, chart, i, across, up);
    fputs("</svg>\n", page->file);
}
