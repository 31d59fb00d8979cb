/* Whether pgshim's runs wrote what stock's did, as far as stock's agree among themselves. */
#pragma once

#include "tools/diff/pair.h"

struct diff_rules {
    struct diff_tolerance tolerance;
    const regex_t *ignored; /* lines */
    size_t ignored_count;
    bool any_order; /* else lines may move only if they do between stock runs */
};

/* The same output of several runs. */
struct diff_files {
    const char **paths;
    size_t count;
};

enum { DIFF_MAX_EXAMPLES = 100 };

/* So many stock runs seldom agree by chance on what every pgshim run lacks. */
enum { DIFF_SURE_RUNS = 5 };

struct diff_result {
    /* The first difference, such as "line 3 has 1.5 with stock and 1.6 with pgshim", or NULL. */
    const char *difference;
    const char *stock, *pgshim; /* its values or lines; NULL for a line that is not there */
    size_t line, run;           /* 0 for no line; an index into pgshim's files */
    const char *obstacle;       /* why nothing was compared, or NULL */
    bool is_binary;
    size_t lines, ignored_lines;
    size_t uncompared_lines; /* wholly or in part */
    size_t moved_lines;      /* in another order than in any stock run, but equal */
    /* The first that were not compared, with a * for each number left out, or as they are. */
    struct diff_example {
        size_t line;
        const char *text;
        bool is_partly_compared;
    } examples[DIFF_MAX_EXAMPLES];
    size_t example_count;
    /* Mismatches that may be chance, the least likely first. */
    struct diff_doubt {
        size_t line;
        const char *stock, *pgshim, *text;
    } doubts[DIFF_MAX_EXAMPLES];
    size_t doubt_count; /* may exceed the array */
};

/* Needs a file of each side. Holds two in memory at a time. */
void diff_compare(const struct diff_rules *rules, struct diff_files stock, struct diff_files pgshim,
                  struct diff_result *out_result);
