#include "core/site.h"

#include "core/conf.h"
#include "core/parse.h"
#include "core/text.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct core_site core_site;

static size_t index_of(const struct core_setting *setting)
{
    return (size_t)(setting - core_setting_table);
}

static void note_mistake(size_t line)
{
    size_t count = core_site.mistake_count++;

    if (line)
        core_error_set("%s: line %zu: %s", core_site.path, line, core_error_text());
    if (count < CORE_SITE_MAX_MISTAKES)
        snprintf(core_site.mistakes[count], CORE_MESSAGE_BYTES, "%s", core_error_text());
}

static const char *without_prefix(const char *name)
{
    bool has_prefix = strncmp(name, "PGSHIM_", 7) == 0 || strncmp(name, "PG_", 3) == 0;

    return has_prefix ? strchr(name, '_') + 1 : name;
}

static const struct core_setting *find(const char *key)
{
    for (size_t i = 0; i < core_setting_count; i++)
        if (strcmp(without_prefix(key), without_prefix(core_setting_table[i].variable)) == 0)
            return &core_setting_table[i];
    return NULL;
}

static enum core_conf_key classify(const char *key)
{
    const struct core_setting *setting = find(key);

    if (!setting)
        return CORE_CONF_UNKNOWN;
    return setting->kind == CORE_SETTING_PROGRAMS || setting->kind == CORE_SETTING_COLLECTIVES
               ? CORE_CONF_LIST
               : CORE_CONF_SINGLE;
}

/* Opening a pipe or a device could wait for ever. */
static int require_plain_file(const char *path)
{
    struct stat about;

    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode))
        return core_fail(CORE_ERR_SETTING, "%s is not a plain file", path);
    return CORE_OK;
}

/* Static for their size. */
static struct core_settings parsed, other;

/* Whether `text` means the same as what is in `parsed`. */
static bool is_same(const struct core_setting *setting, const char *text)
{
    return core_setting_parse(setting, text, &other) == CORE_OK &&
           memcmp((char *)&parsed + setting->offset_bytes, (char *)&other + setting->offset_bytes,
                  setting->bytes) == 0;
}

/* Refuses a value in `parsed` that is valid, but could stop a job that would run without it. */
static int require_harmless(const struct core_setting *setting)
{
    if (is_same(setting, setting->default_text))
        return CORE_OK;
    if (setting->is_users_own)
        return core_fail(CORE_ERR_SETTING, "%s can stop a job, so only the environment may set it",
                         setting->variable);
    if (setting == CORE_SETTING(engine) && parsed.engine != CORE_CHOICE_MPI)
        return core_fail(CORE_ERR_SETTING, "a forced engine stops the jobs that lack it, so here "
                                           "PGSHIM_ENGINE takes only auto or mpi");
    if (setting == CORE_SETTING(routes))
        return require_plain_file(parsed.routes);
    if (!setting->is_deadline)
        return CORE_OK;

    double given_s = *(double *)((char *)&parsed + setting->offset_bytes);
    if (given_s > 0 && given_s < *(double *)((char *)&other + setting->offset_bytes))
        return core_fail(CORE_ERR_SETTING, "a short %s can stop a job, so here it takes %s or more",
                         setting->variable, setting->default_text);
    return CORE_OK;
}

/* Lists of programs add up, and a path starts from the file's folder. Free the result. */
static char *complete(const struct core_setting *setting, const char *value)
{
    const char *before = core_site.texts[index_of(setting)];
    bool is_path = setting == CORE_SETTING(routes) || setting == CORE_SETTING(report_dir);
    char *text;
    int bytes;

    if (setting->kind == CORE_SETTING_PROGRAMS && before && *before)
        bytes = asprintf(&text, "%s, %s", before, value);
    else if (is_path && *value != '/' && !core_parse_is_off(value))
        bytes = asprintf(&text, "%.*s%s", (int)(strrchr(core_site.path, '/') + 1 - core_site.path),
                         core_site.path, value);
    else
        bytes = asprintf(&text, "%s", value);
    return bytes < 0 ? NULL : text;
}

static int parse(const struct core_setting *setting, const char *value, const char *text)
{
    if (!text)
        return core_fail(CORE_ERR_MEMORY, "out of memory");
    if (!setting->is_users_own && (*value == '~' || strpbrk(value, "$`")))
        return core_fail(CORE_ERR_SETTING, "no shell expands %.80s here; write it out", value);
    if (setting == CORE_SETTING(report_dir) && core_parse_bool(value, &(bool){false}) &&
        !core_parse_is_off(value))
        return core_fail(CORE_ERR_SETTING, "PGSHIM_REPORT_DIR takes a folder, or off");
    return core_setting_parse(setting, text, &parsed);
}

