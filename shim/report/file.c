/* Numbers are printed as integers: the program may have chosen a locale with a decimal comma. */
#include "shim/report/file.h"

#include "core/clock.h"
#include "group/findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SECONDS "%" PRIu64 ".%09" PRIu64
#define SECONDS_OF(ns) (ns) / CORE_NS_PER_S, (ns) % CORE_NS_PER_S

static void print_json_rows(FILE *out, const char *name, struct core_route route,
                            const struct core_counter *rows, const char **separator)
{
    for (int size_class = 0; size_class < CORE_SIZE_CLASSES; size_class++) {
        const struct core_counter *row = &rows[size_class];

        if (row->calls == 0)
            continue;
        fprintf(out,
                "%s\n  {\"collective\": \"%s\", \"engine\": \"%s\", \"calls\": %" PRIu64
                ", \"bytes\": %" PRIu64,
                *separator, name, core_engine_names[route.engine], (uint64_t)row->calls,
                (uint64_t)row->bytes);
        if (core_route_is_stock(route))
            fprintf(out, ", \"reason\": \"%s\"", core_reasons[route.reason].text);
        fprintf(out, ", \"min_bytes\": %" PRIu64,
                size_class == 0 ? 0 : core_size_class_end(size_class - 1) + 1);
        if (size_class < CORE_SIZE_CLASSES - 1)
            fprintf(out, ", \"max_bytes\": %" PRIu64, core_size_class_end(size_class));
        fprintf(out, ", \"seconds\": " SECONDS, SECONDS_OF(row->time_ns));
        if (!core_route_is_stock(route))
            fprintf(out, ", \"wait_seconds\": " SECONDS, SECONDS_OF(row->wait_ns));
        fputc('}', out);
        *separator = ",";
    }
}

static void print_json_findings(FILE *out)
{
    size_t count;
    const struct group_finding *findings = group_findings(&count);

    for (const struct group_finding *each = findings; each < findings + count; each++) {
        fprintf(out, "%s\n  {\"subject\": \"%s\", \"ranks\": %d, \"min_bytes\": %zu",
                each == findings ? ", \"measured\": [" : ",", each->subject, each->ranks,
                each->min_bytes);
        if (each->max_bytes < SIZE_MAX)
            fprintf(out, ", \"max_bytes\": %zu", each->max_bytes);
        fprintf(out,
                ", \"pgshim_seconds\": " SECONDS ", \"stock_seconds\": " SECONDS
                ", \"takes\": \"%s\"}",
                SECONDS_OF(each->our_ns), SECONDS_OF(each->stock_ns),
                each->takes_stock ? "stock" : "pgshim");
    }
    if (count > 0)
        fputc(']', out);
}

static void print_json(FILE *out, const struct shim_report *report)
{
    const char *separator = "";

    fprintf(out, "{\"format\": 1, \"ranks\": %d, \"hosts\": %d, \"mpi\": \"", report->ranks,
            report->hosts);
    for (const char *at = report->mpi; *at; at++)
        fputc(*at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? ' ' : *at, out);
    if (report->unserved)
        fprintf(out, "\", \"unserved\": \"%s", report->unserved);
    fprintf(out, "\", \"wall_seconds\": " SECONDS ", \"calls\": [", SECONDS_OF(report->wall_ns));
    for (enum core_form form = 0; form < CORE_FORM_COUNT; form++)
        for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
            for (int index = 0; index < CORE_COUNTED_ROUTES; index++)
                print_json_rows(out, core_form_name(form, coll), core_counted_route(index),
                                report->counters->rows[form][coll][index], &separator);
    fputc(']', out);
    print_json_findings(out);
    fputs("}\n", out);
}

static void print_table_row(FILE *out, const char *name, struct core_route route,
                            const struct core_counter *rows)
{
    const char *reason = core_reasons[route.reason].text;
    uint64_t calls = 0, bytes = 0, time_ns = 0;

    for (int size_class = 0; size_class < CORE_SIZE_CLASSES; size_class++) {
        calls += rows[size_class].calls;
        bytes += rows[size_class].bytes;
        time_ns += rows[size_class].time_ns;
    }
    if (calls > 0)
        fprintf(out, "%-25s %-12s %12" PRIu64 " %16" PRIu64 " %12" PRIu64 "%s%s\n", name,
                core_engine_names[route.engine], calls, bytes, time_ns / 1000, reason ? "  " : "",
                reason ? reason : "");
}

static void print_table(FILE *out, const struct shim_report *report)
{
    fprintf(out, "pgshim report, summed over %d rank%s\n%-25s %-12s %12s %16s %12s  %s\n",
            report->ranks, report->ranks == 1 ? "" : "s", "collective", "engine", "calls", "bytes",
            "time (us)", "reason");
    if (report->unserved)
        fprintf(out, "Every call went to stock MPI: %s.\n", report->unserved);
    for (enum core_form form = 0; form < CORE_FORM_COUNT; form++)
        for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
            for (int index = 0; index < CORE_COUNTED_ROUTES; index++)
                print_table_row(out, core_form_name(form, coll), core_counted_route(index),
                                report->counters->rows[form][coll][index]);

    size_t count;
    const struct group_finding *findings = group_findings(&count);

    for (size_t i = 0; i < count; i++)
        fprintf(out, "Measured %s.\n", group_finding_text(&findings[i]).text);
}

int shim_report_write(const struct shim_report *report)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);

    if (out)
        (shim_report_kind() == SHIM_REPORT_TABLE ? print_table : print_json)(out, report);

    int status = out && fclose(out) == 0 ? shim_report_store(text, bytes)
                                         : core_fail(CORE_ERR_MEMORY, "no memory for the report");
    free(text);
    return status;
}
