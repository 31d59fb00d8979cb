/* One job on a page. */
#include "tools/job.h"

#include "tools/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BARS = 16, MAX_NAME_LETTERS = 64 };

/* Nothing, if there is no text. */
static const char *between(const char *before, const char *text, const char *after)
{
    return text && *text
               ? tools_format("%s%s%s", before, page_shorten(text, MAX_NAME_LETTERS), after)
               : "";
}

static const char *layout_of(const struct job *job)
{
    return tools_format("%s%s", page_count(job->ranks, "rank"),
                        between(" on ", job->hosts > 0 ? page_count(job->hosts, "host") : "", ""));
}

const char *job_describe(const struct job *job)
{
    return tools_format("%s%s", layout_of(job), between(", ", job->mpi, ""));
}

const char *job_identify(const struct job *job)
{
    return tools_format("%s%s%s%s%s%s%s", between("", job->program, ", "),
                        between("job ", job->id, ", "), between("", job->date, ", "),
                        layout_of(job), between(" (", job->host_names, ")"),
                        between(", ", job->mpi, ""), between(", pgshim ", job->version, ""));
}

static int longest_first(const void *left, const void *right)
{
    const struct job_row *a = left, *b = right;
    double a_s = fmax(a->seconds, 0), b_s = fmax(b->seconds, 0);

    return a_s != b_s ? (a_s < b_s) - (a_s > b_s) : strcmp(a->collective, b->collective);
}

struct rows {
    struct job_row *at;
    size_t count;
};

static struct rows none_yet(size_t room)
{
    return (struct rows){tools_alloc(room, sizeof(struct job_row)), 0};
}

static struct rows by_time(struct rows rows)
{
    qsort(rows.at, rows.count, sizeof *rows.at, longest_first);
    return rows;
}

static struct rows sorted(const struct job_row *first, size_t count)
{
    struct rows rows = none_yet(count);

    for (; rows.count < count; rows.count++)
        rows.at[rows.count] = first[rows.count];
    return by_time(rows);
}

static struct rows all_rows(const struct job *job)
{
    struct rows rows = none_yet(job->row_count + job->other_count);

    for (size_t i = 0; i < job->row_count + job->other_count; i++)
        rows.at[rows.count++] = i < job->row_count ? job->rows[i] : job->others[i - job->row_count];
    return by_time(rows);
}

static size_t index_of_reason(struct rows reasons, const char *reason)
{
    size_t i = 0;

    while (i < reasons.count && strcmp(reasons.at[i].reason, reason) != 0)
        i++;
    return i;
}

/* One row for each reason. */
static struct rows reasons_of(const struct job *job)
{
    struct rows sums = none_yet(job->row_count);

    for (size_t i = 0; i < job->row_count; i++) {
        const struct job_row *row = &job->rows[i];

        if (!row->reason)
            continue;
        struct job_row *sum = &sums.at[index_of_reason(sums, row->reason)];

        sums.count += !sum->reason;
        sum->collective = sum->reason = row->reason;
        sum->calls += row->calls;
        sum->seconds += row->seconds;
        sum->late_seconds += row->late_seconds;
    }
    return by_time(sums);
}

static const char *advice_for(const char *reason)
{
    return core_reasons[job_reason(reason)].advice;
}

/* Leads from a row to its reason, which would make the row too wide. */
static const char *with_mark(const char *text, struct rows reasons, const char *reason)
{
    if (!reason || reasons.count < 2)
        return text;
    return tools_format("%s [%zu]", text, index_of_reason(reasons, reason) + 1);
}

static struct page_table fallback_table(struct rows reasons, double noticeable_s, bool has_marks)
{
    static const struct page_column columns[] = {{"reason", "reason", PAGE_WORDS},
                                                 {"calls", "calls", PAGE_COUNT},
                                                 {"time", "seconds_per_rank", PAGE_SECONDS},
                                                 {"what to do", "advice", PAGE_WORDS}};
    struct page_table table = page_table_new(columns, CORE_LENGTH(columns), reasons.count);

    for (const struct job_row *sum = reasons.at; sum < reasons.at + reasons.count; sum++)
        page_table_add(&table,
                       (union page_cell[CORE_LENGTH(columns)]){
                           {has_marks ? with_mark(sum->reason, reasons, sum->reason) : sum->reason},
                           {.number = sum->calls},
                           {.number = sum->seconds},
                           {job_own_seconds(sum) < noticeable_s ? NULL : advice_for(sum->reason)},
                       });
    return table;
}