static int take(const struct core_conf_entry *entry)
{
    const struct core_setting *setting = find(entry->key);
    char name[sizeof entry->key];

    if (!setting) {
        snprintf(name, sizeof name, "PGSHIM_%.50s", without_prefix(entry->key));
        core_site.is_unclear |= core_settings_resembles(name, CORE_SETTING(include)) ||
                                core_settings_resembles(name, CORE_SETTING(exclude)) ||
                                core_settings_resembles(name, CORE_SETTING(engine));
        return core_fail(CORE_ERR_SETTING, "%s is not a setting; did you mean %s?", entry->key,
                         core_settings_nearest(name));
    }

    bool is_list = setting->kind == CORE_SETTING_PROGRAMS;
    if (!*entry->value && !is_list)
        return CORE_OK;

    size_t index = index_of(setting);
    char *text = complete(setting, entry->value), *before = core_site.texts[index];
    int status = parse(setting, entry->value, text);

    core_site.is_unclear |= status != CORE_OK && (is_list || setting == CORE_SETTING(engine));
    if (status != CORE_OK || (status = require_harmless(setting)) != CORE_OK) {
        free(text);
        return status;
    }
    if (before && !is_list && !is_same(setting, before))
        status = core_fail(CORE_ERR_SETTING, "%s has another value in line %zu; this one is used",
                           setting->variable, core_site.lines[index]);
    free(before);
    core_site.texts[index] = text;
    core_site.lines[index] = entry->line;
    return status;
}

/* Makes the path absolute and plain, as far as it exists. */
static void set_path(const char *folder, const char *name)
{
    char path[PATH_MAX + 256], resolved[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    snprintf(core_site.path, sizeof core_site.path, "%.3800s/%.255s",
             realpath(path, resolved) ? resolved : path, slash + 1);
}

static void locate(const char *library, const char *named)
{
    char resolved[PATH_MAX];

    if (*named && !core_parse_is_off(named))
        set_path(*named == '/' ? "" : ".", named + (*named == '/'));
    else if (!*named && library && realpath(library, resolved))
        set_path(dirname(resolved), PGSHIM_SITE_FROM_LIBDIR);
}

void core_site_read(const char *library)
{
    struct core_conf conf = {.classify = classify};
    struct core_conf_entry entry;
    struct stat about;
    char *text;

    for (size_t i = 0; i < core_setting_count; i++)
        free(core_site.texts[i]);
    memset(&core_site, 0, sizeof core_site);
    (void)core_settings_load();
    locate(library, core_settings.site_file);
    if (!*core_site.path || (!*core_settings.site_file && lstat(core_site.path, &about) != 0 &&
                             (errno == ENOENT || errno == ENOTDIR)))
        return;
    core_site.exists = true;
    if (require_plain_file(core_site.path) != CORE_OK ||
        core_text_read(core_site.path, CORE_SITE_MAX_BYTES, &text) != CORE_OK) {
        core_site.is_unclear = true;
        note_mistake(0);
        return;
    }
    for (conf.rest = text; core_conf_next(&conf, &entry);)
        if (take(&entry) != CORE_OK)
            note_mistake(entry.line);
    free(text);
}

int core_site_load(void)
{
    const char *texts[CORE_SETTING_COUNT];

    memcpy(texts, core_site.texts, sizeof texts);
    /* What the user asks for also wins over other settings of the file that would undo it. */
    if (core_setting_is_given(CORE_SETTING(include)))
        texts[CORE_SETTING_INDEX_engine] = texts[CORE_SETTING_INDEX_exclude] = NULL;
    if (core_setting_is_given(CORE_SETTING(report_dir)))
        texts[CORE_SETTING_INDEX_report] = NULL;

    int status = core_settings_load_over(texts);
    if (core_settings.engine != CORE_CHOICE_SHM)
        return status;
    texts[CORE_SETTING_INDEX_shm_max_bytes] = NULL;
    return core_settings_load_over(texts);
}

void core_site_drop(const struct core_setting *setting)
{
    char **text = &core_site.texts[index_of(setting)];

    if (!*text)
        return;
    free(*text);
    *text = NULL;
    (void)core_site_load();
}

bool core_site_excuse(const struct core_setting *setting)
{
    if (core_setting_origin(setting) != CORE_FROM_SITE)
        return false;
    note_mistake(core_site.lines[index_of(setting)]);
    core_site_drop(setting);
    return true;
}

bool core_site_leaves_out(const char *program)
{
    bool is_included, is_excluded;

    if (core_setting_origin(CORE_SETTING(engine)) == CORE_FROM_USER)
        return false;
    if (core_site.is_unclear && core_setting_origin(CORE_SETTING(include)) != CORE_FROM_USER)
        return true;
    core_parse_programs(core_settings.include, program, &is_included);
    core_parse_programs(core_settings.exclude, program, &is_excluded);
    return !is_included || is_excluded;
}

static void set_unless_given(const struct core_setting *setting, const char *text)
{
    if (!core_setting_is_given(setting))
        setenv(setting->variable, text, 1);
}

void core_site_overrule(void)
{
    set_unless_given(CORE_SETTING(include), "all");
    set_unless_given(CORE_SETTING(report), "off");
    set_unless_given(CORE_SETTING(time_all), "0");
    set_unless_given(CORE_SETTING(hang_warn_s), "0");
}
