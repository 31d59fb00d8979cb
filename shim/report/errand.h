/* Work on a file system that the user has not chosen, and that may never answer. */
#pragma once

#include "core/status.h"

enum { SHIM_ERRAND_LIMIT_S = 10 };

/* Runs `work` on a copy of the bytes, in a thread, and returns its status and message; or
 * CORE_ERR_TIMEOUT, after which it may still be running. */
int shim_errand_run(int (*work)(const char *text, size_t bytes), const char *text, size_t bytes);
