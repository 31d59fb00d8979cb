/* Values as people like to read them. */
#pragma once

#include "core/util.h"

#include <stdio.h>
#include <string.h>

struct core_size_text {
    char text[32];
};

/* "8 B", "4 KiB", "1536 KiB": exact, so core_parse_size reads it back. */
static inline struct core_size_text core_size_text(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    struct core_size_text out;
    size_t unit = 0;

    for (; bytes > 0 && bytes % CORE_KIB == 0 && unit + 1 < CORE_LENGTH(units); unit++)
        bytes /= CORE_KIB;
    snprintf(out.text, sizeof out.text, "%zu %s", bytes, units[unit]);
    return out;
}

/* The same in one word: "8", "4K", "1536K". */
static inline struct core_size_text core_size_word(size_t bytes)
{
    struct core_size_text out = core_size_text(bytes);
    char *space = strchr(out.text, ' ');

    space[0] = (char)(space[1] == 'B' ? '\0' : space[1]);
    space[1] = '\0';
    return out;
}
