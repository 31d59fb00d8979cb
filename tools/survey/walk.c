/* Two passes: the first counts the files, and notes those that are named or linked to. Only such
 * files and the directories can be met twice, so nothing is remembered of any other. */
#include "tools/survey/walk.h"

#include "core/clock.h"
#include "tools/page.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum pass { NO_PASS, COUNTING, READING };

struct inode {
    dev_t device;
    ino_t number;
    enum pass met_in;
};

struct walk {
    walk_read_fn *read;
    void *context;
    enum pass pass;
    void *inodes; /* a tsearch tree */
    size_t found, done;
    bool on_terminal;
    uint64_t shown_ns;
    struct walk_counts counts;
};

static int compare_inodes(const void *left, const void *right)
{
    const struct inode *a = left, *b = right;

    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool is_met_again(struct walk *walk, const struct stat *about, bool has_other_names)
{
    struct inode key = {about->st_dev, about->st_ino, NO_PASS};
    struct inode **known = tfind(&key, &walk->inodes, compare_inodes);

    if (!known && !has_other_names)
        return false;
    if (!known) {
        struct inode *copy = tools_must(malloc(sizeof key));

        known = tools_must(tsearch(memcpy(copy, &key, sizeof key), &walk->inodes, compare_inodes));
    }
    bool is_again = (*known)->met_in == walk->pass;

    (*known)->met_in = walk->pass;
    return is_again;
}

static void show_progress(struct walk *walk)
{
    if (!walk->on_terminal || core_clock_ns() - walk->shown_ns < CORE_NS_PER_S / 10)
        return;
    walk->shown_ns = core_clock_ns();
    if (walk->pass == COUNTING)
        fprintf(stderr, "\rlooking for reports: %zu\033[K", walk->found);
    else
        fprintf(stderr, "\rreading report %zu of %zu\033[K", walk->done,
                core_max(walk->done, walk->found));
}

static void clear_progress(struct walk *walk)
{
    if (walk->on_terminal)
        fputs("\r\033[K", stderr);
    walk->shown_ns = 0;
}

static void skip(struct walk *walk, const char *why)
{
    if (walk->pass != READING)
        return;
    clear_progress(walk);
    fprintf(stderr, "pgshim: skipped: %s\n", page_plain(why));
    walk->counts.skipped++;
}

static void take_file(struct walk *walk, const char *path)
{
    ++*(walk->pass == COUNTING ? &walk->found : &walk->done);
    show_progress(walk);
    if (walk->pass == READING && walk->read(walk->context, path) != CORE_OK)
        skip(walk, core_error_text());
}

static void visit(struct walk *walk, const char *path, bool is_named);

static void take_directory(struct walk *walk, const char *path)
{
    DIR *directory = opendir(path);
    const struct dirent *entry;

    while (directory && (errno = 0, entry = readdir(directory))) {
        const void *mark = tools_mark();

        /* Hidden directories, such as .snapshot, hold copies. */
        if (entry->d_name[0] != '.')
            visit(walk,
                  tools_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
                               entry->d_name),
                  false);
        tools_free_since(mark);
    }
    if (errno != 0)
        skip(walk, tools_format("cannot read %s: %m", path));
    if (directory)
        closedir(directory);
}

static void visit(struct walk *walk, const char *path, bool is_named)
{
    /* A draft is a report that is still being written, or an older copy of one. */
    bool is_report =
        is_named ? fnmatch("*.tmp", path, 0) != 0 : fnmatch("*.json", path, FNM_CASEFOLD) == 0;
    struct stat about;
    bool exists = lstat(path, &about) == 0, is_link = exists && S_ISLNK(about.st_mode);

    if (!exists && is_named && is_report)
        tools_die("cannot read %s: %s", path, strerror(errno));
    if (is_link)
        exists = stat(path, &about) == 0;
    if (!exists && (is_report || errno == EACCES)) {
        skip(walk, tools_format("cannot read %s: %m", path));
    } else if (exists && S_ISDIR(about.st_mode)) {
        if (!is_met_again(walk, &about, true))
            take_directory(walk, path);
    } else if (!is_report) {
        walk->counts.ignored += walk->pass == READING;
    } else if (!is_met_again(walk, &about, is_named || is_link || about.st_nlink > 1)) {
        if (S_ISREG(about.st_mode))
            take_file(walk, path);
        else
            skip(walk, tools_format("%s is not a regular file", path));
    }
}

struct walk_counts walk_reports(char *const *paths, walk_read_fn *read, void *context)
{
    struct walk walk = {read, context, .on_terminal = isatty(STDERR_FILENO)};

    for (walk.pass = COUNTING; walk.pass <= READING; walk.pass++) {
        for (char *const *path = paths; *path; path++) {
            const void *mark = tools_mark();

            visit(&walk, *path, true);
            tools_free_since(mark);
        }
        clear_progress(&walk);
    }
    tdestroy(walk.inodes, free);
    return walk.counts;
}
