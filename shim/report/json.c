/* The report as JSON, with the fields of docs/report.md. */
#include "shim/report/print.h"

#include "core/clock.h"
#include "core/program.h"
#include "group/findings.h"

#include <inttypes.h>

/* Of the valid UTF-8 character that starts there, or else 0. */
static int character_bytes(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int bytes = __builtin_clz(~((uint32_t)*text << 24));
    uint32_t code = *text & 0x7fU >> bytes;

    if (bytes < 2 || bytes > 4)
        return bytes == 0;
    for (int i = 1; i < bytes; i++) {
        if (text[i] >> 6 != 2)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= least[bytes] && code <= 0x10ffff && code >> 11 != 0x1b ? bytes : 0;
}

static void print_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        int bytes = character_bytes((const unsigned char *)text);

        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        if (bytes == 0 || (bytes == 1 && *text < ' '))
            fputc(bytes == 0 ? '?' : ' ', out);
        else
            fwrite(text, 1, (size_t)bytes, out);
        text += bytes ? bytes : 1;
    }
    fputc('"', out);
}

/* These follow an earlier field. */

static void print_text(FILE *out, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    fprintf(out, ", \"%s\": ", key);
    print_string(out, text);
}

static void print_count(FILE *out, const char *key, uint64_t count)
{
    fprintf(out, ", \"%s\": %" PRIu64, key, count);
}

static void print_seconds(FILE *out, const char *key, uint64_t ns)
{
    fprintf(out, ", \"%s\": %" PRIu64 ".%09" PRIu64, key, ns / CORE_NS_PER_S, ns % CORE_NS_PER_S);
}

static void print_row(FILE *out, const struct shim_report *report, const struct shim_figure *row)
{
    struct shim_line line = shim_figure_line(row);
    int size_class = row->row % CORE_SIZE_CLASSES;
    bool is_joint = line.kind == SHIM_KIND_COLLECTIVE;

    fprintf(out, "\n  {\"%s\": \"%s\"", line.engine ? "collective" : "call", line.name);
    print_text(out, line.engine ? "engine" : "kind",
               line.engine ? line.engine : shim_kind_names[line.kind]);
    print_count(out, "calls", row->calls);
    if (line.has_sizes)
        print_count(out, "bytes", row->bytes);
    print_text(out, "reason", core_reasons[line.route.reason].text);
    if (line.has_sizes)
        print_count(out, "min_bytes", size_class ? core_size_class_end(size_class - 1) + 1 : 0);
    if (line.has_sizes && size_class < CORE_SIZE_CLASSES - 1)
        print_count(out, "max_bytes", core_size_class_end(size_class));
    print_seconds(out, "seconds", row->time_ns);
    if (line.engine && !core_route_is_stock(line.route))
        print_seconds(out, "wait_seconds", row->wait_ns);
    if (is_joint && report->knows_lateness)
        print_seconds(out, "late_seconds", row->late_ns);
    print_seconds(out, "least_seconds", row->least_ns);
    print_seconds(out, "most_seconds", row->most_ns);
    fputc('}', out);
}

static void print_rows(FILE *out, const struct shim_report *report, bool of_collectives)
{
    const char *separator = "";

    fprintf(out, ",\n \"%s\": [", of_collectives ? "calls" : "other_calls");
    for (size_t i = 0; i < report->row_count; i++) {
        if ((shim_figure_line(&report->rows[i]).engine != NULL) != of_collectives)
            continue;
        fputs(separator, out);
        print_row(out, report, &report->rows[i]);
        separator = ",";
    }
    fputc(']', out);
}