struct page_table job_fallbacks(const struct job *job)
{
    return fallback_table(reasons_of(job), 0, false);
}

static void show_table(struct page *page, const char *heading, struct page_table table)
{
    if (table.row_count == 0)
        return;
    page_heading(page, heading);
    page_table_trim(&table);
    page_table_show(page, &table);
}

static void show_fallbacks(struct page *page, const struct job *job, bool has_marks)
{
    show_table(
        page, "Calls left to stock MPI",
        fallback_table(reasons_of(job), CORE_NOTICEABLE_SHARE * job->wall_seconds, has_marks));
}

void job_show_fallbacks(struct page *page, const struct job *job)
{
    show_fallbacks(page, job, false);
}

static const char *size_class(const struct job_row *row)
{
    /* 4097 bytes read better as 4 KiB. */
    const char *min = page_number(
        row->min_bytes > CORE_KIB ? row->min_bytes - fmod(row->min_bytes, 2) : row->min_bytes,
        PAGE_BYTES);

    if (isnan(row->min_bytes))
        return NULL;
    if (row->min_bytes == row->max_bytes)
        return min;
    if (isnan(row->max_bytes))
        return tools_format("%s up", min);
    return tools_format("%s to %s", min, page_number(row->max_bytes, PAGE_BYTES));
}

static double moving_seconds(const struct job_row *row)
{
    return row->wait_seconds > row->seconds ? 0 : row->seconds - row->wait_seconds;
}

/* Scripts add these rows up, so they are the collectives alone, each once. */
static void show_csv(struct page *page, const struct job *job)
{
    static const struct page_column columns[] = {
        {NULL, "collective", PAGE_WORDS},
        {NULL, "min_bytes", PAGE_BYTES},
        {NULL, "max_bytes", PAGE_BYTES},
        {NULL, "engine", PAGE_WORDS},
        {NULL, "calls", PAGE_COUNT},
        {NULL, "bytes", PAGE_BYTES},
        {NULL, "seconds_per_rank", PAGE_SECONDS},
        {NULL, "waiting_seconds_per_rank", PAGE_SECONDS},
        {NULL, "moving_seconds_per_rank", PAGE_SECONDS},
        {NULL, "reason", PAGE_WORDS},
        {NULL, "advice", PAGE_WORDS},
        {NULL, "late_seconds_per_rank", PAGE_SECONDS},
        {NULL, "least_seconds", PAGE_SECONDS},
        {NULL, "most_seconds", PAGE_SECONDS},
    };
    struct rows rows = all_rows(job);
    struct page_table table = page_table_new(columns, CORE_LENGTH(columns), rows.count);

    for (const struct job_row *row = rows.at; row < rows.at + rows.count; row++)
        if (row->engine)
            page_table_add(&table, (union page_cell[CORE_LENGTH(columns)]){
                                       {row->collective},
                                       {.number = row->min_bytes},
                                       {.number = row->max_bytes},
                                       {row->engine},
                                       {.number = row->calls},
                                       {.number = row->bytes},
                                       {.number = row->seconds},
                                       {.number = row->wait_seconds},
                                       {.number = moving_seconds(row)},
                                       {row->reason},
                                       {advice_for(row->reason)},
                                       {.number = row->late_seconds},
                                       {.number = row->least_seconds},
                                       {.number = row->most_seconds},
                                   });
    page_table_show(page, &table);
}

/* With one rank counted, the least and the most say nothing more. */
static union page_cell over_ranks(const struct job *job, double number)
{
    return (union page_cell){.number = job->counted_ranks > 1 ? number : NAN};
}

static struct page_table kind_table(const struct job *job)
{
    static const struct page_column columns[] = {
        {"kind", NULL, PAGE_WORDS},    {"calls", NULL, PAGE_COUNT},
        {"time", NULL, PAGE_SECONDS},  {"of the run", NULL, PAGE_SHARE},
        {"least", NULL, PAGE_SECONDS}, {"on rank", NULL, PAGE_COUNT},
        {"most", NULL, PAGE_SECONDS},  {"on rank", NULL, PAGE_COUNT},
    };
    struct rows rows = sorted(job->totals, job->total_count);
    struct page_table table = page_table_new(columns, CORE_LENGTH(columns), rows.count);

