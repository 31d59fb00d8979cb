/* pgshim ab: alternates stock and shimmed runs of one command, and compares them. */
#include "core/parse.h"
#include "core/settings.h"
#include "tools/child.h"
#include "tools/compare.h"
#include "tools/install.h"
#include "tools/stats.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STOCK = COMPARE_BEFORE, SHIMMED = COMPARE_AFTER, MAX_RUNS = 1000, AB_FORMAT = 1 };

struct ab {
    char **command;
    int runs, warm_ups;
    double timeout_s;
    char *input, *prepare, *check;
    const char *keep_in; /* --dir */
    struct page_targets targets;

    const char *directory;
    struct comparison comparison;
    struct page_table log; /* a row for each run */
    int failures;
};

static const struct page_column log_columns[] = {{"run", "run", PAGE_WORDS},
                                                 {NULL, "side", PAGE_WORDS},
                                                 {"wall time", "wall_seconds", PAGE_SECONDS},
                                                 {"failure", "failure", PAGE_WORDS}};

static const char *shell(const struct ab *ab, char *script, int side, const char *input,
                         const char *output)
{
    return tools_child_run(
        &(struct tools_child){
            .argv = (char *[]){"/bin/sh", "-c", script, NULL},
            .environment = (const char *[]){"AB_SIDE", ab->comparison.sides[side].name, NULL},
            .input = input,
            .output = output,
            .timeout_s = ab->timeout_s,
            .progress = script == ab->check ? "checking" : "preparing"},
        NULL);
}

/* In PGSHIM_REPORT, a percent sign starts a pattern. */
static const char *report_pattern(const char *directory)
{
    char *pattern = tools_alloc(2 * strlen(directory) + 1, 1), *end = pattern;

    for (const char *c = directory; *c; c++)
        end = stpcpy(end, *c == '%' ? "%%" : (char[]){*c, '\0'});
    return tools_format("%s/report-%%p.json", pattern);
}

static int is_report(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');

    return suffix && strcmp(suffix, ".json") == 0;
}

/* A command may start several jobs; their reports add up. */
static const char *read_reports(struct job *job, const char *directory)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_report, alphasort), status = CORE_OK;

    for (int i = 0; i < count; i++) {
        const char *path = tools_format("%s/%s", directory, entries[i]->d_name);

        if (status == CORE_OK)
            status = job_add_report(job, path, tools_read(path));
        free(entries[i]);
    }
    free(entries);
    if (count <= 0)
        return "wrote no report, so pgshim never took part (try `pgshim info BINARY`), or rank 0 "
               "cannot see the directory (try --dir)";
    if (job->unserved)
        return tools_format("ran on stock MPI alone: %s", job->unserved);
    return status == CORE_OK ? NULL : tools_format("left a bad report: %s", core_error_text());
}

static const char *launch(const struct ab *ab, int side, const char *directory, const char *label,
                          double *out_seconds)
{
    bool is_bare = ab->comparison.wall_only;
    const char *preload =
        is_bare && side == STOCK ? tools_preload_without_shim() : tools_preload_with_shim();
    // clang-format off
    const char *environment[] = {
        "LD_PRELOAD", preload,
        "PGSHIM_REPORT", is_bare ? "" : report_pattern(directory),
        /* For the shimmed side the list ends here. */
        side == STOCK ? "PGSHIM_ENGINE" : NULL, "mpi",
        TOOLS_CHILD_NO_GUARDS,
        NULL};
    // clang-format on

    return tools_child_run(&(struct tools_child){.argv = ab->command,
                                                 .environment = environment,
                                                 .input = ab->input,
                                                 .output = tools_format("%s/stdout", directory),
                                                 .errors = tools_format("%s/stderr", directory),
                                                 .timeout_s = ab->timeout_s,
                                                 .progress = label},
                           out_seconds);
}

/* Returns NULL or the failure, and in `out_file` the file that may explain it. */
static const char *attempt(const struct ab *ab, int side, const char *directory, const char *label,
                           struct job *out_job, const char **out_file)
{
    const char *failure;
    double seconds;

    *out_file = tools_format("%s/prepare", directory);
    if (ab->prepare && (failure = shell(ab, ab->prepare, side, NULL, *out_file)))
        return tools_format("did not start: --prepare %s", failure);
    *out_file = tools_format("%s/stderr", directory);
    if ((failure = launch(ab, side, directory, label, &seconds)))
        return failure;
    if (!ab->comparison.wall_only && (failure = read_reports(out_job, directory)))
        return failure;
    out_job->wall_seconds = seconds;
    *out_file = tools_format("%s/check", directory);
    if (ab->check &&
        (failure = shell(ab, ab->check, side, tools_format("%s/stdout", directory), *out_file)))
        return tools_format("failed its check: --check %s", failure);
    return NULL;
}

