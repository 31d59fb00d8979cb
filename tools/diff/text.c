#include "tools/diff/text.h"

#include "tools/tools.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NUMBER_MAX_BYTES = 120, PRECISE_DIGITS = 5, QUOTE_MAX_BYTES = 100, RESIDUE_PRIME = 65521 };

/* Fortran's unset strings leave a few NULs in what is otherwise text. */
static bool looks_binary(const char *bytes, size_t size)
{
    size_t controls = 0;

    for (size_t i = 0; i < size; i++)
        controls += (unsigned char)bytes[i] < '\b' || (bytes[i] > '\r' && bytes[i] < '\033');
    return controls > size / 50;
}

struct diff_text diff_text_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;

    if (fd < 0 || fstat(fd, &about) != 0)
        tools_die("cannot read %s: %m", path);
    size_t size = (size_t)about.st_size;
    const char *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : "";

    if (bytes == MAP_FAILED)
        tools_die("cannot read %s: %m", path);
    close(fd);
    return (struct diff_text){
        .path = path, .bytes = bytes, .size = size, .is_binary = looks_binary(bytes, size)};
}

void diff_text_close(struct diff_text *text)
{
    if (text->size > 0)
        munmap((void *)text->bytes, text->size);
    free(text->lines);
    free(text->fields);
}

void *diff_with_room(void *array, size_t count, size_t bytes)
{
    return count & (count - 1) ? array : tools_must(realloc(array, core_max(2 * count, 1) * bytes));
}

static size_t digits_at(const char *c)
{
    size_t count = 0;

    while (isdigit((unsigned char)c[count]))
        count++;
    return count;
}

static bool is_sign(char c)
{
    return c == '+' || c == '-';
}

static size_t letters_at(const char *c)
{
    size_t count = 0;

    while (isalpha((unsigned char)c[count]))
        count++;
    return count;
}

/* The place in `words`, from 1, of the word at `c`; or 0. */
static size_t find_word(const char *c, const char *const *words)
{
    size_t bytes = letters_at(c);

    for (size_t i = 0; bytes > 0 && words[i]; i++)
        if (strlen(words[i]) == bytes && strncasecmp(c, words[i], bytes) == 0)
            return i + 1;
    return 0;
}

/* NaN, with any sign and payload, and the infinities. */
static bool read_special(const char *start, struct diff_field *field)
{
    static const char *const names[] = {"inf", "infinity", "nan", "nanq", NULL};
    const char *c = start + is_sign(*start);
    size_t found = tolower((unsigned char)*c) == 'i' || tolower((unsigned char)*c) == 'n'
                       ? find_word(c, names)
                       : 0;

    if (!found)
        return false;
    c += letters_at(c);
    size_t payload = *c == '(' ? strspn(c + 1, "0123456789abcdefinxABCDEF") : SIZE_MAX;

    if (payload < NUMBER_MAX_BYTES && c[payload + 1] == ')')
        c += payload + 2;
    field->value = found > 2 ? NAN : *start == '-' ? -INFINITY : INFINITY;
    field->bytes = (uint8_t)(c - start);
    return true;
}

/* Fortran writes D or Q for E, and no letter at all before a sign and three digits. */
static size_t exponent_at(const char *c, bool has_point, size_t *out_letter_bytes)
{
    size_t letter = *c && strchr("eEdDqQ", *c), sign = is_sign(c[letter]);
    size_t digits = letter + sign > 0 ? digits_at(c + letter + sign) : 0;

    *out_letter_bytes = letter;
    if (!letter && (!has_point || digits != 3 || c[sign + digits] == '.'))
        return 0;
    return digits > 0 && digits <= 4 ? letter + sign + digits : 0;
}

static bool read_number(const char *start, struct diff_field *field)
{
    const char *digits = start + is_sign(*start), *c = digits;
    char plain[NUMBER_MAX_BYTES + 8];
    bool has_point = false;
    size_t letter;

    /* A longer row of digits counts as several numbers. */
    for (;
         c - start < NUMBER_MAX_BYTES && (isdigit((unsigned char)*c) || (*c == '.' && !has_point));
         c++)
        has_point |= *c == '.';
    if (c - digits == has_point)
        return false;
    size_t bytes = (size_t)(c - start), exponent = exponent_at(c, has_point, &letter);
    char *end = mempcpy(plain, start, bytes);

    if (exponent > 0)
        end = mempcpy(stpcpy(end, "e"), c + letter, exponent - letter);
    *end = '\0';
    while (digits < c && (*digits == '0' || *digits == '.'))
        digits++;
    field->value = strtod(plain, NULL);
    field->bytes = (uint8_t)(bytes + exponent);
    field->is_whole = !has_point && exponent == 0;
    field->is_precise =
        c - digits - (memchr(digits, '.', (size_t)(c - digits)) != NULL) >= PRECISE_DIGITS;
    for (; field->is_whole && digits < c; digits++)
        field->residue = (uint16_t)((field->residue * 10 + *digits - '0') % RESIDUE_PRIME);
    /* What overflows, as a checksum may seem to, is compared as a word. */
    return isfinite(field->value);
}

/* Not "s" or "min", which may as well name the next number. */
static bool has_time_unit(const char *after)
{
    static const char *const units[] = {"sec", "secs", "second", "seconds", "ms", "minutes", NULL};

    return find_word(after + strspn(after, " "), units);
}

