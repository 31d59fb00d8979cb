/* pgshim ab: alternates stock and shimmed runs of one command, and compares them. */
#include "core/parse.h"
#include "core/site.h"
#include "tools/ab/output.h"
#include "tools/ab/results.h"
#include "tools/ab/series.h"
#include "tools/child.h"
#include "tools/install.h"
#include "tools/settings.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_RUNS = 5 };

#define DEFAULT_RELATIVE_TOLERANCE 1e-6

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

/* NAN unless it is a number from 0 up. `out_rest` is what follows it, trimmed. */
static double number_in(const char *text, const char **out_rest)
{
    char *copy = tools_format("%s", text), *end, *letter = strpbrk(copy, "dD");

    if (letter) /* Fortran's 1d-8 */
        *letter = 'e';
    double value = strtod(copy, &end);

    *out_rest = core_parse_trim(end);
    return end > copy && isfinite(value) && value >= 0 ? value : NAN;
}

/* Without its sign, 0.02 could mean 2% or a hundredth of that. */
static double percent_flag(const char *flag, const char *text)
{
    const char *rest;
    double value = number_in(text, &rest);

    if (!(value >= 0.001 && value <= 100) || (strcmp(rest, "%") != 0 && (*rest || value < 1)))
        tools_die("%s %s is not valid; it takes a percentage such as 2%% or 0.5%%", flag, text);
    return value / 100;
}

static double tolerance_flag(const char *flag, const char *text, bool takes_percent)
{
    const char *rest;
    double value = number_in(text, &rest);

    if (isnan(value) || (*rest && (!takes_percent || strcmp(rest, "%") != 0)))
        tools_die("%s %s is not valid; it takes a number such as 1e-8", flag, text);
    return *rest ? value / 100 : value;
}

static double time_flag(const char *flag, const char *text)
{
    double seconds;

    if (!core_parse_seconds(text, &seconds))
        tools_die("%s %s is not valid; it takes a time such as 90, 45m, 1h30m or 1:30:00", flag,
                  text);
    return seconds;
}

static void pattern_flag(regex_t *pattern, const char *text)
{
    int status = regcomp(pattern, text, REG_EXTENDED | REG_NOSUB);
    char cause[200];

    if (status == 0)
        return;
    regerror(status, pattern, cause, sizeof cause);
    tools_die("--ignore %s is not a valid regular expression: %s", text, cause);
}

static void add_output(struct ab_flags *flags, const char *file)
{
    for (size_t i = 0; i < flags->output_count; i++)
        if (file && flags->outputs[i] ? !strcmp(file, flags->outputs[i])
                                      : file == flags->outputs[i])
            return;
    flags->outputs[flags->output_count++] = file;
}

/* False if the flag is about something else. */
static bool read_diff_flag(struct ab_flags *flags, int flag, regex_t *patterns)
{
    struct diff_tolerance *tolerance = &flags->rules.tolerance;

    switch (flag) {
    case 'D':
    case 'F':
        add_output(flags, flag == 'F' ? optarg : NULL);
        break;
    case 'R':
        tolerance->relative = tolerance_flag("--rtol", optarg, true);
        tolerance->spares_whole = false;
        break;
    case 'A':
        tolerance->absolute = tolerance_flag("--atol", optarg, false);
        break;
    case 'I':
        pattern_flag(&patterns[flags->rules.ignored_count++], optarg);
        break;
    default:
        return false;
    }
    return true;
}

static void read_flag(struct ab_flags *flags, int flag, int argc, char **argv)
{
    switch (flag) {
    case 'n':
        flags->runs = tools_int_flag("--runs", optarg, 1, AB_MAX_RUNS);
        break;
    case 'w':
        flags->warm_ups = tools_int_flag("--warmup", optarg, 0, AB_MAX_RUNS);
        break;
    case 'm':
        flags->matters = percent_flag("--matters", optarg);
        break;
    case 'P':
        flags->precision = percent_flag("--precision", optarg);
        break;
    case 'B':
        if ((flags->budget_s = time_flag("--budget", optarg)) == 0)
            tools_die("--budget %s leaves no time to run", optarg);
        break;
    case 'r':
        flags->resume = optarg;
        break;
    case 'i':
        flags->input = optarg;
        break;
    case 'p':
        flags->prepare = optarg;
        break;
    case 'c':
        flags->check = optarg;
        break;
    case 't':
        flags->timeout_s = time_flag("--timeout", optarg);
        break;
    case 'd':
        flags->keep_in = optarg;
        break;
    case 'b':
        flags->is_bare = true;
        break;
    default:
        flags->targets.paths[flag] = target_flag(argc, argv);
    }
}

static struct ab_flags read_flags(int argc, char **argv)
{
    static const struct option options[] = {
        {"runs", required_argument, NULL, 'n'},     {"warmup", required_argument, NULL, 'w'},
        {"matters", required_argument, NULL, 'm'},  {"precision", required_argument, NULL, 'P'},
        {"budget", required_argument, NULL, 'B'},   {"resume", required_argument, NULL, 'r'},
        {"diff", no_argument, NULL, 'D'},           {"diff-file", required_argument, NULL, 'F'},
        {"rtol", required_argument, NULL, 'R'},     {"atol", required_argument, NULL, 'A'},
        {"ignore", required_argument, NULL, 'I'},   {"stdin", required_argument, NULL, 'i'},
        {"prepare", required_argument, NULL, 'p'},  {"check", required_argument, NULL, 'c'},
        {"timeout", required_argument, NULL, 't'},  {"dir", required_argument, NULL, 'd'},
        {"bare", no_argument, NULL, 'b'},           {"json", optional_argument, NULL, PAGE_JSON},
        {"csv", optional_argument, NULL, PAGE_CSV}, {"html", optional_argument, NULL, PAGE_HTML},
        {"help", no_argument, NULL, 'h'},           {0}};
    regex_t *patterns = tools_alloc((size_t)argc, sizeof *patterns);
    struct ab_flags flags = {
        .warm_ups = 1,
        .matters = COMPARE_MATTERS,
        .outputs = tools_alloc((size_t)argc, sizeof *flags.outputs),
        .rules = {{.relative = DEFAULT_RELATIVE_TOLERANCE, .spares_whole = true}, patterns}};

