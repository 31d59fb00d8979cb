#include "tools/tune/table.h"

#include "core/text.h"
#include "tools/tune/rules.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct tune_table tune_table_open(const char *path)
{
    struct tune_table table = {.path = path};

    tools_require_writable(path);
    if (access(path, F_OK) != 0)
        return table;
    table.old_text = tools_read(path);
    if (*table.old_text &&
        group_routes_parse(path, tools_format("%s", table.old_text), &table.old) != CORE_OK)
        tools_die("will not overwrite %s", core_error_text());
    return table;
}

static bool is_only(struct group_range range, double value)
{
    return range.min == range.max && (double)range.min == value;
}

static bool is_replaced(const struct group_rule *rule, const struct sweep *sweep)
{
    unsigned measured = 0;

    for (size_t i = 0; i < sweep->count; i++)
        measured |= CORE_COLL_BIT(sweep->points[i].coll);
    return measured && (rule->collectives & ~measured) == 0 &&
           is_only(rule->hosts, sweep->points->hosts) &&
           is_only(rule->ranks_per_host, sweep->points->ranks_per_host);
}

static bool is_transport_replaced(const struct group_transport_rule *rule,
                                  const struct tune_transport *transport)
{
    return transport->mpi && strcmp(rule->mpi.text, transport->mpi) == 0 &&
           is_only(rule->ranks_per_host, transport->ranks_per_host);
}

/* The oldest that will do, since an earlier release may share the file. */
static int format_for(const struct group_routes *old, const struct tune_transport *transport)
{
    for (size_t i = 0; old && i < old->transport_count; i++)
        if (!is_transport_replaced(&old->transports[i], transport))
            return 2;
    return transport->winner.transport ? 2 : 1;
}

/* Keeps the user's comments, and the lines for other shapes, collectives and MPIs. */
static void write_old_lines(FILE *file, const struct tune_table *table, const struct sweep *sweep,
                            const struct tune_transport *transport)
{
    const struct group_routes *old = table->old;
    char *rest = table->old_text, *line;
    size_t rules = 0, transports = 0;
    int format = format_for(old, transport);

    for (size_t number = 1; (line = core_text_line(&rest)); number++) {
        if (rules < old->count && old->rules[rules].line == number &&
            is_replaced(&old->rules[rules++], sweep))
            continue;
        if (transports < old->transport_count && old->transports[transports].line == number &&
            is_transport_replaced(&old->transports[transports++], transport))
            continue;
        if (number == old->format_line && (size_t)format != old->format)
            fprintf(file, GROUP_ROUTES_MAGIC " %d%s%s\n", format, strchr(line, '#') ? " " : "",
                    strchrnul(line, '#'));
        else
            fprintf(file, "%s\n", line);
    }
}

void tune_table_write(struct tune_table *table, const struct sweep *sweep,
                      const struct tune_transport *transport)
{
    char *target = realpath(table->path, NULL);
    const char *draft = tools_format("%s.%d", target ? target : table->path, getpid());
    FILE *file = tools_create(draft);

    if (table->old) {
        write_old_lines(file, table, sweep, transport);
    } else {
        fprintf(file,
                GROUP_ROUTES_MAGIC " %d\n"
                                   "# For PGSHIM_ROUTES. The first rule that matches a call "
                                   "decides; see pgshim-routes(5).\n"
                                   "# After each measured rule: pgshim's engine, and its speed as "
                                   "a multiple of stock's.\n",
                format_for(NULL, transport));
        tune_rules_write_titles(file);
    }
    if (sweep->count > 0)
        tune_rules_write(file, sweep);
    if (transport->winner.transport)
        fprintf(file, GROUP_ROUTES_TRANSPORT " %s %d %s # %.2fx\n", transport->mpi,
                transport->ranks_per_host, mpi_tuning_text(&transport->winner).text,
                transport->speed);
    tools_close(file, draft);
    if (rename(draft, target ? target : table->path) != 0)
        tools_die("cannot rename %s: %m", draft);
    free(target);
    free(table->old);
}
