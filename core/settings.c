#include "core/settings.h"

#include "core/call.h"
#include "core/log.h"
#include "core/parse.h"

#include <float.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct core_settings core_settings = {.log = CORE_LOG_WARN};
static enum core_origin origins[CORE_SETTING_COUNT];

#define SHARED true
#define LOCAL false
#define ANY .max = DBL_MAX
#define RANGE(low, high) .min = (low), .max = (high)
#define OR_OFF(...) __VA_ARGS__, .takes_off = true
#define USERS_OWN(...) __VA_ARGS__, .is_users_own = true
#define DEADLINE(...) __VA_ARGS__, .is_deadline = true
#define ZERO_OR_FROM(low) RANGE(low, DBL_MAX), .takes_zero = true
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define SETTING(field, variable_name, kind_name, scope, default_value, limits, help_text) \
    {.variable = variable_name,                                                           \
     .default_text = default_value,                                                       \
     .help = help_text,                                                                   \
     .kind = CORE_SETTING_##kind_name,                                                    \
     .shared = scope,                                                                     \
     .offset_bytes = offsetof(struct core_settings, field),                               \
     .bytes = sizeof core_settings.field,                                                 \
     limits},

const struct core_setting core_setting_table[] = {
#include "core/settings.def"
};
const size_t core_setting_count = CORE_LENGTH(core_setting_table);

static bool in_range(const struct core_setting *setting, double value)
{
    return (value >= setting->min && value <= setting->max) || (setting->takes_zero && value == 0);
}

static bool assign(const struct core_setting *setting, const char *text, struct core_settings *out)
{
    void *field = (char *)out + setting->offset_bytes;
    long long number = -1;

    memset(field, 0, setting->bytes);
    if (setting->takes_off && core_parse_is_off(text))
        return true;
    switch (setting->kind) {
    case CORE_SETTING_BOOL:
        return core_parse_bool(text, field);
    case CORE_SETTING_INT:
        if (*text && !(core_parse_int(text, &number) && in_range(setting, (double)number)))
            return false;
        *(int *)field = (int)number;
        return number <= INT_MAX;
    case CORE_SETTING_SIZE:
        *(size_t *)field = CORE_SIZE_UNSET;
        return !*text ||
               (core_parse_size(text, field) && in_range(setting, (double)*(size_t *)field));
    case CORE_SETTING_SECONDS:
        return !*text || (core_parse_seconds(text, field) && in_range(setting, *(double *)field));
    case CORE_SETTING_CHOICE:
        return core_parse_choice(text, setting->choices, field);
    case CORE_SETTING_COLLECTIVES:
        return core_parse_collectives(text, field);
    case CORE_SETTING_TEXT:
        return (size_t)snprintf(field, setting->bytes, "%s", text) < setting->bytes;
    case CORE_SETTING_PROGRAMS:
        return (size_t)snprintf(field, setting->bytes, "%s", text) < setting->bytes &&
               core_parse_programs(text, "", &(bool){false});
    }
    return false;
}

static void append_names(char *text, size_t bytes, const char *const *names)
{
    for (size_t i = 0; names[i]; i++) {
        size_t used = strlen(text);

        snprintf(text + used, bytes - used, "%s %s", i ? "," : "", names[i]);
    }
}

struct limit {
    char text[24];
};

/* As one would type it. */
static struct limit limit(const struct core_setting *setting, double value)
{
    static const char *const units[] = {"", "K", "M", "G"};
    struct limit limit;
    size_t unit = 0;

    for (; setting->kind == CORE_SETTING_SIZE && value >= CORE_KIB && unit < 3; unit++)
        value /= CORE_KIB;
    if (value > 0 && value < 1)
        snprintf(limit.text, sizeof limit.text, "%.0fms", value * 1000);
    else
        snprintf(limit.text, sizeof limit.text, "%.0f%s", value, units[unit]);
    return limit;
}

void core_setting_describe(const struct core_setting *setting, char *out_text, size_t bytes)
{
    static const char *const kinds[] = {
        [CORE_SETTING_BOOL] = "1 or 0 (yes or no, true or false, on or off)",
        [CORE_SETTING_INT] = "a whole number",
        [CORE_SETTING_SIZE] = "a size such as 8192, 8K or 2MiB",
        [CORE_SETTING_SECONDS] = "seconds such as 30 or 0.5",
        [CORE_SETTING_CHOICE] = "one of",
        [CORE_SETTING_COLLECTIVES] = "all, none, or a list (after ^ to leave out) of",
        [CORE_SETTING_TEXT] = "text of up to 1023 bytes",
        [CORE_SETTING_PROGRAMS] = "all, none, or up to 8191 bytes of names such as lmp,vasp_*",
    };
    const char *kind = kinds[setting->kind];
    const char *off = setting->takes_off ? ", or off" : "";

    if (setting->max > 0 && setting->max < DBL_MAX)
        snprintf(out_text, bytes, "%s, from %s to %s%s", kind, limit(setting, setting->min).text,
                 limit(setting, setting->max).text, off);
    else if (setting->takes_zero)
        snprintf(out_text, bytes, "%s, from %s up, or 0 for none", kind,
                 limit(setting, setting->min).text);
    else
        snprintf(out_text, bytes, "%s%s", kind, off);
    if (setting->choices)
        append_names(out_text, bytes, setting->choices);
    if (setting->kind == CORE_SETTING_COLLECTIVES)
        append_names(out_text, bytes, core_coll_names);
}

static int refuse(const struct core_setting *setting, const char *text)
{
    char accepted[256];

    core_setting_describe(setting, accepted, sizeof accepted);
    /* A long text may be a secret, and would crowd out the fix. */
    return core_fail(CORE_ERR_SETTING, "%s=%.80s is not valid; it takes %s", setting->variable,
                     setting->kind == CORE_SETTING_TEXT ? "..." : text, accepted);
}

int core_setting_parse(const struct core_setting *setting, const char *text,
                       struct core_settings *out)
{
    return assign(setting, text, out) ? CORE_OK : refuse(setting, text);
}

bool core_setting_is_given(const struct core_setting *setting)
{
    const char *given = getenv(setting->variable);

    return given && given[strspn(given, " \t\r\n")];
}

int core_settings_load_over(const char *const *site_texts)
{
    int status = CORE_OK;

    for (size_t i = 0; i < core_setting_count; i++) {
        const struct core_setting *setting = &core_setting_table[i];
        const char *site = site_texts ? site_texts[i] : NULL;
        char copy[CORE_PROGRAMS_BYTES];

        if (core_setting_is_given(setting)) {
            int bytes = snprintf(copy, sizeof copy, "%s", getenv(setting->variable));
            const char *text = core_parse_trim(copy);

            origins[i] = CORE_FROM_USER;
            if ((size_t)bytes < sizeof copy && assign(setting, text, &core_settings))
                continue;
            if (status == CORE_OK)
                status = refuse(setting, text);
        } else {
            origins[i] = site ? CORE_FROM_SITE : CORE_FROM_DEFAULT;
        }
        assign(setting, site ? site : setting->default_text, &core_settings);
    }
    return status;
}

int core_settings_load(void)
{
    return core_settings_load_over(NULL);
}

enum core_origin core_setting_origin(const struct core_setting *setting)
{
    return origins[setting - core_setting_table];
}

uint64_t core_setting_digest(const struct core_setting *setting)
{
    return core_hash(0, (char *)&core_settings + setting->offset_bytes, setting->bytes);
}
