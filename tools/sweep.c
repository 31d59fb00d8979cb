#include "tools/sweep.h"

#include "core/parse.h"
#include "core/text.h"
#include "tools/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_POINTS = 10000, MAX_FIELDS = 64 };

#define SEPARATORS ",;\t|"
#define AT(member) offsetof(struct sweep_point, member)

enum column_kind { WORDS, NUMBER, NUMBER_OR_EMPTY };

static const struct column {
    const char *name;
    const char *pg_name; /* in pg-bench's results; NULL if they lack it */
    size_t offset_bytes;
    enum column_kind kind;
} columns[] = {
    {"collective", "collective", AT(collective), WORDS},
    {"type", "type", AT(type), WORDS},
    {"op", "op", AT(op), WORDS},
    {"engine", "engine", AT(engine), WORDS},
    {"in_place", NULL, AT(in_place), NUMBER_OR_EMPTY},
    {"ranks", "ranks", AT(ranks), NUMBER},
    {"hosts", NULL, AT(hosts), NUMBER_OR_EMPTY},
    {"ranks_per_host", NULL, AT(ranks_per_host), NUMBER_OR_EMPTY},
    {"bytes", "size", AT(bytes), NUMBER},
    {"stock_us", NULL, AT(stock_us), NUMBER_OR_EMPTY},
    {"pgshim_us", "time_us", AT(pgshim_us), NUMBER},
    {"spread", NULL, AT(spread), NUMBER_OR_EMPTY},
    {"bus_gb_per_s", "bus_GB/s", AT(bus_gb_per_s), NUMBER},
};

struct reader {
    const char *path;
    size_t line;
    char separator;
    bool is_pg; /* the header is pg-bench's */
    size_t field_count, field_of[CORE_LENGTH(columns)];
};

/* Splits in place, minding quotes. Returns the number of fields. */
static size_t split(char *line, char separator, char **out_fields)
{
    size_t count = 0;
    bool quoted = false, more = true;

    for (char *field = line, *end = line; more && count < MAX_FIELDS; line++) {
        more = *line != '\0';
        if (*line == '"' && quoted && line[1] == '"') {
            *end++ = *line++;
        } else if (*line == '"') {
            quoted = !quoted;
        } else if (more && (quoted || *line != separator)) {
            *end++ = *line;
        } else {
            *end++ = '\0';
            out_fields[count++] = core_parse_trim(field);
            field = end;
        }
    }
    return count;
}

static bool is_header(const char *line)
{
    return strcasestr(line, "collective") && strpbrk(line, SEPARATORS) &&
           (strcasestr(line, "pgshim_us") || strcasestr(line, "time_us"));
}

static const char *name_of(const struct reader *reader, const struct column *column)
{
    return reader->is_pg ? column->pg_name : column->name;
}

static void read_header(struct reader *reader, char *line)
{
    char *fields[MAX_FIELDS + 1] = {0};

    reader->is_pg = !strcasestr(line, "pgshim_us");
    reader->separator = *strpbrk(line, SEPARATORS);
    reader->field_count = split(line, reader->separator, fields);
    for (size_t i = 0; i < CORE_LENGTH(columns); i++) {
        const char *name = name_of(reader, &columns[i]);
        int index = 0;

        if (name && !core_parse_choice(name, (const char *const *)fields, &index))
            tools_die("%s: line %zu: the header has no column \"%s\"; is the file truncated, or "
                      "its lines tagged by the launcher?",
                      reader->path, reader->line, name);
        reader->field_of[i] = (size_t)index;
    }
}

static double read_number(const struct reader *reader, const struct column *column,
                          const char *field)
{
    char *end;
    double number = strtod(field, &end);

    if (!*field && column->kind == NUMBER_OR_EMPTY)
        return NAN;
    if (!*field || *end || !isfinite(number) || number < 0 || number > 1e15)
        tools_die("%s: line %zu: %s is \"%.40s\"; it must be a number such as 1024 or 0.25",
                  reader->path, reader->line, name_of(reader, column), page_plain(field));
    return number;
}

static bool find_collective(struct sweep_point *point)
{
    for (enum core_form form = 0; form < CORE_FORM_COUNT; form++) {
        for (point->coll = 0; point->coll < CORE_COLL_COUNT; point->coll++) {
            const char *names[] = {core_form_name(form, point->coll), NULL};

            if (core_parse_choice(point->collective, names, &(int){0})) {
                point->collective = names[0];
                return true;
            }
        }
    }
    return false;
}

static void read_point(const struct reader *reader, char *line, struct sweep_point *point)
{
    char *fields[MAX_FIELDS];
    size_t count = split(line, reader->separator, fields);

    while (count > reader->field_count && !*fields[count - 1])
        count--;
    if (count != reader->field_count)
        tools_die("%s: line %zu has %zu fields, but the header has %zu%s", reader->path,
                  reader->line, count, reader->field_count,
                  count < reader->field_count ? "; is the file truncated?" : "");
    for (size_t i = 0; i < CORE_LENGTH(columns); i++) {
        const char *field = name_of(reader, &columns[i]) ? fields[reader->field_of[i]] : "";
        void *member = (char *)point + columns[i].offset_bytes;

        if (columns[i].kind != WORDS)
            *(double *)member = read_number(reader, &columns[i], field);
        else
            *(const char **)member = field;
    }
    if (!find_collective(point))
        tools_die("%s: line %zu: \"%.40s\" is not a collective that the benchmark times",
                  reader->path, reader->line, page_plain(point->collective));
}

