/*
 * A report's place in PGSHIM_REPORT_DIR: UID/DATE/NAME.json. No user depends on a folder that
 * another has made, and none holds more than one user's jobs of one day.
 */
#pragma once

#include "core/status.h"

#include <stdio.h>

/* Writes that path, from UID on. `job` may be any text. */
void shim_folder_print_name(FILE *out, const char *job);

/* Makes the two folders above a file of such a path, for all to read whatever the umask. Sets errno
 * if it returns false. */
bool shim_folder_make(const char *path);