    for (const struct job_row *row = rows.at; row < rows.at + rows.count; row++)
        page_table_add(&table, (union page_cell[CORE_LENGTH(columns)]){
                                   {row->collective},
                                   {.number = row->calls},
                                   {.number = row->seconds},
                                   {.number = row->seconds / job->wall_seconds},
                                   over_ranks(job, row->least_seconds),
                                   over_ranks(job, row->least_rank),
                                   over_ranks(job, row->most_seconds),
                                   over_ranks(job, row->most_rank),
                               });
    return table;
}

static struct job_row sum_of(struct rows rows)
{
    struct job_row sum = {.collective = "total",
                          .bytes = NAN,
                          .min_bytes = NAN,
                          .wait_seconds = NAN,
                          .least_seconds = NAN,
                          .most_seconds = NAN};

    for (const struct job_row *row = rows.at; row < rows.at + rows.count; row++) {
        sum.calls += row->calls;
        sum.bytes = isnan(row->bytes) ? sum.bytes : fmax(sum.bytes, 0) + row->bytes;
        sum.seconds += row->seconds;
        sum.late_seconds += row->late_seconds;
    }
    return sum;
}

/* A report that knows no late time has the engines' own measure of waiting in its place. */
static struct page_table call_table(const struct job *job, const char *what, struct rows rows)
{
    const struct page_column layout[] = {
        {what, NULL, PAGE_WORDS},        {"size", NULL, PAGE_WORDS},
        {"engine", NULL, PAGE_WORDS},    {"kind", NULL, PAGE_WORDS},
        {"calls", NULL, PAGE_COUNT},     {"bytes", NULL, PAGE_BYTES},
        {"time", NULL, PAGE_SECONDS},    {"late", NULL, PAGE_SECONDS},
        {"waiting", NULL, PAGE_SECONDS}, {"moving", NULL, PAGE_SECONDS},
        {"least", NULL, PAGE_SECONDS},   {"most", NULL, PAGE_SECONDS},
        {"a call", NULL, PAGE_SECONDS},
    };
    struct page_table table =
        page_table_new(memcpy(tools_alloc(1, sizeof layout), layout, sizeof layout),
                       CORE_LENGTH(layout), rows.count + 1);
    struct rows reasons = reasons_of(job);
    struct job_row sum = sum_of(rows);

    for (size_t i = 0; i < rows.count + (rows.count > 1); i++) {
        const struct job_row *row = i < rows.count ? &rows.at[i] : &sum;
        bool has_waiting = isnan(job->late_seconds) && !row->kind;

        page_table_add(
            &table,
            (union page_cell[CORE_LENGTH(layout)]){
                {row->collective},
                {size_class(row)},
                {row->engine && !row->kind ? with_mark(row->engine, reasons, row->reason) : NULL},
                {row->kind},
                {.number = row->calls},
                {.number = row->bytes},
                {.number = row->seconds},
                {.number = rows.at->kind ? NAN : row->late_seconds},
                {.number = has_waiting ? row->wait_seconds : NAN},
                {.number = has_waiting ? moving_seconds(row) : NAN},
                over_ranks(job, row->least_seconds),
                over_ranks(job, row->most_seconds),
                {.number = row->seconds * job->counted_ranks / row->calls},
            });
    }
    return table;
}

static struct page_table late_table(const struct job *job)
{
    static const struct page_column columns[] = {{"rank", NULL, PAGE_COUNT},
                                                 {"host", NULL, PAGE_WORDS},
                                                 {"waiting caused", NULL, PAGE_SECONDS},
                                                 {"of all late time", NULL, PAGE_SHARE}};
    struct page_table table = page_table_new(columns, CORE_LENGTH(columns), job->late_rank_count);

    for (size_t i = 0; i < job->late_rank_count; i++)
        page_table_add(&table, (union page_cell[CORE_LENGTH(columns)]){
                                   {.number = job->late_ranks[i].rank},
                                   {job->late_ranks[i].host},
                                   {.number = job->late_ranks[i].seconds},
                                   {.number = job->late_ranks[i].seconds / job->late_seconds},
                               });
    return table;
}

