#include "core/log.h"

#include "core/settings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static char prefix[32] = "pgshim";

void core_log_set_rank(int rank)
{
    snprintf(prefix, sizeof prefix, "pgshim[%d]", rank);
}

void core_log(enum core_log_level level, const char *format, ...)
{
    /* A thread that serves the launch may fail while MPI_Init loads the settings again. */
    if (level != CORE_LOG_ERROR && (int)level > core_settings.log)
        return;

    int saved_errno = errno;
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    dprintf(STDERR_FILENO, "%s: %s%s\n", prefix, level == CORE_LOG_WARN ? "warning: " : "", text);
    errno = saved_errno;
}
