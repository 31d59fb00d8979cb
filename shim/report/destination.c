#include "shim/report/destination.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/parse.h"
#include "core/program.h"
#include "core/site.h"
#include "shim/report/errand.h"
#include "shim/report/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[PATH_MAX], draft[PATH_MAX + 32];
static bool is_given_up; /* on the site's path */

/* A user's PGSHIM_REPORT wins over the folder, and the site's does if it says off. */
static bool uses_folder(void)
{
    enum core_origin origin = core_setting_origin(CORE_SETTING(report));

    return *core_settings.report_dir &&
           (origin == CORE_FROM_DEFAULT || (origin == CORE_FROM_SITE && *core_settings.report));
}

static const struct core_setting *deciding_setting(void)
{
    return uses_folder() ? CORE_SETTING(report_dir) : CORE_SETTING(report);
}

static bool is_sites(void)
{
    return core_setting_origin(deciding_setting()) == CORE_FROM_SITE;
}

enum shim_report_kind shim_report_kind(void)
{
    bool on = *core_settings.report;

    if (uses_folder() || (on && !core_parse_bool(core_settings.report, &on)))
        return SHIM_REPORT_JSON;
    return on ? SHIM_REPORT_TABLE : SHIM_REPORT_OFF;
}

/* The scheduler's job and step. The launcher's process id stands in for what is missing. */
static void name_job(char *out_name, size_t bytes)
{
    const char *job = core_program_job(), *step = getenv("SLURM_STEP_ID");

    if (job && step)
        snprintf(out_name, bytes, "%s.%s", job, step);
    else
        snprintf(out_name, bytes, "%s%s%d", job ? job : "", job ? "." : "", getppid());
}

static void print_pattern(FILE *out, const char *pattern, const char *job)
{
    for (const char *at = pattern; *at; at++) {
        if (at[0] != '%' || !at[1] || !strchr("jp%", at[1]))
            fputc(*at, out);
        else if (*++at == 'j')
            fputs(job, out);
        else if (*at == 'p')
            fprintf(out, "%d", getpid());
        else
            fputc('%', out);
    }
}

static int expand_path(void)
{
    const char *given = uses_folder() ? core_settings.report_dir : core_settings.report;
    char directory[PATH_MAX], job[NAME_MAX + 1];
    FILE *out = fmemopen(path, sizeof path, "w");
    int status = CORE_OK;

    if (!out)
        return core_fail(CORE_ERR_MEMORY, "out of memory");
    name_job(job, sizeof job);
    if (*given != '/' && getcwd(directory, sizeof directory))
        fprintf(out, "%s/", directory);
    if (uses_folder()) {
        fprintf(out, "%s/", given);
        shim_folder_print_name(out, job);
    } else {
        print_pattern(out, given, job);
    }
    if (fflush(out) != 0 || ftell(out) >= (long)sizeof path - 1)
        status = core_fail(CORE_ERR_SETTING, "%s makes too long a file name",
                           deciding_setting()->variable);
    fclose(out);
    return status;
}

static int cannot_write(void)
{
    if (is_sites())
        return core_fail(CORE_ERR_SYSTEM, "%s%s", strerror(errno),
                         errno == EISDIR ? "; a folder goes in PGSHIM_REPORT_DIR" : "");
    return core_fail(CORE_ERR_SYSTEM, "cannot write the report %s: %s; set %s", path,
                     strerror(errno),
                     uses_folder() ? "PGSHIM_REPORT_DIR to a writable folder"
                                   : "PGSHIM_REPORT to 1, or to a file in a writable folder");
}

/* /dev/stdout, a pipe and a link are written through; renaming would replace them. */
static bool is_written_in_place(void)
{
    struct stat file;

    return !uses_folder() && lstat(path, &file) == 0 && !S_ISREG(file.st_mode);
}

