#include "group/routes.h"

#include "core/parse.h"
#include "core/site.h"
#include "core/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Spreadsheets put commas or semicolons between fields, and quotes around them. */
#define SEPARATORS " \t,;\""

enum field { COLLECTIVE, HOSTS, RANKS_PER_HOST, FROM, BELOW, ROUTE, FIELDS };

static struct group_routes *loaded;

static bool is_any(const char *word)
{
    return strcmp(word, "*") == 0;
}

static bool parse_count(const char *word, size_t *out_count)
{
    long long count;

    if (!core_parse_int(word, &count) || count < 1 || count > INT_MAX)
        return false;
    *out_count = (size_t)count;
    return true;
}

/* "4", "2-8", "16-" or "*". */
static bool parse_counts(char *word, struct group_range *out)
{
    char *dash = strchr(word, '-');

    *out = (struct group_range){1, INT_MAX};
    if (!dash)
        return is_any(word) || (parse_count(word, &out->min) && parse_count(word, &out->max));
    *dash = '\0';
    bool is_good = parse_count(word, &out->min) && (!dash[1] || parse_count(dash + 1, &out->max));

    *dash = '-';
    return is_good && out->min <= out->max;
}

/* Returns the first field that is wrong, or FIELDS. */
static enum field parse_rule(char *const *words, struct group_rule *rule)
{
    static const char *const routes[] = {"pgshim", "stock", "auto", "mpi", NULL};
    size_t below = 0;
    int route;

    if (!core_parse_collectives(is_any(words[COLLECTIVE]) ? "all" : words[COLLECTIVE],
                                &rule->collectives))
        return COLLECTIVE;
    if (!parse_counts(words[HOSTS], &rule->hosts))
        return HOSTS;
    if (!parse_counts(words[RANKS_PER_HOST], &rule->ranks_per_host))
        return RANKS_PER_HOST;
    if (!is_any(words[FROM]) && !core_parse_size(words[FROM], &rule->bytes.min))
        return FROM;
    if (!is_any(words[BELOW]) &&
        !(core_parse_size(words[BELOW], &below) && below > rule->bytes.min))
        return BELOW;
    rule->bytes.max = below ? below - 1 : SIZE_MAX;
    if (!core_parse_choice(words[ROUTE], routes, &route))
        return ROUTE;
    rule->stock = route % 2 == 1;
    return FIELDS;
}

unsigned group_routes_sized_collectives(void)
{
    unsigned set = 0;

    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        set |= core_coll_size_is_agreed(coll) ? CORE_COLL_BIT(coll) : 0;
    return set;
}

static int add_rule(struct group_routes *table, char *const *words, size_t count, size_t line)
{
    static const char *const expected[FIELDS] = {
        [COLLECTIVE] = "a collective, such as allreduce, or *",
        [HOSTS] = "a number of hosts, such as 4, 2-8, 16- or *",
        [RANKS_PER_HOST] = "a number of ranks a host, such as 4, 2-8, 16- or *",
        [FROM] = "a size, such as 0, 8192 or 8K",
        [BELOW] = "a size above the one before it, or *",
        [ROUTE] = "a route: stock or pgshim",
    };
    struct group_rule rule = {.line = line};

    if (count != FIELDS)
        return core_fail(CORE_ERR_SETTING,
                         "a rule has 6 fields (collective, hosts, ranks a host, from, below, "
                         "route), and this has %s",
                         count < FIELDS ? "fewer; is the file truncated?" : "more");
    enum field wrong = parse_rule(words, &rule);

    if (wrong != FIELDS)
        return core_fail(CORE_ERR_SETTING, "\"%.40s\" is not %s", words[wrong], expected[wrong]);
    if (group_rule_goes_by_size(&rule) && rule.collectives &&
        !(rule.collectives & group_routes_sized_collectives()))
        return core_fail(CORE_ERR_SETTING,
                         "no size is known to all ranks of %.40s, so its rule must go from 0 to *",
                         words[COLLECTIVE]);
    if (table->count == GROUP_ROUTES_MAX_RULES)
        return core_fail(CORE_ERR_SETTING, "the limit is %d rules", GROUP_ROUTES_MAX_RULES);
    table->rules[table->count++] = rule;
    return CORE_OK;
}

static int check_format(char *const *words, size_t count)
{
    static const char *const magic[] = {GROUP_ROUTES_MAGIC, NULL};
    size_t format;
    int index;

    if (count != 2 || !core_parse_choice(words[0], magic, &index) ||
        !parse_count(words[1], &format))
        return core_fail(CORE_ERR_SETTING,
                         "not a route table, which starts with \"" GROUP_ROUTES_MAGIC
                         " %d\"; `pgshim tune` writes one",
                         GROUP_ROUTES_FORMAT);
    if (format > GROUP_ROUTES_FORMAT)
        return core_fail(CORE_ERR_SETTING,
                         "format %zu is from a newer pgshim; this one reads format %d", format,
                         GROUP_ROUTES_FORMAT);
    return CORE_OK;
}

