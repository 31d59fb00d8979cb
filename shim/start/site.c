#include "shim/start/site.h"

#include "core/log.h"
#include "core/program.h"
#include "core/site.h"
#include "group/routes.h"
#include "shim/report/destination.h"

#include <dlfcn.h>
#include <pthread.h>

enum { SHARED, ROUTES, REPORTING, FLAGS };
enum { LEFT_OUT = 1, STOCK = 2, USER_CHOSE = 4, MISTAKEN = 8 };

static bool is_left_out, keeps_stock;

static void read_file(void)
{
    Dl_info self;

    core_site_read(dladdr(&core_settings, &self) ? self.dli_fname : NULL);
}

void shim_site_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_file);
    (void)core_site_load();
}

/* Ranks may differ in who is left to stock MPI, but their files may not. */
static uint64_t digest_of_shared(void)
{
    uint64_t digest = core_site.is_unclear;

    for (size_t i = 0; i < core_setting_count; i++) {
        const struct core_setting *setting = &core_setting_table[i];
        const char *text = core_site.texts[i] ? core_site.texts[i] : setting->default_text;

        if (setting->kind == CORE_SETTING_PROGRAMS || setting == CORE_SETTING(engine))
            digest = core_hash(digest, text, strlen(text) + 1);
        else if (setting->shared)
            digest = core_mix(digest, core_setting_digest(setting));
    }
    return digest;
}

void shim_site_bring(struct shim_fact *out_facts)
{
    shim_site_load();
    (void)group_routes_load(); /* only the site's table can still be missing */

    enum core_origin engine = core_setting_origin(CORE_SETTING(engine));
    bool says_stock = engine == CORE_FROM_SITE && core_settings.engine == CORE_CHOICE_MPI;
    bool user_chose = engine == CORE_FROM_USER || core_setting_is_given(CORE_SETTING(include));

    out_facts[SHARED] = shim_fact(digest_of_shared());
    out_facts[ROUTES] = shim_fact(group_routes_digest(group_routes_table()));
    out_facts[REPORTING] = shim_fact(shim_report_kind() != SHIM_REPORT_OFF);
    out_facts[FLAGS] = shim_fact((core_site_leaves_out(core_program_name()) ? LEFT_OUT : 0U) |
                                 (says_stock ? STOCK : 0U) | (user_chose ? USER_CHOSE : 0U) |
                                 (core_site.mistake_count ? MISTAKEN : 0U));
}

/* Returns what the job goes without, or NULL. */
static const char *drop_differences(const struct shim_fact *facts)
{
    const char *lost = NULL;

    if (!shim_fact_is_agreed(facts[REPORTING])) {
        core_site_drop(CORE_SETTING(report));
        core_site_drop(CORE_SETTING(report_dir));
        lost = "report";
    }
    if (!shim_fact_is_agreed(facts[ROUTES])) {
        if (core_setting_origin(CORE_SETTING(routes)) == CORE_FROM_SITE)
            group_routes_unload();
        core_site_drop(CORE_SETTING(routes));
        lost = "route table";
    }
    if (!shim_fact_is_agreed(facts[SHARED])) {
        for (size_t i = 0; i < core_setting_count; i++)
            if (core_setting_table[i].shared)
                core_site_drop(&core_setting_table[i]);
        lost = "settings";
    }
    return lost;
}

static void warn(const char *lost, bool has_mistakes)
{
    const char *outcome = keeps_stock ? "the job goes on, with stock MPI" : "the job goes on";

    if (core_site.mistake_count)
        core_log(CORE_LOG_WARN, "%s (%s%s)", core_site.mistakes[0],
                 core_site.mistake_count > 1 ? "`pgshim info` lists more mistakes; " : "", outcome);
    else if (lost)
        core_log(CORE_LOG_WARN,
                 "%s: not all ranks get the same %s from this file, so none does; compare `pgshim "
                 "info` on the job's hosts (%s)",
                 core_site.path, lost, outcome);
    else if (has_mistakes)
        core_log(CORE_LOG_WARN,
                 "%s: another host finds a mistake in it; `pgshim info` there says which (%s)",
                 core_site.path, outcome);
}

void shim_site_settle(const struct shim_fact *facts, bool is_first_rank)
{
    uint64_t any = shim_fact_of_any(facts[FLAGS]);
    const char *lost = drop_differences(facts);

    /* Where files differ, a dropped setting may be what the site relies on. This never undoes a
     * forced engine: the handshake has seen that in every rank's environment. */
    keeps_stock = any & (LEFT_OUT | STOCK) ||
                  (!shim_fact_is_agreed(facts[SHARED]) && !(facts[FLAGS].value & USER_CHOSE));
    is_left_out = keeps_stock && !(any & STOCK);
    if (keeps_stock)
        core_settings.engine = CORE_CHOICE_MPI;
    if (is_first_rank)
        warn(lost, any & MISTAKEN);
}

bool shim_site_leaves_out(void)
{
    return is_left_out;
}

bool shim_site_keeps_stock(void)
{
    return keeps_stock;
}