    for (int flag, at; (flag = tools_next_flag(&tools_ab, argc, argv, "+n:h", options)) != -1;) {
        if (!read_diff_flag(&flags, flag, patterns)) {
            read_flag(&flags, flag, argc, argv);
            continue;
        }
        for (at = 0; options[at].val != flag;)
            at++;
        flags.rules_text =
            tools_format("%s%s--%s%s%s", flags.rules_text ? flags.rules_text : "",
                         flags.rules_text ? " " : "", options[at].name, optarg ? "=" : "",
                         optarg ? tools_quote((char *[]){optarg, NULL}) : "");
    }
    if (flags.rules_text && flags.output_count == 0)
        add_output(&flags, NULL);
    if (flags.runs == 0 && flags.precision == 0 && flags.budget_s == 0)
        flags.runs = DEFAULT_RUNS;
    flags.command = argv + optind;
    return flags;
}

static void check_before_running(struct ab_flags *flags)
{
    const char *file = flags->input;
    struct stat input;

    if (!flags->command[0])
        tools_die("nothing to run; try `pgshim ab -- mpirun -n 4 ./app`");
    if (!flags->prepare && !tools_find_program(flags->command[0]))
        tools_die("cannot run %s: no such program", flags->command[0]);
    if (file && !flags->prepare && (access(file, R_OK) != 0 || stat(file, &input) != 0))
        tools_die("cannot read %s: %m", file);
    if (file && stat(file, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISDIR(input.st_mode)))
        tools_die("--stdin needs a file that every run can read anew, and %s is none", file);
    if (flags->keep_in && mkdir(flags->keep_in, 0777) != 0 && errno != EEXIST)
        tools_die("cannot make the directory %s: %m", flags->keep_in);
    tools_require(core_settings_load());
    core_site_overrule();
    tools_preload_with_shim();
    /* What can still fail is the route table. A run may find one where we do not, and else says so.
     */
    tools_settings_load();
    page_targets_settle(&flags->targets);
}

/* Saves first, so that a kill at any point loses no finding. */
static void settle(const struct ab_flags *flags, struct ab_history *history, struct ab_store *store,
                   struct ab_batch *batch)
{
    ab_output_compare(flags, history, batch);
    ab_output_lead(flags, history);
    ab_store_save(store, flags, history);
    if (!batch->is_kept)
        tools_scratch_remove(batch->directory);
}

static int run(int argc, char **argv)
{
    struct ab_flags flags = read_flags(argc, argv);

    check_before_running(&flags);
    struct ab_history history = ab_history_new(&flags);
    struct ab_store store = ab_store_open(&flags, &history);

    if (history.killed.directory)
        settle(&flags, &history, &store, &history.killed);
    if (ab_output_is_due(&flags, &history))
        history.progress.least_pairs =
            flags.warm_ups < DIFF_SURE_RUNS ? DIFF_SURE_RUNS - flags.warm_ups : 1;
    /* Not under /tmp: rank 0, which writes the report, may be on another host. */
    history.now.directory = tools_scratch_make(
        tools_format("%s/" AB_DIRECTORY_PREFIX "XXXXXX", flags.keep_in ? flags.keep_in : "."));
    ab_output_lead(&flags, &history);
    ab_series_run(&flags, &history, &store);
    settle(&flags, &history, &store, &history.now);
    ab_results_show(&flags, &history);
    bool has_failed = history.progress.failures > 0 || ab_output_differs(&history) ||
                      ab_history_lacked_time(&history);

    ab_history_free(&history);
    if (tools_child_interruption())
        return 128 + tools_child_interruption();
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct tools_command tools_ab = {
    .name = "ab",
    .summary = "is it faster? compare runs with stock MPI and with pgshim",
    .help =
        "usage: pgshim ab [FLAG...] -- LAUNCHER [ARGUMENT...]\n"
        "Alternates stock and shimmed runs. Compares their wall time and their time in each\n"
        "collective: faster, slower, no difference that matters, or how many more runs would "
        "tell.\n\n"
        "  -n, --runs N       runs of each side (default: 5, or as the next two flags need)\n"
        "      --precision X% run until the change in wall time is known to +/- X%\n"
        "      --budget TIME  run until TIME is spent, such as 1h30m, 55:00 or 1-12:00:00\n"
        "      --resume FILE  add to the runs in FILE, if it is there; save each run in it\n"
        "      --matters X%   the smallest difference that matters (default: 5%)\n"
        "      --warmup N     first runs, which are not counted (default: 1)\n\n"
        "      --diff         compare the two sides' output; a difference is a failure,\n"
        "                     and a mismatch that may be chance is shown as doubtful\n"
        "      --diff-file FILE  compare a file that each run writes; may be repeated\n"
        "      --rtol X       numbers may differ by this fraction (default: 1e-6, but whole\n"
        "                     numbers not at all)\n"
        "      --atol X       and by this much more (default: 0)\n"
        "      --ignore REGEX leave out the lines that match; may be repeated\n\n"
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
        "  pgshim ab --diff --html=ab.html -- mpirun -n 4 ./app\n"
        "  pgshim ab --precision 1% --budget 55m --resume ab.json -- srun ./app\n",
    .run = run,
};
