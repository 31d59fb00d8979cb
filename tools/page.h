/* What a command shows, described once, and written as text, as CSV or as one HTML page. */
#pragma once

#include "tools/tools.h"

#include <jansson.h>

enum page_format { PAGE_TEXT, PAGE_CSV, PAGE_HTML, PAGE_JSON, PAGE_FORMAT_COUNT };

/* CSV holds only the first table. JSON is written by the command, with page_table_json(). */
struct page {
    enum page_format format;
    FILE *file;
    const char *path;
    bool has_table;
};

enum page_unit {
    PAGE_WORDS,
    PAGE_COUNT,
    PAGE_BYTES,
    PAGE_SECONDS,
    PAGE_SHARE,  /* a fraction */
    PAGE_CHANGE, /* a fraction with a sign */
    PAGE_RATIO,
    PAGE_GB_PER_S,
    PAGE_AMOUNT, /* of what the column's title names */
};

/* A column without a title is left out of text and HTML; one without a key, of CSV and JSON. */
struct page_column {
    const char *title, *key;
    enum page_unit unit;
};

/* By the column's unit. NULL and NAN stand for no value. */
union page_cell {
    const char *words;
    double number;
};

struct page_table {
    const struct page_column *columns;
    size_t column_count, row_count;
    union page_cell *cells;
};

/* Where each format should go: a file, "-" for stdout, or NULL for nowhere. */
struct page_targets {
    const char *paths[PAGE_FORMAT_COUNT];
};

/* Checks the files, and sends text to stdout unless another format goes there. */
void page_targets_settle(struct page_targets *targets);

struct page page_open(enum page_format format, const char *path, const char *title);
void page_close(struct page *page);

void page_heading(struct page *page, const char *text);
void page_paragraph(struct page *page, const char *text);
/* A paragraph that stands out. */
void page_verdict(struct page *page, const char *text);
/* The same, for what limits all that follows. */
void page_warning(struct page *page, const char *text);
/* One line that is never wrapped, such as a command. */
void page_code(struct page *page, const char *text);

struct page_table page_table_new(const struct page_column *columns, size_t column_count,
                                 size_t max_rows);
void page_table_add(struct page_table *table, const union page_cell *row);
/* Leaves out of text and HTML each column that has no value in any row. */
void page_table_trim(struct page_table *table);
void page_table_show(struct page *page, const struct page_table *table);
json_t *page_table_json(const struct page_table *table);

/* "1.20 ms", "4 KiB", "+3.1%". */
const char *page_number(double number, enum page_unit unit);

/* "1 job", "2 jobs". */
const char *page_count(double count, const char *noun);

/* Writes text whose first line is indented already, breaking it at spaces. */
void page_wrap(FILE *file, const char *text, size_t indent, size_t width);

/* json_loads. NULL if the text is not JSON, with an error that names `path`. */
json_t *page_parse_json(const char *path, const char *text, size_t flags);

/* Text from users stays text: no markup, no terminal control, and valid UTF-8. */
const char *page_plain(const char *text);
const char *page_escape(const char *text);
/* Plain, and with its middle left out if it has more than `max_letters`. */
const char *page_shorten(const char *text, size_t max_letters);
size_t page_letters(const char *plain);