static void show_chart(struct page *page, const struct job *job)
{
    struct rows rows = all_rows(job);
    bool knows_late = !isnan(job->late_seconds);
    struct chart_bar bars[MAX_BARS];
    struct chart_bars chart = {"Time by call and size",
                               {knows_late ? "waiting for late ranks" : "waiting in pgshim",
                                "moving in pgshim", "in stock MPI"},
                               .stacked = true,
                               .bars = bars};

    for (size_t i = 0; i < core_min(rows.count, MAX_BARS) && rows.at[i].seconds > 0; i++) {
        const struct job_row *row = &rows.at[i];
        double waiting_s = knows_late ? row->late_seconds : row->wait_seconds;
        double rest_s = fmax(row->seconds - fmax(waiting_s, 0), 0);
        bool is_ours = !row->reason && !row->kind;

        bars[chart.count++] = (struct chart_bar){
            .label = tools_format("%s%s%s", row->collective, between(", ", size_class(row), ""),
                                  row->engine && row->kind ? ", one rank" : ""),
            .seconds = {row->seconds - rest_s, is_ours ? rest_s : 0, is_ours ? 0 : rest_s}};
    }
    chart_show_bars(page, &chart);
}

static const char *partial_notice(const struct job *job)
{
    return tools_format(
        "This report is partial: the job had not reached MPI_Finalize, so it was ended or still "
        "runs. All figures are rank 0's alone, and waiting for late ranks is not told apart.%s",
        job->inside ? tools_format(" Rank 0 had been inside %s for %s, which is in the time by "
                                   "kind, but in no call's row.",
                                   job->inside, page_number(job->inside_seconds, PAGE_SECONDS))
                    : "");
}

static void print_conclusion(FILE *out, const struct job *job)
{
    struct core_outlook outlook = job_outlook(job);

    if (job->unserved)
        fprintf(out, "Every call went to stock MPI: %s. ", job->unserved);
    if (outlook.wall_s > 0 && !isnan(outlook.collective_s)) {
        core_outlook_print(out, &outlook, ' ');
        fprintf(out, "The run %s %s. ", job->is_partial ? "had lasted" : "took",
                page_number(outlook.wall_s, PAGE_SECONDS));
    } else if (!job->unserved) {
        fputs("The report lacks the times that a conclusion needs. ", out);
    }
    if (job->transport)
        fprintf(out, "The MPI's transport was tuned: %s. ", job->transport);
    if (job->verified_calls > 0)
        fprintf(out, "PGSHIM_VERIFY checked %s, which makes them far slower. ",
                page_count(job->verified_calls, "call"));
}

static void show_conclusion(struct page *page, const struct job *job)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = tools_must(open_memstream(&text, &bytes));

    print_conclusion(out, job);
    tools_close(out, "the conclusion");
    page_verdict(page, tools_format("%.*s", (int)bytes - 1, text));
    free(text);
}

static const char *legend(const struct job *job)
{
    return tools_format(
        "%s %s%s",
        job->counted_ranks < job->ranks
            ? "Calls, bytes and times are rank 0's."
            : "Calls and bytes are summed over ranks; times are those of the mean rank.",
        isnan(job->late_seconds)
            ? "Waiting is time until another rank was ready, beyond a few microseconds; stock MPI "
              "does not tell it from moving."
            : "Late time is spent waiting for ranks that have yet to enter the call; no faster "
              "collective can save it.",
        job->has_totals ? "" : " This report times only the collectives that its pgshim knew.");
}

void job_show(struct page *page, const struct job *job)
{
    if (page->format == PAGE_CSV) {
        show_csv(page, job);
        return;
    }
    page_code(page, job_identify(job));
    if (job->is_partial)
        page_warning(page, partial_notice(job));
    show_conclusion(page, job);
    show_chart(page, job);
    show_table(page, "Time in MPI, by kind", kind_table(job));
    if (job->late_seconds >= CORE_NOTICEABLE_SHARE * job->wall_seconds)
        show_table(page, "Late ranks", late_table(job));
    show_table(page, "Collectives",
               call_table(job, "collective", sorted(job->rows, job->row_count)));
    show_fallbacks(page, job, true);
    show_table(page, "Other calls", call_table(job, "call", sorted(job->others, job->other_count)));
    show_table(page, "Timed against stock MPI", job->measured);
    if (job->row_count + job->other_count > 0)
        page_paragraph(page, legend(job));
}
