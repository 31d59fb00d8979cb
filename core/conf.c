#include "core/conf.h"

#include "core/parse.h"
#include "core/text.h"

#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define QUOTES "\"'"
#define KEY_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* What comes with text that is pasted from a page or a mail. */
static void make_plain(char *line)
{
    static const char *const pairs[][2] = {
        {"\u00a0", " "}, {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"}};
    char *out = line;

    while (*line) {
        size_t i = 0;

        while (i < CORE_LENGTH(pairs) && strncmp(line, pairs[i][0], strlen(pairs[i][0])) != 0)
            i++;
        *out++ = *(i < CORE_LENGTH(pairs) ? pairs[i][1] : line);
        line += i < CORE_LENGTH(pairs) ? strlen(pairs[i][0]) : 1;
    }
    *out = '\0';
}

static void cut_comment(char *line)
{
    char quote = '\0';

    for (char *at = line; *at; at++) {
        bool starts_word = at == line || strchr(BLANKS ",;=[" QUOTES, at[-1]);
        bool stands_alone = at == line || strchr(BLANKS, at[-1]);

        if (quote) {
            if (*at == quote)
                quote = '\0';
        } else if (starts_word && strchr(QUOTES, *at)) {
            quote = *at;
        } else if ((starts_word && *at == '#') || (stands_alone && *at == ';')) {
            *at = '\0';
            return;
        }
    }
}

/* The next line that says anything, as a section's heading and a rule of dashes do not. */
static char *peek(struct core_conf *conf)
{
    for (char *line; !conf->ahead && (line = core_text_line(&conf->rest));) {
        conf->line++;
        make_plain(line);
        cut_comment(line);

        const char *text = core_parse_trim(line);
        bool is_heading = *line == '[' && strspn(line + 1, KEY_LETTERS) == strlen(line) - 2;
        if (text[strspn(text, "-=")] && !is_heading && strncmp(text, "//", 2) != 0)
            conf->ahead = line;
    }
    return conf->ahead;
}

/* Returns the value. */
static char *split(char *line, struct core_conf_entry *entry, bool *out_has_sign)
{
    static const char *const verbs[] = {"export", "setenv", "set"};

    line += strspn(line, BLANKS);
    for (size_t i = 0, bytes = strcspn(line, BLANKS); i < CORE_LENGTH(verbs); i++)
        if (bytes == strlen(verbs[i]) && line[bytes] && strncasecmp(line, verbs[i], bytes) == 0)
            line += bytes;
    line += strspn(line, BLANKS QUOTES);

    /* "report dir = /x" has a key of two words, and "rdma_device mlx5_0:1" has no sign. */
    char *sign = line + strspn(line, KEY_LETTERS BLANKS QUOTES), *end = sign;
    sign += sign[0] == '+' && sign[1] == '=';
    *out_has_sign = *sign == '=' || (*sign == ':' && (sign[1] < '0' || sign[1] > '9' ||
                                                      line + strspn(line, KEY_LETTERS) == sign));
    if (!*out_has_sign)
        end = line + strcspn(line, BLANKS);
    while (end > line && strchr(BLANKS QUOTES, end[-1]))
        end--;
    memset(entry->key, 0, sizeof entry->key);
    for (size_t i = 0; i < core_min((size_t)(end - line), sizeof entry->key - 1); i++)
        entry->key[i] = (char)(strchr(BLANKS "-", line[i])        ? '_'
                               : line[i] >= 'a' && line[i] <= 'z' ? line[i] - 'a' + 'A'
                                                                  : line[i]);
    return core_parse_trim(*out_has_sign ? sign + 1 : line + strcspn(line, BLANKS));
}

/* Whether the line belongs to a value that so far ends with `last`. */
static bool goes_on(const struct core_conf *conf, char *line, int last, bool is_list)
{
    struct core_conf_entry entry;
    bool has_sign, is_one_word = !*split(line, &entry, &has_sign);

    if (last == '\\')
        return true;
    if (has_sign || (!is_one_word && conf->classify(entry.key) != CORE_CONF_UNKNOWN))
        return false;
    return last == ',' ||
           (is_list && (is_one_word || strchr(entry.key, ',') || strchr(BLANKS "-", *line)));
}

static char *unwrap(char *value)
{
    size_t bytes = strlen(value);

    while (bytes > 0 && strchr(BLANKS ",;", value[bytes - 1]))
        value[--bytes] = '\0';
    if (bytes > 1 && strchr("[(", *value) && strpbrk(value + 1, "[]()") == value + bytes - 1) {
        value[bytes - 1] = '\0';
        value++;
    }
    value = core_parse_trim(value);
    if (*value && strchr(QUOTES, *value))
        for (char quote = *value, *in = value, *out = value; (*out = *in); in++)
            out += *in != quote;
    return core_parse_trim(value);
}

bool core_conf_next(struct core_conf *conf, struct core_conf_entry *out_entry)
{
    char *line = peek(conf);

    if (!line)
        return false;
    conf->ahead = NULL;
    out_entry->line = conf->line;

    char *value = split(line, out_entry, &(bool){false}), *end = value + strlen(value);
    bool is_list = conf->classify(out_entry->key) == CORE_CONF_LIST;

    /* Later lines move up to join the value. */
    while ((line = peek(conf)) && goes_on(conf, line, end > value ? end[-1] : '\0', is_list)) {
        line += strspn(line, BLANKS "-");
        end -= end > value && end[-1] == '\\';
        if (end > value && is_list)
            *end++ = ' ';
        memmove(end, line, strlen(line) + 1);
        end += strlen(end);
        conf->ahead = NULL;
    }
    out_entry->value = unwrap(value);
    return true;
}