bool sweep_parse(struct sweep *sweep, const char *path, char *text)
{
    struct reader reader = {.path = path};

    *sweep = (struct sweep){.points = tools_alloc(MAX_POINTS, sizeof *sweep->points)};
    for (char *line; reader.line++, line = core_text_line(&text);) {
        const char *start = line + strspn(line, SEPARATORS " \"");

        if (!*start || *start == '#')
            continue;
        if (is_header(line))
            read_header(&reader, line);
        else if (sweep->count == MAX_POINTS)
            tools_die("%s goes past the limit of %d rows", path, MAX_POINTS);
        else if (reader.field_count > 0) /* a launcher may say things before the header */
            read_point(&reader, line, &sweep->points[sweep->count++]);
    }
    if (reader.field_count > 0 && sweep->count == 0)
        tools_die("%s is truncated: it has a header and no rows", path);
    return sweep->count > 0;
}

static const char *title_of(const struct sweep_point *point)
{
    return tools_format("%s of %s%s%s%s, %.0f ranks%s", point->collective, point->type,
                        *point->op ? ", " : "", point->op, point->in_place > 0 ? ", in place" : "",
                        point->ranks,
                        point->hosts > 1 ? tools_format(" on %.0f hosts", point->hosts) : "");
}

static int smallest_first(const void *a, const void *b)
{
    double a_bytes = ((const struct chart_point *)a)->bytes;
    double b_bytes = ((const struct chart_point *)b)->bytes;

    return (a_bytes > b_bytes) - (a_bytes < b_bytes);
}

static void show_curves(struct page *page, const struct sweep_point *points, size_t count,
                        enum page_unit unit)
{
    struct chart_point *curve = tools_alloc(count, sizeof *curve);

    for (size_t i = 0; i < count; i++) {
        const struct sweep_point *at = &points[i];

        curve[i] = (struct chart_point){at->bytes, {at->stock_us / 1e6, at->pgshim_us / 1e6}};
        if (unit == PAGE_GB_PER_S)
            curve[i] = (struct chart_point){
                at->bytes, {at->bus_gb_per_s * at->pgshim_us / at->stock_us, at->bus_gb_per_s}};
    }
    qsort(curve, count, sizeof *curve, smallest_first);
    chart_show_curves(page, &(struct chart_curves){unit == PAGE_SECONDS
                                                       ? "Latency (lower is better)"
                                                       : "Bus bandwidth (higher is better)",
                                                   {"stock", "pgshim"},
                                                   unit,
                                                   curve,
                                                   count});
}

static void show_charts(struct page *page, const struct sweep *sweep)
{
    const struct sweep_point *end = sweep->points + sweep->count;

    for (const struct sweep_point *first = sweep->points, *next = first; first < end;
         first = next) {
        const char *title = title_of(first);

        while (next < end && strcmp(title_of(next), title) == 0)
            next++;
        if (next[-1].bytes == 0) /* a barrier has no curve */
            continue;
        page_heading(page, title);
        show_curves(page, first, (size_t)(next - first), PAGE_SECONDS);
        show_curves(page, first, (size_t)(next - first), PAGE_GB_PER_S);
    }
    page_heading(page, "Every point");
}

static void show_table(struct page *page, const struct sweep *sweep)
{
    static const struct page_column layout[] = {
        {"collective", "collective", PAGE_WORDS},
        {"ranks", "ranks", PAGE_COUNT},
        {"size", "bytes", PAGE_BYTES},
        {"stock", "stock_seconds", PAGE_SECONDS},
        {"pgshim", "pgshim_seconds", PAGE_SECONDS},
        {"ratio", "ratio", PAGE_RATIO},
        {"spread", "spread", PAGE_SHARE},
        {"bus bandwidth", "bus_gb_per_s", PAGE_GB_PER_S},
        {"engine", "engine", PAGE_WORDS},
    };
    struct page_table table = page_table_new(layout, CORE_LENGTH(layout), sweep->count);

    for (const struct sweep_point *at = sweep->points; at < sweep->points + sweep->count; at++)
        page_table_add(&table, (union page_cell[CORE_LENGTH(layout)]){
                                   {at->collective},
                                   {.number = at->ranks},
                                   {.number = at->bytes},
                                   {.number = at->stock_us / 1e6},
                                   {.number = at->pgshim_us / 1e6},
                                   {.number = at->stock_us / at->pgshim_us},
                                   {.number = at->spread},
                                   {.number = at->bus_gb_per_s},
                                   {at->engine},
                               });
    page_table_show(page, &table);
}

void sweep_show(struct page *page, const struct sweep *sweep)
{
    double log_sum = 0, lowest = INFINITY;

    for (const struct sweep_point *at = sweep->points; at < sweep->points + sweep->count; at++) {
        log_sum += log(at->stock_us / at->pgshim_us);
        lowest = fmin(lowest, at->stock_us / at->pgshim_us);
    }
    if (isfinite(log_sum))
        page_verdict(page, tools_format("pgshim runs at %.2fx the speed of stock MPI, as the "
                                        "geometric mean of %zu points; the lowest is %.2fx. An "
                                        "application gains only on its time in collectives.",
                                        exp(log_sum / (double)sweep->count), sweep->count, lowest));
    if (page->format == PAGE_HTML)
        show_charts(page, sweep);
    show_table(page, sweep);
}
