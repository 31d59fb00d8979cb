#include "shim/report/destination.h"

#include "core/clock.h"
#include "core/parse.h"
#include "core/program.h"
#include "core/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[PATH_MAX], draft[PATH_MAX + 32];

enum shim_report_kind shim_report_kind(void)
{
    bool on = *core_settings.report;

    if (on && !core_parse_bool(core_settings.report, &on))
        return SHIM_REPORT_JSON;
    return on ? SHIM_REPORT_TABLE : SHIM_REPORT_OFF;
}

/* The scheduler's job and step. The launcher's process id stands in for what is missing. */
static void print_job(FILE *out)
{
    const char *job = core_program_job(), *step = getenv("SLURM_STEP_ID");

    if (job)
        fprintf(out, "%s.", job);
    if (job && step)
        fputs(step, out);
    else
        fprintf(out, "%d", getppid());
}

static int expand_path(void)
{
    const char *pattern = core_settings.report;
    char directory[PATH_MAX];
    FILE *out = fmemopen(path, sizeof path, "w");
    int status = CORE_OK;

    if (!out)
        return core_fail(CORE_ERR_MEMORY, "out of memory");
    if (*pattern != '/' && getcwd(directory, sizeof directory))
        fprintf(out, "%s/", directory);
    for (const char *at = pattern; *at; at++) {
        if (at[0] != '%' || !at[1] || !strchr("jp%", at[1]))
            fputc(*at, out);
        else if (*++at == 'j')
            print_job(out);
        else if (*at == 'p')
            fprintf(out, "%d", getpid());
        else
            fputc('%', out);
    }
    if (fflush(out) != 0 || ftell(out) >= (long)sizeof path - 1)
        status = core_fail(CORE_ERR_SETTING, "PGSHIM_REPORT makes too long a file name");
    fclose(out);
    return status;
}

static int cannot_write(void)
{
    return core_fail(CORE_ERR_SYSTEM,
                     "cannot write the report %s: %s; set PGSHIM_REPORT to 1, or to a file in a "
                     "writable folder",
                     path, strerror(errno));
}

/* /dev/stdout, a pipe and a link are written through; renaming would replace them. */
static bool is_written_in_place(void)
{
    struct stat file;

    return lstat(path, &file) == 0 && !S_ISREG(file.st_mode);
}

static FILE *open_draft(void)
{
    snprintf(draft, sizeof draft, "%s.%" PRIx64 ".tmp", path, core_clock_ns());
    return fopen(draft, "wxe");
}

int shim_report_prepare(void)
{
    struct stat file;

    if (shim_report_kind() != SHIM_REPORT_JSON)
        return CORE_OK;

    int status = expand_path();
    if (status != CORE_OK)
        return status;
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        return cannot_write();
    }
    if (is_written_in_place())
        return CORE_OK;

    FILE *out = open_draft();
    if (!out)
        return cannot_write();
    fclose(out);
    unlink(draft);
    return CORE_OK;
}

bool shim_report_can_be_replaced(void)
{
    return shim_report_kind() == SHIM_REPORT_JSON && !is_written_in_place();
}

int shim_report_store(const char *text, size_t bytes)
{
    if (shim_report_kind() == SHIM_REPORT_TABLE) {
        fwrite(text, 1, bytes, stderr);
        return CORE_OK;
    }

    bool in_place = is_written_in_place();
    FILE *out = in_place ? fopen(path, "we") : open_draft();
    if (!out)
        return cannot_write();

    bool failed = fwrite(text, 1, bytes, out) < bytes;
    if (fclose(out) == 0 && !failed && (in_place || rename(draft, path) == 0))
        return CORE_OK;

    int status = cannot_write();
    if (!in_place)
        unlink(draft);
    return status;
}
