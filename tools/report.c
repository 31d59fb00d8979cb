/* pgshim report: shows a saved report or benchmark, compares two reports, or surveys many. */
#include "core/parse.h"
#include "tools/compare.h"
#include "tools/survey/survey.h"
#include "tools/sweep.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* What a file turned out to hold. */
struct source {
    const char *path;
    struct job job;
    struct sweep sweep; /* has no points if it is a job */
};

static void load(struct source *source, const char *path)
{
    char *text = tools_read(path), first = text[strspn(text, " \t\r\n")];

    source->path = path;
    if (first == '\0')
        tools_die("%s is empty", path);
    if (first == '{')
        tools_require(job_add_report(&source->job, path, text));
    else if (!sweep_parse(&source->sweep, path, text))
        tools_die("%s is neither a report (JSON, from PGSHIM_REPORT=FILE) nor a benchmark's "
                  "results (from pgshim-bench --csv or pg-bench --csv)",
                  path);
}

static void show_one(const struct source *source, enum page_format format, const char *target)
{
    bool is_sweep = source->sweep.count > 0;
    struct page page = page_open(
        format, target, tools_format("%s %s", is_sweep ? "Benchmark" : "Report", source->path));

    if (is_sweep)
        sweep_show(&page, &source->sweep);
    else
        job_show(&page, &source->job);
    page_close(&page);
}

static void show_two(struct source *sources, enum page_format format, const char *target)
{
    struct comparison comparison = {
        .sides = {{"job A", &sources[0].job, 1}, {"job B", &sources[1].job, 1}}};
    struct page page = page_open(format, target, "Two jobs compared");

    for (int side = 0; side < COMPARE_SIDES; side++)
        page_code(&page,
                  tools_format("%s: %s%s; %s", comparison.sides[side].name, sources[side].path,
                               sources[side].job.is_partial ? " (partial)" : "",
                               job_identify(&sources[side].job)));
    compare_show(&page, &comparison);
    page_close(&page);
}

static void show_files(char **paths, int count, struct page_targets *targets)
{
    struct source sources[COMPARE_SIDES] = {0};

    for (int i = 0; i < count; i++) {
        load(&sources[i], paths[i]);
        if (count > 1 && sources[i].sweep.count > 0)
            tools_die("%s holds a benchmark's results; only reports are compared", sources[i].path);
    }
    page_targets_settle(targets);
    for (enum page_format format = 0; format < PAGE_FORMAT_COUNT; format++) {
        if (targets->paths[format] && count == 1)
            show_one(sources, format, targets->paths[format]);
        else if (targets->paths[format])
            show_two(sources, format, targets->paths[format]);
    }
}

static void show_survey(char **paths, enum survey_sum order, struct page_targets *targets)
{
    page_targets_settle(targets);

    struct survey survey = survey_take(paths, order);

    if (survey.count == 0)
        tools_die("found no report to survey%s",
                  survey.files.ignored ? "; in a directory, their names must end in .json" : "");
    for (enum page_format format = 0; format < PAGE_FORMAT_COUNT; format++) {
        if (!targets->paths[format])
            continue;
        struct page page = page_open(format, targets->paths[format], "Survey of jobs");

        survey_show(&page, &survey);
        page_close(&page);
    }
}

static enum survey_sum order_of(const char *text)
{
    static const char *const names[] = {"gain", "core_hours", "collectives", NULL};
    static const enum survey_sum orders[] = {SURVEY_LIKELY_GAIN, SURVEY_CORE_HOURS,
                                             SURVEY_COLLECTIVES};
    int index;

    if (!core_parse_choice(text, names, &index))
        tools_die("--sort %s is not valid; it takes gain, core-hours or collectives", text);
    return orders[index];
}

static bool is_directory(const char *path)
{
    struct stat about;

    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

/* `inputs` ends with NULL. */
static void refuse_shared_files(const struct page_targets *targets, char *const *inputs)
{
    for (int format = 0; format < PAGE_FORMAT_COUNT; format++) {
        const char *ours = tools_identity_of(targets->paths[format]);

        for (int i = format + 1; ours && (i < PAGE_FORMAT_COUNT || inputs[i - PAGE_FORMAT_COUNT]);
             i++) {
            const char *other = tools_identity_of(
                i < PAGE_FORMAT_COUNT ? targets->paths[i] : inputs[i - PAGE_FORMAT_COUNT]);

            if (other && strcmp(ours, other) == 0)
                tools_die("%s is named twice, and would be overwritten; give each output a file of "
                          "its own",
                          targets->paths[format]);
        }
    }
}

static int run(int argc, char **argv)
{
    enum { SURVEY = PAGE_FORMAT_COUNT, SORT };
    static const struct option flags[] = {{"csv", optional_argument, NULL, PAGE_CSV},
                                          {"html", optional_argument, NULL, PAGE_HTML},
                                          {"json", optional_argument, NULL, PAGE_JSON},
                                          {"survey", no_argument, NULL, SURVEY},
                                          {"sort", required_argument, NULL, SORT},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct page_targets targets = {0};
    enum survey_sum order = SURVEY_LIKELY_GAIN;
    bool is_survey = false;

    for (int flag; (flag = tools_next_flag(&tools_report, argc, argv, "h", flags)) != -1;) {
        /* No input is a page, so `--html page.html` is clear; `--csv bench.csv` reads that file. */
        if (!optarg && flag == PAGE_HTML && optind < argc &&
            fnmatch("[!-]*.htm?(l)", argv[optind], FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            optarg = argv[optind++];
        if (flag == SORT)
            order = order_of(optarg);
        else if (flag != SURVEY)
            targets.paths[flag] = optarg ? optarg : "-";
        is_survey |= flag != PAGE_CSV && flag != PAGE_HTML;
    }
    int count = argc - optind;

    if (count < 1)
        tools_die("report takes one file to show, two to compare, or more, or a directory, to "
                  "survey");
    refuse_shared_files(&targets, argv + optind);
    if (is_survey || count > COMPARE_SIDES || is_directory(argv[optind]) ||
        is_directory(argv[argc - 1]))
        show_survey(argv + optind, order, &targets);
    else
        show_files(argv + optind, count, &targets);
    return EXIT_SUCCESS;
}

const struct tools_command tools_report = {
    .name = "report",
    .summary = "show a saved report or benchmark, compare two jobs, or survey many",
    .help =
        "usage: pgshim report [FLAG...] FILE|DIRECTORY...\n"
        "Shows a report from PGSHIM_REPORT=FILE: where the time in MPI went, which ranks were\n"
        "late, and what pgshim could save. Compares two reports. Given more, or a directory, it\n"
        "surveys them: it ranks the programs by likely gain, core-hours or time in collectives.\n"
        "Plots the results of `pgshim-bench --csv` or `pg-bench --csv`. Files may have up to\n"
        "16 MiB and 10000 rows.\n\n"
        "      --csv[=FILE], --html[=FILE]  write that format to FILE, or in place of the table\n"
        "      --survey       survey even one or two files, as do the next two flags\n"
        "      --sort ORDER   gain (the default), core-hours or collectives\n"
        "      --json[=FILE]  write the survey as JSON\n\n"
        "  PGSHIM_ENGINE=mpi PGSHIM_REPORT=stock.json pgshim run -- mpirun -n 4 ./app\n"
        "  PGSHIM_REPORT=pgshim.json pgshim run -- mpirun -n 4 ./app\n"
        "  pgshim report stock.json pgshim.json\n"
        "  pgshim report --html=survey.html reports/\n",
    .run = run,
};
