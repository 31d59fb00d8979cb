/* Text files, as people save them and as the kernel shows them. */
#pragma once

#include "core/status.h"

/* Reads a whole file, less its byte-order mark, into a string that the caller frees. Refuses a
 * larger one, and one that is not text. */
int core_text_read(const char *path, size_t max_bytes, char **out_text);

/* What follows the byte-order mark, if there is one. */
const char *core_text_after_mark(const char *text);

/* Cuts the next line off `*rest`, whether LF, CRLF or CR ends it. NULL after the last. */
char *core_text_line(char **rest);

struct core_page {
    char text[4096];
};

/* The start of a file in /proc or /sys, less its last newline. Empty if it cannot be read. */
struct core_page core_text_peek(const char *path_format, ...) CORE_PRINTF(1);
