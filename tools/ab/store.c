#include "tools/ab/store.h"

#include "tools/ab/results.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_in_writable_directory(const char *path)
{
    return access(dirname(tools_format("%s", path)), W_OK) == 0;
}

/* Some parallel file systems have no locks. That must not stop a job. */
static bool is_locked_by_another(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static void take_file(struct ab_store *store, const char *path)
{
    char *real = tools_alloc(PATH_MAX, 1);
    struct stat held, named;

    if (stat(path, &named) == 0 && !S_ISREG(named.st_mode))
        tools_die("--resume needs a plain file, and %s is none", path);
    store->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (store->lock < 0 || !realpath(path, real) || !is_in_writable_directory(real))
        tools_die("cannot write %s: %m", path);
    if (is_locked_by_another(store->lock) || fstat(store->lock, &held) != 0 ||
        stat(real, &named) != 0 || held.st_ino != named.st_ino)
        tools_die("another `pgshim ab` is adding to %s; start this one when it has ended", path);
    store->resume = real;
}

static void load(struct ab_history *history, const char *path)
{
    const char *text = tools_read(path);

    if (text[strspn(text, " \t\r\n")] == '\0')
        return;
    json_t *root = page_parse_json(path, text, 0);

    if (!root)
        tools_die("%s", core_error_text());
    ab_history_load(history, path, root);
    json_decref(root);
}

static void refuse_shared_files(const struct ab_flags *flags)
{
    enum { RESUME, JSON, CSV, HTML, OURS, STDIN = OURS, DIFF_FILE };
    static const char *const names[] = {"--resume", "--json",  "--csv",
                                        "--html",   "--stdin", "--diff-file"};
    const char *const *targets = flags->targets.paths;
    const char *paths[] = {flags->resume, targets[PAGE_JSON], targets[PAGE_CSV], targets[PAGE_HTML],
                           flags->input};

    for (size_t i = 0; i < OURS; i++) {
        const char *ours = tools_identity_of(paths[i]);

        /* The first two write the same. */
        for (size_t j = i == RESUME ? CSV : i + 1; ours && j < DIFF_FILE + flags->output_count;
             j++) {
            const char *other =
                tools_identity_of(j < DIFF_FILE ? paths[j] : flags->outputs[j - DIFF_FILE]);

            if (other && strcmp(ours, other) == 0)
                tools_die("%s and %s both name %s; give each a file of its own", names[i],
                          names[core_min(j, DIFF_FILE)], paths[i]);
        }
    }
}

struct ab_store ab_store_open(struct ab_flags *flags, struct ab_history *history)
{
    const char *json = flags->targets.paths[PAGE_JSON];
    struct ab_store store = {.lock = -1};
    struct stat about, held;

    if (flags->resume)
        take_file(&store, flags->resume);
    refuse_shared_files(flags);
    if (flags->resume)
        load(history, flags->resume);
    if (!json || strcmp(json, "-") == 0 || !is_in_writable_directory(json))
        return store;
    bool exists = lstat(json, &about) == 0;
    bool is_resumed = exists && store.resume && fstat(store.lock, &held) == 0 &&
                      held.st_ino == about.st_ino && held.st_dev == about.st_dev;

    if (exists && !S_ISREG(about.st_mode))
        return store;
    store.json = is_resumed ? NULL : json;
    flags->targets.paths[PAGE_JSON] = NULL;
    return store;
}

/* Returns the new file, open and locked. */
static int replace(const char *path, const json_t *root)
{
    char draft[PATH_MAX + 32];
    struct stat old;

    snprintf(draft, sizeof draft, "%s.%d", path, getpid());
    FILE *file = tools_create(draft);
    int fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);

    flock(fd, LOCK_EX | LOCK_NB);
    if (stat(path, &old) == 0)
        fchmod(fd, old.st_mode & 0777);
    ab_results_write(root, file);
    if (ferror(file) || fclose(file) != 0 || fsync(fd) != 0 || rename(draft, path) != 0) {
        const char *cause = strerror(errno);

        unlink(draft);
        tools_die("cannot write %s: %s", path, cause);
    }
    return fd;
}

void ab_store_save(struct ab_store *store, const struct ab_flags *flags,
                   const struct ab_history *history)
{
    if (!store->resume && !store->json)
        return;
    json_t *root = ab_results_json(flags, history);

    if (store->resume) {
        int old = store->lock;

        store->lock = replace(store->resume, root);
        close(old);
    }
    if (store->json)
        close(replace(store->json, root));
    json_decref(root);
}
