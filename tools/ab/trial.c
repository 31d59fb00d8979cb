#include "tools/ab/trial.h"

#include "tools/child.h"
#include "tools/install.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path_in(const struct ab_trial *trial, const char *name)
{
    return tools_format("%s/%s", trial->directory, name);
}

static const char *run_child(const struct ab_flags *flags, struct ab_trial *trial,
                             struct tools_child *child, double *out_seconds)
{
    double left_s = fmax(trial->deadline_s - tools_child_now_s(), 1e-3);
    bool is_by_budget =
        trial->deadline_s > 0 && (flags->timeout_s == 0 || left_s < flags->timeout_s);

    child->timeout_s = is_by_budget ? left_s : flags->timeout_s;
    trial->clue = child->errors ? child->errors : child->output;
    const char *failure = tools_child_run(child, out_seconds);

    trial->is_cut_short = failure && is_by_budget && tools_child_now_s() >= trial->deadline_s;
    return trial->is_cut_short ? "was ended when the budget was spent" : failure;
}

static const char *shell(const struct ab_flags *flags, struct ab_trial *trial, bool is_check)
{
    const char *environment[] = {"AB_SIDE", trial->side == AB_STOCK ? "stock" : "pgshim", NULL};
    char *argv[] = {"/bin/sh", "-c", is_check ? flags->check : flags->prepare, NULL};

    return run_child(flags, trial,
                     &(struct tools_child){.argv = argv,
                                           .environment = environment,
                                           .input = is_check ? path_in(trial, "stdout") : NULL,
                                           .output = path_in(trial, is_check ? "check" : "prepare"),
                                           .progress = is_check ? "checking" : "preparing"},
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
    if (job->is_partial)
        return "never reached MPI_Finalize, so its report covers only a part of the run (--bare "
               "needs none)";
    return status == CORE_OK ? NULL : tools_format("left a bad report: %s", core_error_text());
}

static const char *launch(const struct ab_flags *flags, struct ab_trial *trial)
{
    bool is_stock = trial->side == AB_STOCK;
    const char *preload =
        flags->is_bare && is_stock ? tools_preload_without_shim() : tools_preload_with_shim();
    // clang-format off
    const char *environment[] = {
        "LD_PRELOAD", preload,
        "PGSHIM_REPORT", flags->is_bare ? "off" : report_pattern(trial->directory),
        /* For the shimmed side the list ends here. */
        is_stock ? "PGSHIM_ENGINE" : NULL, "mpi",
        TOOLS_CHILD_NO_GUARDS,
        NULL};
    // clang-format on

    return run_child(flags, trial,
                     &(struct tools_child){.argv = flags->command,
                                           .environment = environment,
                                           .input = flags->input,
                                           .output = path_in(trial, "stdout"),
                                           .errors = path_in(trial, "stderr"),
                                           .progress = trial->label},
                     &trial->wall_seconds);
}

const char *ab_trial_output(const struct ab_flags *flags, const char *directory, size_t index)
{
    const char *file = flags->outputs[index];

    return file ? tools_format("%s/file-%zu-%s", directory, index + 1, basename(file))
                : tools_format("%s/stdout", directory);
}

/* A file that the last run left must not pass for this run's. Clocks of file systems are coarse, so
 * its date is set back a little, to one that no write can give it. Returns that date. */
static struct timespec backdate(const char *path)
{
    struct stat about;

    if (stat(path, &about) != 0)
        return (struct timespec){0};
    about.st_mtim.tv_sec -= 2;
    utimensat(AT_FDCWD, path, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, about.st_mtim}, 0);
    return stat(path, &about) == 0 ? about.st_mtim : (struct timespec){0};
}

static const char *keep_copy(const char *path, struct timespec old_date, const char *copy)
{
    struct stat about;

    if (stat(path, &about) != 0 ||
        (about.st_mtim.tv_sec == old_date.tv_sec && about.st_mtim.tv_nsec == old_date.tv_nsec))
        return tools_format("did not write %s", path);
    if (!S_ISREG(about.st_mode))
        return tools_format("left no plain file in %s", path);
    int from = open(path, O_RDONLY | O_CLOEXEC);
    FILE *to = tools_create(copy);
    ssize_t sent = from < 0 ? -1 : 1;

    while (sent > 0)
        sent = sendfile(fileno(to), from, NULL, CORE_GIB);
    if (sent < 0)
        tools_die("cannot copy %s to %s: %m", path, copy);
    close(from);
    tools_close(to, copy);
    return NULL;
}

static const char *attempt(const struct ab_flags *flags, struct ab_trial *trial)
{
    struct timespec *dates = tools_alloc(flags->output_count, sizeof *dates);
    const char *failure;

    if (flags->prepare && (failure = shell(flags, trial, false)))
        return tools_format("did not start: --prepare %s", failure);
    for (size_t i = 0; i < flags->output_count; i++)
        if (flags->outputs[i])
            dates[i] = backdate(flags->outputs[i]);
    if ((failure = launch(flags, trial)))
        return failure;
    if (!flags->is_bare && (failure = read_reports(&trial->job, trial->directory)))
        return failure;
    for (size_t i = 0; i < flags->output_count; i++)
        if (flags->outputs[i] && (failure = keep_copy(flags->outputs[i], dates[i],
                                                      ab_trial_output(flags, trial->directory, i))))
            return failure;
    if (flags->check && (failure = shell(flags, trial, true)))
        return tools_format("failed its check: --check %s", failure);
    return NULL;
}

void ab_trial_run(const struct ab_flags *flags, struct ab_trial *trial)
{
    if (mkdir(trial->directory, 0777) != 0)
        tools_die("cannot make the directory %s: %m", trial->directory);
    trial->failure = attempt(flags, trial);
}