/* The first colon of the next reading such as 9:43:09, or NULL. */
static const char *find_clock(const char *line)
{
    for (const char *c = line; (c = strchr(c, ':')); c++)
        if (c > line && isdigit((unsigned char)c[-1]) && digits_at(c + 1) == 2 && c[3] == ':' &&
            digits_at(c + 4) == 2)
            return c;
    return NULL;
}

/* Beside a clock, these count as numbers, so that the line keeps its form past midnight. */
static bool read_date_word(const char *start, struct diff_field *field)
{
    static const char *const names[] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun", "jan",
                                        "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep",
                                        "oct", "nov", "dec", "am",  "pm",  NULL};

    field->value = (double)find_word(start, names);
    field->bytes = (uint8_t)letters_at(start);
    field->is_whole = true;
    return field->value > 0;
}

/* `line` is a copy that ends with a NUL. */
static void add_line(struct diff_text *text, const char *line, struct diff_line about)
{
    const char *clock = find_clock(line);
    bool is_dated = clock;

    about.first_field = (uint32_t)text->field_count;
    for (const char *c = line; *c;) {
        struct diff_field field = {.at = about.at + (uint32_t)(c - line)};

        if (isspace((unsigned char)*c)) {
            c++;
        } else if (read_number(c, &field) || read_special(c, &field) ||
                   (is_dated && read_date_word(c, &field))) {
            c += field.bytes;
            field.is_time = (clock && c >= clock) || has_time_unit(c);
            if (clock && c >= clock + strlen(":43:09"))
                clock = find_clock(c);
            text->fields = diff_with_room(text->fields, text->field_count, sizeof field);
            text->fields[text->field_count++] = field;
            about.field_count++;
            about.form = core_mix(about.form, 0);
        } else {
            for (const char *end = c + core_max(letters_at(c), 1); c < end; c++)
                about.form = core_mix(about.form, (unsigned char)*c);
        }
    }
    text->lines = diff_with_room(text->lines, text->line_count, sizeof about);
    text->lines[text->line_count++] = about;
}

static int by_form(const void *first, const void *second)
{
    const struct diff_line *a = first, *b = second;

    if (a->form != b->form)
        return a->form < b->form ? -1 : 1;
    if (a->field_count != b->field_count)
        return a->field_count < b->field_count ? -1 : 1;
    return 0;
}

static int by_form_and_place(const void *first, const void *second)
{
    const struct diff_line *a = first, *b = second;

    return by_form(a, b) ? by_form(a, b) : (a->at > b->at) - (a->at < b->at);
}

static bool is_ignored(const char *line, const regex_t *patterns, size_t count)
{
    while (count-- > 0)
        if (regexec(patterns++, line, 0, NULL, 0) == 0)
            return true;
    return false;
}

void diff_text_cut(struct diff_text *text, const regex_t *patterns, size_t pattern_count)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *bytes = text->bytes;
    size_t at = text->size >= strlen(mark) && !memcmp(bytes, mark, strlen(mark)) ? strlen(mark) : 0;
    /* Only the pages that the longest line needs are ever touched. */
    char *line = tools_must(malloc(text->size + 1));

    for (uint32_t number = 1; at < text->size; at++) {
        struct diff_line about = {.number = number, .at = (uint32_t)at};

        for (; at < text->size && bytes[at] != '\n' && bytes[at] != '\r'; at++)
            line[about.bytes++] = (char)(bytes[at] ? bytes[at] : ' ');
        line[about.bytes] = '\0';
        /* A CR ends a line too, but editors do not count it. */
        number += at < text->size && bytes[at] == '\n';
        if (line[strspn(line, " \t\f\v")] == '\0')
            continue;
        if (is_ignored(line, patterns, pattern_count))
            text->ignored_count++;
        else
            add_line(text, line, about);
    }
    free(line);
    text->lines = diff_with_room(text->lines, text->line_count, sizeof *text->lines);
    text->fields = diff_with_room(text->fields, text->field_count, sizeof *text->fields);
    qsort(text->lines, text->line_count, sizeof *text->lines, by_form_and_place);
}

static size_t lines_left(const struct diff_group *group)
{
    return (size_t)(group->text->lines + group->text->line_count - group->lines);
}

static void take_form(struct diff_group *group, const struct diff_line *like)
{
    for (group->count = 0; group->count < lines_left(group); group->count++)
        if (by_form(&group->lines[group->count], like) != 0)
            break;
}

bool diff_text_next_groups(struct diff_group *a, struct diff_group *b)
{
    a->lines += a->count;
    b->lines += b->count;
    if (lines_left(a) + lines_left(b) == 0)
        return false;
    bool a_leads = lines_left(b) == 0 || (lines_left(a) > 0 && by_form(a->lines, b->lines) < 0);
    const struct diff_line *like = a_leads ? a->lines : b->lines;

    take_form(a, like);
    take_form(b, like);
    return true;
}

const char *diff_text_quote(const struct diff_text *text, size_t at, size_t bytes)
{
    char *quote = tools_alloc(QUOTE_MAX_BYTES + sizeof "..." + 4, 1), *end = quote;
    bool owes_space = false;

    for (const char *c = text->bytes + at; c < text->bytes + at + bytes; c++) {
        if (!*c || isspace((unsigned char)*c)) {
            owes_space = end > quote;
            continue;
        }
        /* Not within a character of UTF-8. */
        if (end - quote >= QUOTE_MAX_BYTES - ((*c & 0xc0) == 0x80 ? 0 : 4)) {
            memcpy(end, "...", sizeof "...");
            break;
        }
        if (owes_space)
            *end++ = ' ';
        *end++ = *c;
        owes_space = false;
    }
    return quote;
}