/* A run with a negative index warms up. */
static void run_once(struct ab *ab, int side, int index)
{
    struct compare_side *results = &ab->comparison.sides[side];
    const char *name = index < 0 ? tools_format("warm-up-%d", ab->warm_ups + index + 1)
                                 : tools_format("%s-%d", results->name, index + 1);
    const char *label =
        tools_format("run %zu of %d, %s", ab->log.row_count + 1, ab->warm_ups + 2 * ab->runs, name);
    const char *directory = tools_format("%s/%s", ab->directory, name), *file;
    struct job job = {0};

    if (mkdir(directory, 0777) != 0)
        tools_die("cannot make the directory %s: %m", directory);
    const char *failure = attempt(ab, side, directory, label, &job, &file);

    if (tools_child_interruption())
        return;
    page_table_add(&ab->log, (union page_cell[]){{name},
                                                 {results->name},
                                                 {.number = failure ? NAN : job.wall_seconds},
                                                 {failure}});
    if (failure) {
        ab->failures++;
        fprintf(stderr, "pgshim: run %s %s\n", name, failure);
        tools_child_show_tail(file);
    } else if (index >= 0) {
        results->jobs[results->count++] = job;
    }
}

static void run_all(struct ab *ab)
{
    const struct compare_side *sides = ab->comparison.sides;

    for (int index = -ab->warm_ups; index < 0 && !tools_child_interruption(); index++)
        run_once(ab, SHIMMED, index);
    /* Each side goes first in every other pair, so that a drift favours neither. */
    for (int turn = 0; turn < 2 * ab->runs && !tools_child_interruption(); turn++) {
        bool never_works = sides[STOCK].count == 0 || sides[SHIMMED].count == 0;

        if (turn % 2 == 0 && turn > 0 && never_works && ab->failures >= 2)
            break;
        run_once(ab, (turn + 1) / 2 % 2 == 0 ? STOCK : SHIMMED, turn / 2);
    }
}

static const char *failure_note(const struct ab *ab)
{
    return tools_format("%d of %zu runs failed, and %s not in the figures. The output is in %s",
                        ab->failures, ab->log.row_count, ab->failures == 1 ? "is" : "are",
                        ab->directory);
}

