/* Route tables from text, for the unit tests. */
#pragma once

#include "group/routes.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static inline struct group_routes *parse(const char *text)
{
    struct group_routes *table = NULL;
    char *copy = strdup(text);

    group_routes_parse("file", copy, &table);
    free(copy);
    return table;
}

static inline uint64_t digest_of(const char *text)
{
    struct group_routes *table = parse(text);

    assert_non_null(table);
    uint64_t digest = group_routes_digest(table);

    free(table);
    return digest;
}

static inline void assert_refused(const char *text, const char *message)
{
    assert_null(parse(text));
    if (!strstr(core_error_text(), message))
        fail_msg("\"%s\" lacks \"%s\"", core_error_text(), message);
}

/* A table takes `most` such lines, and no more. */
static inline void assert_limit(const char *head, const char *line, size_t most,
                                const char *message)
{
    char *text = malloc(strlen(head) + (most + 1) * strlen(line) + 1);

    assert_non_null(text);
    char *end = stpcpy(text, head);

    for (size_t i = 0; i < most; i++)
        end = stpcpy(end, line);
    digest_of(text);
    stpcpy(end, line);
    assert_refused(text, message);
    free(text);
}