static void print_totals(FILE *out, const struct shim_report *report)
{
    fputs(",\n \"totals\": [", out);
    for (enum shim_kind kind = 0; kind < SHIM_KIND_COUNT; kind++) {
        const struct shim_figure *total = &report->totals[kind];

        if (total->calls == 0 && kind != SHIM_KIND_ALL)
            continue;
        fprintf(out, "%s\n  {\"kind\": \"%s\"", kind == 0 ? "" : ",", shim_kind_names[kind]);
        print_count(out, "calls", total->calls);
        print_seconds(out, "seconds", total->time_ns);
        print_seconds(out, "least_seconds", total->least_ns);
        print_count(out, "least_rank", (uint64_t)total->least_rank);
        print_seconds(out, "most_seconds", total->most_ns);
        print_count(out, "most_rank", (uint64_t)total->most_rank);
        fputc('}', out);
    }
    fputc(']', out);
}

static void print_lateness(FILE *out, const struct shim_report *report)
{
    print_seconds(out, "late_seconds", report->totals[SHIM_KIND_COLLECTIVE].late_ns);
    fputs(",\n \"late_ranks\": [", out);
    for (size_t i = 0; i < report->late_rank_count; i++) {
        fprintf(out, "%s{\"rank\": %d", i ? ", " : "", report->late_ranks[i].rank);
        print_text(out, "host", report->late_ranks[i].host);
        print_seconds(out, "seconds", report->late_ranks[i].caused_ns);
        fputc('}', out);
    }
    fputc(']', out);
}

static void print_findings(FILE *out)
{
    size_t count;
    const struct group_finding *findings = group_findings(&count);

    for (const struct group_finding *each = findings; each < findings + count; each++) {
        fprintf(out, "%s\n  {\"subject\": \"%s\", \"ranks\": %d",
                each == findings ? ",\n \"measured\": [" : ",", each->subject, each->ranks);
        print_count(out, "min_bytes", each->min_bytes);
        if (each->max_bytes < SIZE_MAX)
            print_count(out, "max_bytes", each->max_bytes);
        print_seconds(out, "pgshim_seconds", each->our_ns);
        print_seconds(out, "stock_seconds", each->stock_ns);
        print_text(out, "takes", each->takes_stock ? "stock" : "pgshim");
        fputc('}', out);
    }
    if (count > 0)
        fputc(']', out);
}

static void print_label(FILE *out, const struct shim_report *report)
{
    print_text(out, "version", PACKAGE_VERSION);
    print_text(out, "program", core_program_name());
    print_text(out, "date", shim_date_of(report->date).text);
    print_text(out, "job", report->job);
    fputs(",\n \"host_names\": [", out);
    for (int i = 0; report->host_names && i < report->hosts && i < SHIM_MOST_HOST_NAMES; i++) {
        fputs(i ? ", " : "", out);
        print_string(out, report->host_names[i].text);
    }
    fputc(']', out);
}

void shim_report_print_json(FILE *out, const struct shim_report *report)
{
    fprintf(out, "{\"format\": 1, \"ranks\": %d, \"hosts\": %d", report->ranks, report->hosts);
    print_text(out, "mpi", report->mpi);
    print_text(out, "unserved", report->unserved);
    print_text(out, "transport", report->transport);
    if (report->is_untuned)
        fputs(", \"untuned\": true", out);
    print_label(out, report);
    print_seconds(out, "wall_seconds", report->wall_ns);
    print_seconds(out, "cpu_seconds", report->cpu_ns);
    if (report->is_partial)
        fputs(", \"partial\": true", out);
    if (report->counts_one_rank)
        print_count(out, "counted_ranks", 1);
    if (report->is_partial && (report->open_line >= 0 || report->is_in_finalize)) {
        fprintf(out, ", \"inside\": {\"call\": \"%s\"",
                report->is_in_finalize ? "finalize" : shim_line_at(report->open_line).name);
        print_seconds(out, "seconds", report->open_ns);
        fputc('}', out);
    }
    if (report->is_verified)
        print_count(out, "verified_calls", shim_figures_verified(report));
    if (report->knows_lateness)
        print_lateness(out, report);
    if (report->times_all)
        print_totals(out, report);
    print_rows(out, report, true);
    print_rows(out, report, false);
    if (!report->is_partial)
        print_findings(out);
    fputs("}\n", out);
}