static void write_json(const struct ab *ab, FILE *file)
{
    const struct compare_side *shimmed = &ab->comparison.sides[SHIMMED];
    struct page_table measures = compare_table(&ab->comparison);
    struct page_table fallbacks =
        job_fallbacks(&shimmed->jobs[shimmed->count ? shimmed->count - 1 : 0]);
    json_t *root =
        json_pack("{sisssssssisssisosososs}", "format", AB_FORMAT, "command",
                  page_plain(tools_quote(ab->command)), "before", ab->comparison.sides[STOCK].name,
                  "after", shimmed->name, "confidence_percent", STATS_CONFIDENCE_PERCENT, "verdict",
                  compare_verdict(&ab->comparison), "failed_runs", ab->failures, "measures",
                  page_table_json(&measures), "fallbacks", page_table_json(&fallbacks), "runs",
                  page_table_json(&ab->log), "not_counted", compare_not_counted);

    json_dumpf(root, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', file);
    json_decref(root);
}

static void show(const struct ab *ab, enum page_format format)
{
    const struct compare_side *sides = ab->comparison.sides;
    struct page page = page_open(format, ab->targets.paths[format], "Stock MPI against pgshim");
    bool has_job = !ab->comparison.wall_only && sides[SHIMMED].count > 0;

    page_code(&page, tools_quote(ab->command));
    page_code(&page, tools_format("%zu stock and %zu pgshim runs%s%s", sides[STOCK].count,
                                  sides[SHIMMED].count, has_job ? "; " : "",
                                  has_job ? job_describe(sides[SHIMMED].jobs) : ""));
    if (ab->failures > 0)
        page_verdict(&page, failure_note(ab));
    compare_show(&page, &ab->comparison);
    if (ab->failures > 0 || format == PAGE_HTML) {
        page_heading(&page, "Each run");
        page_table_show(&page, &ab->log);
    }
    if (format == PAGE_JSON)
        write_json(ab, page.file);
    page_close(&page);
}

/* --html=FILE, or --html FILE ahead of the "--"; without a file, stdout. */
static const char *target_flag(int argc, char **argv)
{
    if (optarg)
        return optarg;
    if (optind + 1 < argc && argv[optind][0] != '-' && argv[optind + 1][0] == '-')
        for (int i = optind + 1; i < argc; i++)
            if (strcmp(argv[i], "--") == 0)
                return argv[optind++];
    return "-";
}

static void read_flags(struct ab *ab, int argc, char **argv)
{
    static const struct option flags[] = {{"runs", required_argument, NULL, 'n'},
                                          {"warmup", required_argument, NULL, 'w'},
                                          {"stdin", required_argument, NULL, 'i'},
                                          {"prepare", required_argument, NULL, 'p'},
                                          {"check", required_argument, NULL, 'c'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"dir", required_argument, NULL, 'd'},
                                          {"bare", no_argument, NULL, 'b'},
                                          {"json", optional_argument, NULL, PAGE_JSON},
                                          {"csv", optional_argument, NULL, PAGE_CSV},
                                          {"html", optional_argument, NULL, PAGE_HTML},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};

    for (int flag; (flag = tools_next_flag(&tools_ab, argc, argv, "+n:h", flags)) != -1;) {
        switch (flag) {
        case 'n':
            ab->runs = tools_int_flag("--runs", optarg, 1, MAX_RUNS);
            break;
        case 'w':
            ab->warm_ups = tools_int_flag("--warmup", optarg, 0, MAX_RUNS);
            break;
        case 'i':
            ab->input = optarg;
            break;
        case 'p':
            ab->prepare = optarg;
            break;
        case 'c':
            ab->check = optarg;
            break;
        case 't':
            if (!core_parse_seconds(optarg, &ab->timeout_s))
                tools_die("--timeout %s is not valid; it takes a time such as 90 or 2h", optarg);
            break;
        case 'd':
            ab->keep_in = optarg;
            break;
        case 'b':
            ab->comparison.wall_only = true;
            break;
        default:
            ab->targets.paths[flag] = target_flag(argc, argv);
        }
    }
    ab->command = argv + optind;
}

static void check_before_running(struct ab *ab)
{
    struct stat input;

    if (!ab->command[0])
        tools_die("nothing to run; try `pgshim ab -- mpirun -n 4 ./app`");
    if (!ab->prepare && !tools_find_program(ab->command[0]))
        tools_die("cannot run %s: no such program", ab->command[0]);
    if (ab->input && !ab->prepare && (access(ab->input, R_OK) != 0 || stat(ab->input, &input) != 0))
        tools_die("cannot read %s: %m", ab->input);
    if (ab->input && stat(ab->input, &input) == 0 &&
        (S_ISFIFO(input.st_mode) || S_ISDIR(input.st_mode)))
        tools_die("--stdin needs a file that every run can read anew, and %s is none", ab->input);
    if (ab->keep_in && mkdir(ab->keep_in, 0777) != 0 && errno != EEXIST)
        tools_die("cannot make the directory %s: %m", ab->keep_in);
    tools_require(core_settings_load());
    tools_preload_with_shim();
    page_targets_settle(&ab->targets);
}

static int run(int argc, char **argv)
{
    struct ab ab = {.runs = 5,
                    .warm_ups = 1,
                    .comparison.sides = {[STOCK].name = "stock", [SHIMMED].name = "pgshim"}};

    read_flags(&ab, argc, argv);
    check_before_running(&ab);
    /* Not under /tmp: rank 0, which writes the report, may be on another host. */
    ab.directory =
        tools_scratch_make(tools_format("%s/pgshim-ab-XXXXXX", ab.keep_in ? ab.keep_in : "."));
    for (int side = 0; side < COMPARE_SIDES; side++)
        ab.comparison.sides[side].jobs = tools_alloc((size_t)ab.runs, sizeof(struct job));
    ab.log = page_table_new(log_columns, CORE_LENGTH(log_columns), 3 * MAX_RUNS);
    run_all(&ab);
    for (enum page_format format = 0; format < PAGE_FORMAT_COUNT; format++)
        if (ab.targets.paths[format])
            show(&ab, format);
    if (ab.failures == 0 && !ab.keep_in)
        tools_scratch_remove(ab.directory);
    if (tools_child_interruption())
        return 128 + tools_child_interruption();
    return ab.failures > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct tools_command tools_ab = {
    .name = "ab",
    .summary = "is it faster? compare runs with stock MPI and with pgshim",
    .help =
        "usage: pgshim ab [FLAG...] -- LAUNCHER [ARGUMENT...]\n"
        "Alternates stock and shimmed runs. Compares their wall time and their time in each\n"
        "collective, and says whether the difference is more than noise.\n\n"
        "  -n, --runs N       runs of each side (default: 5)\n"
        "      --warmup N     runs before those, which are not counted (default: 1)\n"
        "      --stdin FILE   the input of each run (default: none)\n"
        "      --prepare CMD  a shell command to run before each run\n"
        "      --check CMD    one to run after it, with the run's output as its input; if it\n"
        "                     fails, so does the run. Both get AB_SIDE=stock or AB_SIDE=pgshim\n"
        "      --timeout TIME end a run that takes longer, as a failure\n"
        "      --dir DIR      keep each run's output and report under DIR, which rank 0 must see\n"
        "      --bare         compare wall time only: no preload for stock, no counting for "
        "pgshim\n"
        "      --json[=FILE], --csv[=FILE], --html[=FILE]\n"
        "                     write that format to FILE, or in place of the table\n\n"
        "  pgshim ab --check 'grep -q converged' --html=ab.html -- mpirun -n 4 ./app\n",
    .run = run,
};
