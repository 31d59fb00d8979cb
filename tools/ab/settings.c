#include "tools/ab/settings.h"

#include "core/parse.h"
#include "core/site.h"
#include "group/routes.h"
#include "tools/tools.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The others say what is written where, who may join, or how long to wait. One is a secret. */
static bool bears_on_runs(const struct core_setting *setting)
{
    const struct core_setting *const others[] = {CORE_SETTING(report), CORE_SETTING(report_dir),
                                                 CORE_SETTING(log),    CORE_SETTING(site_file),
                                                 CORE_SETTING(port),   CORE_SETTING(job_id),
                                                 CORE_SETTING(token),  CORE_SETTING(trust_network)};

    for (size_t i = 0; i < CORE_LENGTH(others); i++)
        if (setting == others[i])
            return false;
    return !setting->is_deadline;
}

/* NULL for the default. A route table goes by its rules, and not by its name. */
static const char *text_of(const struct core_setting *setting)
{
    const struct group_routes *table = group_routes_table();
    enum core_origin origin = core_setting_origin(setting);

    if (setting == CORE_SETTING(routes))
        return table ? tools_format("rules with the digest %016" PRIx64, group_routes_digest(table))
                     : NULL;
    if (origin == CORE_FROM_DEFAULT)
        return NULL;
    return core_parse_trim(tools_format("%s", origin == CORE_FROM_USER
                                                  ? getenv(setting->variable)
                                                  : core_site.texts[setting - core_setting_table]));
}

json_t *ab_settings_json(void)
{
    json_t *all = json_object();

    for (size_t i = 0; i < core_setting_count; i++) {
        const struct core_setting *setting = &core_setting_table[i];
        const char *text = bears_on_runs(setting) ? text_of(setting) : NULL;

        if (text)
            json_object_set_new(all, setting->variable, json_string(page_plain(text)));
    }
    return all;
}

void ab_settings_check(const char *path, const json_t *earlier)
{
    struct core_settings *values = tools_alloc(2, sizeof *values);

    for (size_t i = 0; json_is_object(earlier) && i < core_setting_count; i++) {
        const struct core_setting *setting = &core_setting_table[i];
        const char *there = json_string_value(json_object_get(earlier, setting->variable));
        const char *here = text_of(setting);

        if (!bears_on_runs(setting))
            continue;
        there = page_plain(there ? there : setting->default_text);
        here = page_plain(here ? here : setting->default_text);
        if (core_setting_parse(setting, there, &values[0]) != CORE_OK ||
            core_setting_parse(setting, here, &values[1]) != CORE_OK ||
            memcmp((char *)&values[0] + setting->offset_bytes,
                   (char *)&values[1] + setting->offset_bytes, setting->bytes) != 0)
            tools_die("%s is from another %s; give --resume another file\n  there: %s\n  here:  %s",
                      path, setting->variable, *there ? there : "none", *here ? here : "none");
    }
}
