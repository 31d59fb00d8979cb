/* A program's output, cut into lines, and each line into its numbers and the words around them. */
#pragma once

#include "core/util.h"

#include <regex.h>

#define DIFF_TEXT_MAX_BYTES CORE_GIB

struct diff_field {
    double value;
    uint32_t at;
    uint8_t bytes;
    bool is_whole : 1;
    bool is_precise : 1; /* has too many digits for two runs to agree by chance */
    bool is_time : 1;    /* part of a clock's reading, or has a unit of time */
    /* These are for the reference text alone. */
    bool varies : 1; /* between stock runs */
    bool column_varies : 1;
    bool is_doubted : 1;
    uint16_t residue; /* tells apart whole numbers that are too long for a double */
};

struct diff_line {
    uint64_t form; /* a hash of all but its numbers and its spacing */
    uint32_t number, at, bytes, first_field, field_count;
    /* These are for the reference text alone, and alike for all lines of a form. */
    bool is_loose;    /* stock runs have different numbers of such lines */
    bool is_shuffled; /* they have them in different orders */
};

struct diff_text {
    const char *path, *bytes;
    size_t size;
    bool is_binary;
    struct diff_line *lines; /* by form, then by number; none are blank or ignored */
    struct diff_field *fields;
    size_t line_count, field_count, ignored_count;
};

/* Dies if it cannot be read. It has no lines yet. */
struct diff_text diff_text_open(const char *path);
void diff_text_close(struct diff_text *text);

/* For a text of up to DIFF_TEXT_MAX_BYTES. Leaves out the lines that match a pattern. */
void diff_text_cut(struct diff_text *text, const regex_t *patterns, size_t pattern_count);

/* The lines of one form. */
struct diff_group {
    const struct diff_text *text;
    struct diff_line *lines;
    size_t count;
};

/* Steps through the forms of two texts, of which one may lack each. Start with empty groups at
 * their first lines. False after the last. */
bool diff_text_next_groups(struct diff_group *a, struct diff_group *b);

static inline struct diff_field *diff_fields(const struct diff_group *group, size_t row)
{
    return group->text->fields + group->lines[row].first_field;
}

/* For a message: with single spaces, and cut short if long. */
const char *diff_text_quote(const struct diff_text *text, size_t at, size_t bytes);

/* Makes room for one more in an array of `count`, which doubles when it is full. */
void *diff_with_room(void *array, size_t count, size_t bytes);
