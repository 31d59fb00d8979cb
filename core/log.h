/* Lines on stderr, as "pgshim[RANK]: text", filtered by PGSHIM_LOG. */
#pragma once

#include "core/util.h"

enum core_log_level { CORE_LOG_ERROR, CORE_LOG_WARN, CORE_LOG_INFO, CORE_LOG_DEBUG };

void core_log_set_rank(int rank);

/* Writes the line in one piece, so that ranks do not interleave. Keeps errno. */
void core_log(enum core_log_level level, const char *format, ...) CORE_PRINTF(2);
