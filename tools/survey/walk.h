/* Finds the reports among files and directories, each once. */
#pragma once

#include "tools/tools.h"

struct walk_counts {
    size_t skipped; /* could not be read, and are named on stderr */
    size_t ignored; /* in a directory, with a name that no report has */
};

/* Fails with a message that names the path. What it takes from tools_alloc is freed after it. */
typedef int walk_read_fn(void *context, const char *path);

/* Reads each file that is named, and each *.json below a directory. Shows progress on a terminal.
 */
struct walk_counts walk_reports(char *const *paths, walk_read_fn *read, void *context);
