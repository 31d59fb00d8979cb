#include "shim/report/folder.h"

#include "core/clock.h"
#include "core/program.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

enum { PART_BYTES = 48 };

/* So that it is no path, no hidden file and no flag, and needs no quotes. */
static void print_part(FILE *out, const char *text)
{
    for (size_t i = 0; i < PART_BYTES && text[i]; i++)
        fputc(strchr(i ? ALPHANUMERIC ".-" : ALPHANUMERIC, text[i]) ? text[i] : '_', out);
    fputc('-', out);
}

void shim_folder_print_name(FILE *out, const char *job)
{
    char day[32], host[HOST_NAME_MAX + 1] = "";
    struct timespec now;
    struct tm parts;

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(day, sizeof day, "%F", gmtime_r(&now.tv_sec, &parts));
    gethostname(host, sizeof host - 1);
    fprintf(out, "%u/%s/", geteuid(), day);
    print_part(out, core_program_name());
    print_part(out, job);
    print_part(out, host);
    /* Containers may share a host's name and their process ids, but hardly the nanosecond too. */
    fprintf(out, "%d-%016" PRIx64 ".json", getpid(),
            core_mix(core_clock_ns(), (uint64_t)now.tv_nsec));
}

/* Anyone may have put a link there. */
static bool make_one(const char *path)
{
    bool is_new = mkdir(path, 0755) == 0;

    if (!is_new && errno != EEXIST)
        return false;

    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat about;
    if (fd < 0)
        return false;
    if (is_new && fstat(fd, &about) == 0 && (about.st_mode & 0755) != 0755)
        fchmod(fd, (about.st_mode & ALLPERMS) | 0755);
    close(fd);
    return true;
}

bool shim_folder_make(const char *path)
{
    char day[PATH_MAX], user[PATH_MAX];

    snprintf(day, sizeof day, "%.*s", (int)(strrchr(path, '/') - path), path);
    snprintf(user, sizeof user, "%.*s", (int)(strrchr(day, '/') - day), day);
    return make_one(user) && make_one(day);
}
