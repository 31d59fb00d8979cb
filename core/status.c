#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[CORE_MESSAGE_BYTES];

void core_error_set(const char *format, ...)
{
    char text[sizeof message] = "";
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    memcpy(message, text, sizeof message);
}

const char *core_error_text(void)
{
    return message;
}
