/* The report as a table, for people. */
#include "shim/report/print.h"

#include "core/clock.h"
#include "core/format.h"
#include "core/program.h"
#include "group/findings.h"

#include <inttypes.h>
#include <math.h>

#define TITLES "%-25s %-14s %12s %16s %12s %12s %12s %12s  %-8s  %s\n"

static void print_label(FILE *out, const struct shim_report *report)
{
    fprintf(out, "pgshim " PACKAGE_VERSION " report: %s, %s%s%s, %d rank%s", core_program_name(),
            shim_date_of(report->date).text, *report->job ? ", job " : "", report->job,
            report->ranks, report->ranks == 1 ? "" : "s");
    if (report->host_names)
        fprintf(out, " on %s", report->host_names->text);
    if (report->hosts > 1)
        fprintf(out, " and %d more", report->hosts - 1);
    fprintf(out, ", %" PRIu64 ".%03" PRIu64 " s\n", report->wall_ns / CORE_NS_PER_S,
            report->wall_ns % CORE_NS_PER_S / 1000000);
}

static double mean_s(const struct shim_report *report, uint64_t ns)
{
    return (double)ns / CORE_NS_PER_S / (report->counts_one_rank ? 1 : report->ranks);
}

static void print_conclusion(FILE *out, const struct shim_report *report)
{
    const struct shim_figure *collectives = &report->totals[SHIM_KIND_COLLECTIVE];
    double open_s[CORE_REASON_COUNT] = {0};
    struct core_outlook outlook = {
        .wall_s = (double)report->wall_ns / CORE_NS_PER_S,
        .mpi_s = report->times_all ? mean_s(report, report->totals[SHIM_KIND_ALL].time_ns) : NAN,
        .collective_s = mean_s(report, collectives->time_ns),
        .late_s = report->knows_lateness ? mean_s(report, collectives->late_ns) : NAN,
        .wait_s = mean_s(report, report->totals[SHIM_KIND_WAIT].time_ns),
        .is_untuned = report->is_untuned,
        .ranks = report->ranks,
        .late_rank_count = report->late_rank_count};

    for (size_t i = 0; i < report->late_rank_count; i++) {
        const struct shim_late_rank *late = &report->late_ranks[i];

        outlook.late_ranks[i] = (struct core_late_rank){
            late->rank, report->hosts > 1 ? late->host : NULL, mean_s(report, late->caused_ns)};
    }
    for (const struct shim_figure *row = report->rows; row < report->rows + report->row_count;
         row++) {
        struct shim_line line = shim_figure_line(row);
        double moving_s = mean_s(report, row->time_ns - row->late_ns);

        if (line.kind == SHIM_KIND_COLLECTIVE && !core_route_is_stock(line.route))
            outlook.served_s += mean_s(report, row->time_ns);
        if (line.kind == SHIM_KIND_POINT_TO_POINT && line.has_sizes)
            core_outlook_add_messages(&outlook,
                                      (double)core_size_class_end(row->row % CORE_SIZE_CLASSES),
                                      (double)row->calls, mean_s(report, row->time_ns));
        if (core_reasons[line.route.reason].has_remedy) {
            outlook.open_s += moving_s;
            open_s[line.route.reason] += moving_s;
        }
    }
    core_outlook_print(out, &outlook, '\n');
    for (size_t i = 0; i < CORE_REASON_COUNT; i++)
        if (open_s[i] >= CORE_NOTICEABLE_SHARE * outlook.wall_s)
            fprintf(out, "For the calls marked \"%s\": %s.\n", core_reasons[i].text,
                    core_reasons[i].advice);
}

static void print_figure(FILE *out, const char *name, const char *way,
                         const struct shim_figure *figure)
{
    fprintf(out,
            "%-25s %-14s %12" PRIu64 " %16" PRIu64 " %12" PRIu64 " %12" PRIu64 " %12" PRIu64
            " %12" PRIu64,
            name, way, figure->calls, figure->bytes, figure->time_ns / 1000, figure->late_ns / 1000,
            figure->least_ns / 1000, figure->most_ns / 1000);
}

static void print_row(FILE *out, const struct shim_figure *row)
{
    struct shim_line line = shim_figure_line(row);
    int size_class = row->row % CORE_SIZE_CLASSES;
    struct core_size_text end = core_size_text(core_size_class_end(size_class));
    const char *size = size_class == CORE_SIZE_CLASSES - 1 ? "any" : end.text;

    print_figure(out, line.name, line.engine ? line.engine : shim_kind_names[line.kind], row);
    if (core_route_is_stock(line.route))
        fprintf(out, "  %-8s  %s", size, core_reasons[line.route.reason].text);
    else if (line.has_sizes)
        fprintf(out, "  %s", size);
    fputc('\n', out);
}

void shim_report_print_table(FILE *out, const struct shim_report *report)
{
    size_t count;
    const struct group_finding *findings = group_findings(&count);

    print_label(out, report);
    if (report->unserved)
        fprintf(out, "Every call went to stock MPI: %s.\n", report->unserved);
    if (report->wall_ns == 0)
        return;
    print_conclusion(out, report);
    fprintf(out, "\nSummed over ranks, but for the least and the most that one rank took:\n" TITLES,
            "call", "engine or kind", "calls", "bytes", "time (us)", "late (us)", "least (us)",
            "most (us)", "up to", "reason");
    for (size_t i = 0; i < report->row_count; i++)
        print_row(out, &report->rows[i]);
    for (int i = 1; i <= SHIM_KIND_COUNT; i++) {
        int kind = i % SHIM_KIND_COUNT;

        if (report->totals[kind].calls == 0)
            continue;
        print_figure(out, "total", shim_kind_names[kind], &report->totals[kind]);
        fputc('\n', out);
    }
    if (report->transport && *report->transport)
        fprintf(out, "The MPI's transport was tuned: %s.\n", report->transport);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "Measured %s.\n", group_finding_text(&findings[i]).text);
}