/* Returns the number of words before any comment, but at most FIELDS + 1. */
static size_t split(char *line, char **out_words)
{
    size_t count = 0;

    line[strcspn(line, "#")] = '\0';
    for (char *word; count <= FIELDS && (word = strsep(&line, SEPARATORS));)
        if (*word)
            out_words[count++] = word;
    return count;
}

static struct group_routes *new_table(size_t rules)
{
    return calloc(1, sizeof(struct group_routes) + rules * sizeof(struct group_rule));
}

int group_routes_parse(const char *path, char *text, struct group_routes **out_table)
{
    struct group_routes *table = new_table(GROUP_ROUTES_MAX_RULES);
    char *line, *words[FIELDS + 1];
    bool has_format = false;
    size_t number = 0;
    int status = CORE_OK;

    if (!table)
        return core_fail(CORE_ERR_MEMORY, "out of memory for %s", path);
    while (status == CORE_OK && (line = core_text_line(&text))) {
        size_t count = split(line, words);

        number++;
        if (count > 0)
            status =
                has_format ? add_rule(table, words, count, number) : check_format(words, count);
        has_format |= count > 0;
    }
    if (status == CORE_OK && has_format) {
        *out_table = table;
        return CORE_OK;
    }
    free(table);
    if (status == CORE_OK)
        return core_fail(CORE_ERR_SETTING, "%s is empty; `pgshim tune` writes a route table", path);
    return core_fail(status, "%s: line %zu: %s", path, number, core_error_text());
}

int group_routes_load(void)
{
    char *text = NULL;

    if (loaded || !*core_settings.routes)
        return CORE_OK;
    int status = core_text_read(core_settings.routes, GROUP_ROUTES_MAX_BYTES, &text);

    if (status == CORE_OK)
        status = group_routes_parse(core_settings.routes, text, &loaded);
    free(text);
    if (status == CORE_OK)
        return CORE_OK;
    status = core_fail(CORE_ERR_SETTING, "PGSHIM_ROUTES: %s", core_error_text());
    return core_site_excuse(CORE_SETTING(routes)) ? CORE_OK : status;
}

void group_routes_unload(void)
{
    free(loaded);
    loaded = NULL;
}

const struct group_routes *group_routes_table(void)
{
    return loaded;
}

uint64_t group_routes_digest(const struct group_routes *table)
{
    uint64_t digest = 0;

    for (size_t i = 0; table && i < table->count; i++) {
        const struct group_rule *rule = &table->rules[i];
        size_t meaning[] = {rule->collectives,        rule->stock,
                            rule->hosts.min,          rule->hosts.max,
                            rule->ranks_per_host.min, rule->ranks_per_host.max,
                            rule->bytes.min,          rule->bytes.max};

        for (size_t part = 0; part < CORE_LENGTH(meaning); part++)
            digest = core_hash(digest, &(size_t){meaning[part]}, sizeof(size_t));
    }
    return digest;
}

static bool holds(struct group_range range, size_t value)
{
    return value >= range.min && value <= range.max;
}

static bool suits(const struct group_rule *rule, size_t hosts, size_t ranks_per_host)
{
    return holds(rule->hosts, hosts) && holds(rule->ranks_per_host, ranks_per_host);
}

bool group_routes_cover(const struct group_routes *table, size_t hosts, size_t ranks_per_host)
{
    for (size_t i = 0; table && i < table->count; i++)
        if (suits(&table->rules[i], hosts, ranks_per_host))
            return true;
    return false;
}

int group_routes_select(const struct group_routes *table, size_t hosts, size_t ranks_per_host,
                        struct group_routes **out_rules)
{
    size_t needed = 0; /* rules after the last that says stock change nothing */

    for (size_t i = 0, suited = 0; table && i < table->count; i++) {
        if (!suits(&table->rules[i], hosts, ranks_per_host))
            continue;
        suited++;
        needed = table->rules[i].stock ? suited : needed;
    }
    *out_rules = NULL;
    if (needed == 0)
        return CORE_OK;
    struct group_routes *rules = *out_rules = new_table(needed);

    if (!rules)
        return core_fail(CORE_ERR_SYSTEM, "out of memory for the route table");
    for (size_t i = 0; rules->count < needed; i++)
        if (suits(&table->rules[i], hosts, ranks_per_host))
            rules->rules[rules->count++] = table->rules[i];
    return CORE_OK;
}

bool group_routes_say_stock(const struct group_routes *rules, enum core_coll coll, size_t bytes)
{
    /* A rank whose own part is empty goes with the others. */
    if (core_coll_has_edges(coll))
        bytes = core_max(bytes, 1);
    for (const struct group_rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        if ((rule->collectives & CORE_COLL_BIT(coll)) && holds(rule->bytes, bytes))
            return rule->stock;
    return false;
}

bool group_routes_go_by_size(const struct group_routes *rules, enum core_coll coll)
{
    for (const struct group_rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        if (rule->collectives & CORE_COLL_BIT(coll))
            return group_rule_goes_by_size(rule);
    return false;
}
