#include "group/routes.h"

#include "core/parse.h"
#include "core/site.h"
#include "core/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Spreadsheets put commas or semicolons between fields, and quotes around them. */
#define SEPARATORS " \t,;\""

enum field { COLLECTIVE, HOSTS, RANKS_PER_HOST, FROM, BELOW, ROUTE, FIELDS };

static const char *const expected[FIELDS] = {
    [COLLECTIVE] = "a collective, such as allreduce, or *",
    [HOSTS] = "a number of hosts, such as 4, 2-8, 16- or *",
    [RANKS_PER_HOST] = "a number of ranks a host, such as 4, 2-8, 16- or *",
    [FROM] = "a size, such as 0, 8192 or 8K",
    [BELOW] = "a size above the one before it, or *",
    [ROUTE] = "a route: stock or pgshim",
};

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

/* The next word of the line, or "". */
static char *cut_word(char **rest)
{
    char *word = *rest + strspn(*rest, SEPARATORS), *end = word + strcspn(word, SEPARATORS);

    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

/* `rest` follows the line's first word. */
static int add_transport(struct group_routes *table, char *rest, size_t line)
{
    struct group_transport_rule rule = {.line = line};
    char *mpi = cut_word(&rest), *ranks = cut_word(&rest);

    if (table->format < 2)
        return core_fail(CORE_ERR_SETTING, "a transport line needs \"" GROUP_ROUTES_MAGIC
                                           " 2\" at the top of the file");
    for (size_t i = 0; mpi[i] && i + 1 < sizeof rule.mpi.text; i++)
        rule.mpi.text[i] = (char)tolower((unsigned char)mpi[i]);
    if (!mpi_has_transport(rule.mpi.text))
        return core_fail(CORE_ERR_SETTING,
                         "\"%.40s\" is not an MPI and its version, such as openmpi-4.1.4, "
                         "mpich-5.0.2-ch4:ofi or intel-2021.17",
                         mpi);
    if (!parse_counts(ranks, &rule.ranks_per_host))
        return core_fail(CORE_ERR_SETTING, "\"%.40s\" is not %s", ranks, expected[RANKS_PER_HOST]);
    if (mpi_tuning_parse(rest, &rule.tuning) != CORE_OK)
        return CORE_ERR_SETTING;
    if (!mpi_transport_suits(rule.tuning.transport, rule.mpi.text))
        return core_fail(CORE_ERR_SETTING, "%s is not a variable of %s",
                         rule.tuning.transport->knobs->variable, rule.mpi.text);
    if (table->transport_count == GROUP_ROUTES_MAX_TRANSPORTS)
        return core_fail(CORE_ERR_SETTING, "the limit is %d transport lines",
                         GROUP_ROUTES_MAX_TRANSPORTS);
    table->transports[table->transport_count++] = rule;
    return CORE_OK;
}

static int read_format(struct group_routes *table, char *const *words, size_t count, size_t line)
{
    static const char *const magic[] = {GROUP_ROUTES_MAGIC, NULL};
    size_t format;
    int index;

    if (count != 2 || !core_parse_choice(words[0], magic, &index) ||
        !parse_count(words[1], &format))
        return core_fail(CORE_ERR_SETTING,
                         "not a route table, which starts with \"" GROUP_ROUTES_MAGIC
                         " 1\" or 2; `pgshim tune` writes one");
    if (format > GROUP_ROUTES_FORMAT)
        return core_fail(CORE_ERR_SETTING,
                         "format %zu is from a newer pgshim; this one reads up to format %d",
                         format, GROUP_ROUTES_FORMAT);
    table->format = format;
    table->format_line = line;
    return CORE_OK;
}

static int add_line(struct group_routes *table, char *line, size_t number)
{
    char *words[FIELDS + 1];
    size_t count = 1;

    line[strcspn(line, "#")] = '\0';
    if (!*(words[0] = cut_word(&line)))
        return CORE_OK;
    if (table->format && strcasecmp(words[0], GROUP_ROUTES_TRANSPORT) == 0)
        return add_transport(table, line, number);
    while (count <= FIELDS && *(words[count] = cut_word(&line)))
        count++;
    return (table->format ? add_rule : read_format)(table, words, count, number);
}

static struct group_routes *new_table(size_t rules, size_t transports)
{
    struct group_routes *table = calloc(1, sizeof *table + rules * sizeof *table->rules +
                                               transports * sizeof *table->transports);

    if (table)
        table->transports = (void *)(table->rules + rules);
    return table;
}

int group_routes_parse(const char *path, char *text, struct group_routes **out_table)
{
    struct group_routes *table = new_table(GROUP_ROUTES_MAX_RULES, GROUP_ROUTES_MAX_TRANSPORTS);
    size_t number = 0;
    int status = CORE_OK;

    if (!table)
        return core_fail(CORE_ERR_MEMORY, "out of memory for %s", path);
    for (char *line; status == CORE_OK && (line = core_text_line(&text));)
        status = add_line(table, line, ++number);
    if (status == CORE_OK && table->format) {
        *out_table = table;
        return CORE_OK;
    }
    free(table);
    if (status == CORE_OK)
        return core_fail(CORE_ERR_SETTING, "%s is empty; `pgshim tune` writes a route table", path);
    return core_fail(status, "%s: line %zu: %s", path, number, core_error_text());
}

static int read_table(const char *path, struct group_routes **out_table)
{
    char *text = NULL;
    int status = core_text_read(path, GROUP_ROUTES_MAX_BYTES, &text);

    if (status == CORE_OK)
        status = group_routes_parse(path, text, out_table);
    free(text);
    return status;
}

int group_routes_own_tuning(struct mpi_tuning *out_tuning)
{
    char text[sizeof core_settings.transport];

    *out_tuning = (struct mpi_tuning){0};
    memcpy(text, core_settings.transport, sizeof text);
    if (!*text || core_parse_is_off(text) || mpi_tuning_parse(text, out_tuning) == CORE_OK)
        return CORE_OK;
    return core_fail(CORE_ERR_SETTING, "PGSHIM_TRANSPORT: %s", core_error_text());
}

int group_routes_load(void)
{
    int status = group_routes_own_tuning(&(struct mpi_tuning){0});

    if (status != CORE_OK || loaded || !*core_settings.routes)
        return status;
    status = read_table(core_settings.routes, &loaded);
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
    for (size_t i = 0; table && i < table->transport_count; i++) {
        const struct group_transport_rule *rule = &table->transports[i];
        char meaning[CORE_MESSAGE_BYTES];

        snprintf(meaning, sizeof meaning, "%s %zu %zu %s", rule->mpi.text, rule->ranks_per_host.min,
                 rule->ranks_per_host.max, mpi_tuning_text(&rule->tuning).text);
        digest = core_hash(digest, meaning, strlen(meaning) + 1);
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

const struct mpi_tuning *group_routes_tuning(const struct group_routes *table, const char *mpi_name,
                                             size_t ranks_per_host)
{
    for (size_t i = 0; table && i < table->transport_count; i++)
        if (strcmp(table->transports[i].mpi.text, mpi_name) == 0 &&
            holds(table->transports[i].ranks_per_host, ranks_per_host))
            return &table->transports[i].tuning;
    return NULL;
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
    struct group_routes *rules = *out_rules = new_table(needed, 0);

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
