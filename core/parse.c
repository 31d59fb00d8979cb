/* Nothing here depends on the locale, which the program may have changed. */
#include "core/parse.h"

#include "core/call.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789."

struct unit {
    const char *name;
    uint64_t scale;
};

char *core_parse_trim(char *text)
{
    text += strspn(text, SPACES);
    for (size_t end = strlen(text); end > 0 && strchr(SPACES, text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

static int fold(char c)
{
    if (c == '-')
        return '_';
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (fold(*text) != fold(*prefix))
            return NULL;
    return text;
}

static bool is_word(const char *text, const char *word)
{
    const char *rest = after(text + strspn(text, SPACES), word);

    return rest && rest[strspn(rest, SPACES)] == '\0';
}

bool core_parse_int(const char *text, long long *out_value)
{
    char *end;

    errno = 0;
    *out_value = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);
    return errno == 0 && end != text && is_word(end, "");
}

/* A decimal number times the scale of its unit, rounded down. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t *out_value)
{
    uint64_t digits = 0, divisor = 1;
    bool any = false, point = false;

    for (text += strspn(text, SPACES);; text++) {
        if (*text == '.' && !point) {
            point = true;
        } else if (*text >= '0' && *text <= '9') {
            if (digits > UINT64_MAX / 16 || divisor > UINT64_MAX / 16)
                return false;
            digits = digits * 10 + (uint64_t)(*text - '0');
            divisor *= point ? 10 : 1;
            any = true;
        } else {
            break;
        }
    }
    while (units->name && !is_word(text, units->name))
        units++;
    if (!any || !units->name || __builtin_mul_overflow(digits, units->scale, &digits))
        return false;
    *out_value = digits / divisor;
    /* It would be taken for "off". */
    if (digits > 0 && *out_value == 0)
        return false;
    /* "8.192" bytes is more likely a thousands separator than a fraction. */
    return units->scale > 1 || !point;
}

bool core_parse_size(const char *text, size_t *out_bytes)
{
    static const struct unit units[] = {{"", 1},          {"b", 1},          {"k", CORE_KIB},
                                        {"kb", CORE_KIB}, {"kib", CORE_KIB}, {"m", CORE_MIB},
                                        {"mb", CORE_MIB}, {"mib", CORE_MIB}, {"g", CORE_GIB},
                                        {"gb", CORE_GIB}, {"gib", CORE_GIB}, {NULL, 0}};
    uint64_t bytes;

    if (!parse_scaled(text, units, &bytes))
        return false;
    *out_bytes = bytes;
    return true;
}

/* As Slurm has it: M:S or H:M:S, and after days, D-H, D-H:M or D-H:M:S. */
static bool parse_clock(const char *text, double *out_seconds)
{
    static const double scales_s[] = {86400, 3600, 60, 1};
    double parts[CORE_LENGTH(scales_s)];
    bool has_days = strchr(text, '-');
    size_t count = 0;

    text += strspn(text, SPACES);
    do {
        char *end;

        if (*text < '0' || *text > '9' || count == CORE_LENGTH(parts) - !has_days)
            return false;
        parts[count++] = (double)strtoull(text, &end, 10);
        text = end;
    } while (*text == (has_days && count == 1 ? '-' : ':') && *++text);
    *out_seconds = 0;
    for (size_t i = 0; i < count; i++)
        *out_seconds += parts[i] * scales_s[has_days ? i : CORE_LENGTH(scales_s) - count + i];
    return text[-1] >= '0' && text[-1] <= '9' && is_word(text, "");
}

bool core_parse_seconds(const char *text, double *out_seconds)
{
    static const struct unit units_us[] = {{"", 1000000},     {"s", 1000000},  {"sec", 1000000},
                                           {"ms", 1000},      {"m", 60000000}, {"min", 60000000},
                                           {"h", 3600000000}, {"us", 1},       {NULL, 0}};
    double seconds = 0;

    if (strpbrk(text, ":-"))
        return parse_clock(text, out_seconds);
    /* Only a lone number may lack its unit: 1h30 is more likely minutes than seconds. */
    for (const struct unit *units = units_us; units == units_us || *text; units = units_us + 1) {
        size_t number = strspn(text, DIGITS SPACES), unit = strcspn(text + number, DIGITS);
        char part[64] = "";
        uint64_t us;

        if (number + unit >= sizeof part ||
            !parse_scaled(memcpy(part, text, number + unit), units, &us))
            return false;
        seconds += (double)us / 1e6;
        text += number + unit;
    }
    *out_seconds = seconds;
    return true;
}

bool core_parse_choice(const char *text, const char *const *names, int *out_index)
{
    for (int i = 0; names[i]; i++) {
        if (is_word(text, names[i])) {
            *out_index = i;
            return true;
        }
    }
    return false;
}

bool core_parse_is_off(const char *text)
{
    static const char *const names[] = {"0",    "no",    "n",       "false",    "off",
                                        "none", "never", "disable", "disabled", NULL};

    return core_parse_choice(text, names, &(int){0});
}

bool core_parse_bool(const char *text, bool *out_value)
{
    static const char *const names[] = {"1", "yes", "y", "true", "on", "enable", "enabled", NULL};
    bool is_on = core_parse_choice(text, names, &(int){0});

    if (!is_on && !core_parse_is_off(text))
        return false;
    *out_value = is_on;
    return true;
}

bool core_parse_collectives(const char *text, unsigned *out_set)
{
    static const char separators[] = ",;" SPACES;
    unsigned set = 0;

    text += strspn(text, SPACES);
    bool except = *text == '^';

    if (is_word(text, "all") || is_word(text, "none")) {
        *out_set = is_word(text, "all") ? CORE_COLL_ALL : 0;
        return true;
    }
    while (*(text += strspn(text, except ? "^,;" SPACES : separators))) {
        char word[32] = "";
        size_t length = strcspn(text, separators);
        int coll;

        memcpy(word, text, core_min(length, sizeof word - 1));
        const char *bare = after(word, "mpi_");
        if (!core_parse_choice(bare ? bare : word, core_coll_names, &coll))
            return false;
        set |= CORE_COLL_BIT(coll);
        text += length;
    }
    *out_set = except ? CORE_COLL_ALL & ~set : set;
    return set != 0;
}

bool core_parse_programs(const char *text, const char *program, bool *out_has)
{
    static const char separators[] = ",;:\"'" SPACES;

    *out_has = false;
    if (core_parse_is_off(text))
        return true;
    while (*(text += strspn(text, separators))) {
        char word[PATH_MAX] = "";
        size_t length = strcspn(text, separators);

        memcpy(word, text, core_min(length, sizeof word - 1));
        const char *slash = strrchr(word, '/'), *name = slash ? slash + 1 : word;
        /* These would be meant as a negation, a regular expression or a whole folder. */
        if (strchr("^!", *word) || strpbrk(name, "|{}()=\\") || (slash && !name[strspn(name, "*")]))
            return false;
        *out_has |= is_word(word, "all") || fnmatch(name, program, FNM_CASEFOLD) == 0;
        text += length;
    }
    return true;
}
