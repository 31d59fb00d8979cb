#include "tools/settings.h"

#include "core/site.h"
#include "group/routes.h"
#include "tools/install.h"
#include "tools/page.h"
#include "tools/tools.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int tools_settings_load(void)
{
    core_site_read(tools_find_shim());

    int status = core_site_load();
    return status == CORE_OK ? group_routes_load() : status;
}

static void show(const char *label, const char *text)
{
    printf("  %-14s %s\n", label, page_plain(text));
}

/* Staff can write where their users cannot, so the mode counts too. */
static const char *about_folder(const char *path)
{
    struct stat about;

    if (stat(path, &about) != 0 || (S_ISDIR(about.st_mode) && access(path, W_OK | X_OK) != 0))
        return tools_format("cannot be written: %s", strerror(errno));
    if (!S_ISDIR(about.st_mode))
        return "is not a folder";
    if (!(about.st_mode & S_IWOTH))
        return "can be written, but not by every user; for that, `chmod 1777` it";
    return about.st_mode & S_ISVTX ? "can be written by every user"
                                   : "lets users remove each other's reports; `chmod 1777` it";
}

static void show_site(void)
{
    puts("\nThe site's settings");
    show("file", !*core_site.path   ? "none is read"
                 : core_site.exists ? core_site.path
                                    : tools_format("none; it would be %s", core_site.path));
    for (size_t i = 0; i < core_min(core_site.mistake_count, CORE_SITE_MAX_MISTAKES); i++)
        show("mistake", core_site.mistakes[i]);
    if (core_site.mistake_count > CORE_SITE_MAX_MISTAKES)
        show("mistake", tools_format("%zu more", core_site.mistake_count - CORE_SITE_MAX_MISTAKES));
    if (core_site.is_unclear)
        show("programs", "all are left out until that is mended");
    if (*core_settings.report_dir)
        show("reports", tools_format("%s %s", core_settings.report_dir,
                                     about_folder(core_settings.report_dir)));
}

static void show_value(const struct core_setting *setting)
{
    size_t index = (size_t)(setting - core_setting_table);
    enum core_origin origin = core_setting_origin(setting);
    const char *text = core_site.texts[index];
    const char *place = tools_format("%s, line %zu", core_site.path, core_site.lines[index]);

    if (origin == CORE_FROM_USER)
        printf(" is now %s, from the environment",
               setting == CORE_SETTING(token) ? "set" : page_plain(getenv(setting->variable)));
    if (origin == CORE_FROM_SITE)
        printf(" is now %s, from %s", *text ? page_plain(text) : "empty", page_plain(place));
    else if (text)
        printf("\n      The environment overrides %s, from %s.", *text ? page_plain(text) : "empty",
               page_plain(place));
}

void tools_settings_show(void)
{
    show_site();
    puts("\nSettings");
    for (size_t i = 0; i < core_setting_count; i++) {
        const struct core_setting *setting = &core_setting_table[i];
        char accepted[256];

        core_setting_describe(setting, accepted, sizeof accepted);
        printf("  %s (default: %s%s)", setting->variable,
               *setting->default_text ? setting->default_text : "unset",
               setting->shared ? "; the same on all ranks" : "");
        show_value(setting);
        printf("\n      %s\n", setting->help);
        if (setting->kind == CORE_SETTING_CHOICE)
            printf("      It takes %s.\n", accepted);
    }
}