/* Staff may clear old folders away while a job runs, so they are made each time. */
static int open_draft(void)
{
    snprintf(draft, sizeof draft, "%s.%" PRIx64 ".tmp", path, core_clock_ns());
    if (uses_folder() && !shim_folder_make(path))
        return -1;

    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && uses_folder())
        fchmod(fd, 0644);
    return fd;
}

static int try_path(const char *text, size_t bytes)
{
    struct stat file;

    (void)text, (void)bytes;
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        return cannot_write();
    }
    if (is_written_in_place())
        return CORE_OK;

    int fd = open_draft();
    if (fd < 0)
        return cannot_write();
    close(fd);
    unlink(draft);
    return CORE_OK;
}

/* Not through a stream: `exit` would flush that, and wait for a file system that we have left. */
static bool write_and_close(int fd, const char *text, size_t bytes)
{
    while (bytes > 0) {
        ssize_t written = write(fd, text, bytes);

        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            break;
        text += written;
        bytes -= (size_t)written;
    }
    return close(fd) == 0 && bytes == 0;
}

/* Opening /dev/stdout anew would empty the file that it leads to. */
static int open_in_place(void)
{
    struct stat file, stream;

    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &file) == 0 && fstat(fd, &stream) == 0 && S_ISREG(file.st_mode) &&
            file.st_dev == stream.st_dev && file.st_ino == stream.st_ino)
            return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

static int write_path(const char *text, size_t bytes)
{
    bool in_place = is_written_in_place();
    int fd = in_place ? open_in_place() : open_draft();

    if (fd < 0)
        return cannot_write();
    if (write_and_close(fd, text, bytes) && (in_place || rename(draft, path) == 0))
        return CORE_OK;

    int status = cannot_write();
    if (!in_place)
        unlink(draft);
    return status;
}

/* A path of the site's neither stops the job nor holds it up. */
static void warn_once(void)
{
    static bool has_warned;

    if (!has_warned)
        core_log(CORE_LOG_WARN, "%s: line %zu: cannot write the report %s: %s (the job goes on)",
                 core_site.path, core_site.lines[deciding_setting() - core_setting_table], path,
                 core_error_text());
    has_warned = true;
}

/* A spawned job has its parent's settings, and must not replace that one's file. */
static void mark_as_spawned(void)
{
    char *name = strrchr(path, '/'), *dot = strrchr(name ? name : path, '.'), ending[NAME_MAX + 1];
    char *end = dot ? dot : path + strlen(path), host[HOST_NAME_MAX + 1] = "";

    snprintf(ending, sizeof ending, "%s", end);
    gethostname(host, sizeof host - 1);
    snprintf(end, sizeof path - (size_t)(end - path), "-spawned-%s-%d%s", host, getpid(), ending);
}

int shim_report_prepare(bool is_spawned)
{
    if (shim_report_kind() != SHIM_REPORT_JSON)
        return CORE_OK;

    int status = expand_path();
    if (is_spawned && !uses_folder() && !is_written_in_place())
        mark_as_spawned();
    if (!is_sites())
        return status == CORE_OK ? try_path("", 0) : status;
    is_given_up = status != CORE_OK || shim_errand_run(try_path, "", 0) != CORE_OK;
    if (is_given_up)
        warn_once();
    return CORE_OK;
}

bool shim_report_can_be_replaced(void)
{
    return shim_report_kind() == SHIM_REPORT_JSON && !is_given_up && !is_written_in_place();
}

int shim_report_store(const char *text, size_t bytes)
{
    if (shim_report_kind() == SHIM_REPORT_TABLE) {
        fwrite(text, 1, bytes, stderr);
        return CORE_OK;
    }
    if (!is_sites())
        return write_path(text, bytes);
    if (is_given_up)
        return CORE_OK;

    int status = shim_errand_run(write_path, text, bytes);
    if (status != CORE_OK)
        warn_once();
    /* A full disk may have room later. A write that is still under way owns `draft`. */
    is_given_up = status == CORE_ERR_TIMEOUT;
    return CORE_OK;
}
