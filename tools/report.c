/* pgshim report: shows a saved report or benchmark, or compares two reports. */
#include "tools/compare.h"
#include "tools/sweep.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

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
        page_code(&page, tools_format("%s: %s; %s", comparison.sides[side].name, sources[side].path,
                                      job_describe(&sources[side].job)));
    compare_show(&page, &comparison);
    page_close(&page);
}

static int run(int argc, char **argv)
{
    static const struct option flags[] = {{"csv", optional_argument, NULL, PAGE_CSV},
                                          {"html", optional_argument, NULL, PAGE_HTML},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct page_targets targets = {0};
    struct source sources[COMPARE_SIDES] = {0};

    for (int flag; (flag = tools_next_flag(&tools_report, argc, argv, "h", flags)) != -1;) {
        /* No input is a page, so `--html page.html` is clear; `--csv bench.csv` reads that file. */
        if (!optarg && flag == PAGE_HTML && optind < argc &&
            fnmatch("[!-]*.htm?(l)", argv[optind], FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            optarg = argv[optind++];
        targets.paths[flag] = optarg ? optarg : "-";
    }
    int count = argc - optind;

    if (count < 1 || count > COMPARE_SIDES)
        tools_die("report takes one file to show, or two to compare");
    for (int i = 0; i < count; i++) {
        load(&sources[i], argv[optind + i]);
        if (count > 1 && sources[i].sweep.count > 0)
            tools_die("%s holds a benchmark's results; only reports are compared", sources[i].path);
    }
    page_targets_settle(&targets);
    for (enum page_format format = 0; format < PAGE_FORMAT_COUNT; format++) {
        if (targets.paths[format] && count == 1)
            show_one(sources, format, targets.paths[format]);
        else if (targets.paths[format])
            show_two(sources, format, targets.paths[format]);
    }
    return EXIT_SUCCESS;
}

const struct tools_command tools_report = {
    .name = "report",
    .summary = "show a saved report or benchmark, or compare two jobs",
    .help =
        "usage: pgshim report [--csv[=FILE]] [--html[=FILE]] FILE [FILE]\n"
        "Shows a report from PGSHIM_REPORT=FILE: calls, bytes and time by collective, size and\n"
        "engine, and each fallback with what to do about it. Compares two reports. Plots the\n"
        "results of `pgshim-bench --csv` or `pg-bench --csv`. Files may have up to 16 MiB and\n"
        "10000 rows.\n\n"
        "      --csv[=FILE], --html[=FILE]  write that format to FILE, or in place of the table\n\n"
        "  PGSHIM_ENGINE=mpi PGSHIM_REPORT=stock.json pgshim run -- mpirun -n 4 ./app\n"
        "  PGSHIM_REPORT=pgshim.json pgshim run -- mpirun -n 4 ./app\n"
        "  pgshim report stock.json pgshim.json\n",
    .run = run,
};
