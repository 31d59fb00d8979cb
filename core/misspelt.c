/* Variables that look like settings and are none. */
#include "core/log.h"
#include "core/settings.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NAME_BYTES = 64 };

static size_t edit_distance(const char *typed, const char *known)
{
    size_t row[NAME_BYTES], length = strlen(typed);

    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *known; known++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + ((typed[i - 1] | 0x20) != (*known | 0x20));

            diagonal = row[i];
            row[i] = core_min(replaced, core_min(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

bool core_settings_resembles(const char *name, const struct core_setting *setting)
{
    return edit_distance(name, setting->variable) <= 3 ||
           strcasestr(name, setting->variable + strlen("PGSHIM_"));
}

const char *core_settings_nearest(const char *name)
{
    const char *nearest = core_setting_table[0].variable;

    for (size_t i = 1; i < core_setting_count; i++)
        if (edit_distance(name, core_setting_table[i].variable) < edit_distance(name, nearest))
            nearest = core_setting_table[i].variable;
    return nearest;
}

void core_settings_warn_unknown(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        char name[NAME_BYTES];

        if (strncasecmp(*entry, "PGSHIM_", strlen("PGSHIM_")) != 0)
            continue;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);

        const char *nearest = core_settings_nearest(name);
        /* Job scripts may still set that one, and it would change nothing. */
        if (strcmp(name, nearest) != 0 && strcmp(name, "PGSHIM_SETUP_CALLS") != 0)
            core_log(CORE_LOG_WARN, "%s is not a setting; did you mean %s?", name, nearest);
    }
}
