#include "tools/ab/output.h"

#include <string.h>
#include <unistd.h>

enum { TEXT_EXAMPLES = 10, VERDICT_DOUBTS = 3 };

/* From best to worst. */
enum outcome { SAME, PARTLY_COMPARED, NOT_COMPARED, DOUBTFUL, DIFFERENT };

static const char *const outcome_names[] = {"same", "partly compared", "not compared", "doubtful",
                                            "different"};

static const struct page_column example_columns[] = {{"line", "line", PAGE_COUNT},
                                                     {"left out", "left_out", PAGE_WORDS},
                                                     {"text", "text", PAGE_WORDS}};

static const struct page_column doubt_columns[] = {{"line", "line", PAGE_COUNT},
                                                   {"stock", "stock", PAGE_WORDS},
                                                   {"pgshim", "pgshim", PAGE_WORDS},
                                                   {"text", "text", PAGE_WORDS}};

static const char *words_in(const json_t *object, const char *key)
{
    const char *words = json_string_value(json_object_get(object, key));

    return words ? words : "";
}

static struct diff_files files_of(const struct ab_flags *flags, const struct ab_batch *batch,
                                  int side, size_t index)
{
    struct diff_files files = {tools_alloc(batch->finished_count[side], sizeof(char *)),
                               batch->finished_count[side]};

    for (size_t i = 0; i < files.count; i++)
        files.paths[i] = ab_trial_output(
            flags, tools_format("%s/%s", batch->directory, batch->finished[side][i]), index);
    return files;
}

static enum outcome outcome_of(const struct diff_result *result)
{
    if (result->difference)
        return DIFFERENT;
    if (result->doubt_count > 0)
        return DOUBTFUL;
    if (result->obstacle)
        return NOT_COMPARED;
    return result->uncompared_lines > 0 ? PARTLY_COMPARED : SAME;
}

static const char *lines_text(size_t count)
{
    return tools_format("%zu line%s", count, count == 1 ? "" : "s");
}

static const char *about_doubts(const char *name, const struct diff_result *result)
{
    const char *text = tools_format("The output is doubtful in %s:", name);
    size_t count = core_min(result->doubt_count, VERDICT_DOUBTS);

    for (const struct diff_doubt *doubt = result->doubts; doubt < result->doubts + count; doubt++)
        text = tools_format("%s%s line %zu has %s with stock and %s with pgshim, in \"%s\"", text,
                            doubt > result->doubts ? ";" : "", doubt->line, doubt->stock,
                            doubt->pgshim, doubt->text);
    if (result->doubt_count > count)
        text = tools_format("%s; and %zu more", text, result->doubt_count - count);
    return tools_format("%s. A timing may differ so by chance. More runs can tell, and --ignore "
                        "leaves its line out.",
                        text);
}

static const char *about_file(const struct ab_batch *batch, const char *name,
                              const struct diff_result *result)
{
    if (result->difference)
        return tools_format("The output differs in %s of run %s: %s.", name,
                            batch->finished[AB_SHIMMED][result->run], result->difference);
    if (result->doubt_count > 0)
        return about_doubts(name, result);
    if (result->obstacle)
        return tools_format("Not compared: %s, since %s.", name, result->obstacle);
    if (result->is_binary)
        return tools_format("The two sides agree in every byte of %s.", name);
    const char *moved = result->moved_lines > 0
                            ? tools_format(" With pgshim, %s came in another order.",
                                           lines_text(result->moved_lines))
                            : "";

    if (result->uncompared_lines == 0)
        return tools_format("The two sides agree in %s (%s).%s", name, lines_text(result->lines),
                            moved);
    if (result->uncompared_lines == result->lines)
        return tools_format("In every line of %s something varies between stock runs. No "
                            "difference was found in the rest.%s",
                            name, moved);
    return tools_format("The two sides agree in %s of %s; what varies in %zu more was not "
                        "compared.%s",
                        lines_text(result->lines - result->uncompared_lines), name,
                        result->uncompared_lines, moved);
}

static json_t *file_json(const struct ab_batch *batch, const char *name,
                         const struct diff_result *result)
{
    struct page_table examples =
        page_table_new(example_columns, CORE_LENGTH(example_columns), result->example_count);
    size_t doubt_count = core_min(result->doubt_count, DIFF_MAX_EXAMPLES);
    struct page_table doubts =
        page_table_new(doubt_columns, CORE_LENGTH(doubt_columns), doubt_count);
    json_t *difference =
        result->difference
            ? json_pack("{ssso?ss?ss?}", "run", batch->finished[AB_SHIMMED][result->run], "line",
                        result->line ? json_integer((json_int_t)result->line) : NULL, "stock",
                        result->stock ? page_plain(result->stock) : NULL, "pgshim",
                        result->pgshim ? page_plain(result->pgshim) : NULL)
            : NULL;

    for (size_t i = 0; i < result->example_count; i++)
        page_table_add(&examples, (union page_cell[]){
                                      {.number = (double)result->examples[i].line},
                                      {result->examples[i].is_partly_compared ? "each *" : "all"},
                                      {result->examples[i].text}});
    for (const struct diff_doubt *doubt = result->doubts; doubt < result->doubts + doubt_count;
         doubt++)
        page_table_add(&doubts, (union page_cell[]){{.number = (double)doubt->line},
                                                    {doubt->stock},
                                                    {doubt->pgshim},
                                                    {doubt->text}});
    return json_pack("{ssssso?sIsIsIsIsosIso}", "file", page_plain(name), "result",
                     outcome_names[outcome_of(result)], "difference", difference, "lines",
                     (json_int_t)result->lines, "ignored_lines", (json_int_t)result->ignored_lines,
                     "moved_lines", (json_int_t)result->moved_lines, "uncompared_lines",
                     (json_int_t)result->uncompared_lines, "uncompared", page_table_json(&examples),
                     "doubtful_numbers", (json_int_t)result->doubt_count, "doubtful",
                     page_table_json(&doubts));
}

static const char *about_difference(const struct ab_batch *batch)
{
    return tools_format(
        "%s If it is harmless, see --rtol, --atol and --ignore. The output is in %s.",
        batch->finished_count[AB_STOCK] == 1
            ? " With one stock run, nothing shows whether that varies without pgshim too."
            : "",
        batch->directory);
}

static json_t *compare_all(const struct ab_flags *flags, const struct ab_batch *batch)
{
    const char *differences = "", *doubts = "", *others = "";
    json_t *files = json_array();
    enum outcome worst = SAME;

    for (size_t i = 0; i < flags->output_count; i++) {
        const char *name = flags->outputs[i] ? flags->outputs[i] : "stdout";
        struct diff_rules rules = flags->rules;
        struct diff_result result;

        rules.any_order = !flags->outputs[i];
        diff_compare(&rules, files_of(flags, batch, AB_STOCK, i),
                     files_of(flags, batch, AB_SHIMMED, i), &result);
        if (outcome_of(&result) == SAME && !result.is_binary && result.lines == 0)
            result.obstacle = result.ignored_lines ? "all of it is ignored" : "it is empty";
        const char **sentences = result.difference        ? &differences
                                 : result.doubt_count > 0 ? &doubts
                                                          : &others;

        *sentences = tools_format("%s %s", *sentences, about_file(batch, name, &result));
        json_array_append_new(files, file_json(batch, name, &result));
        worst = outcome_of(&result) > worst ? outcome_of(&result) : worst;
    }
    const char *verdict = tools_format(
        "%s%s%s%s", differences, worst == DIFFERENT ? about_difference(batch) : "", doubts, others);

    return json_pack("{sssssssiso}", "result", outcome_names[worst], "verdict",
                     page_plain(verdict + 1), "flags", page_plain(flags->rules_text), "batch",
                     (int)batch->index + 1, "files", files);
}

static bool has_outcome(const json_t *output, enum outcome outcome)
{
    return strcmp(words_in(output, "result"), outcome_names[outcome]) == 0;
}

bool ab_output_differs(const struct ab_history *history)
{
    return has_outcome(history->output, DIFFERENT);
}

bool ab_output_is_due(const struct ab_flags *flags, const struct ab_history *history)
{
    return flags->output_count > 0 &&
           strcmp(words_in(history->output, "flags"), page_plain(flags->rules_text)) != 0;
}

void ab_output_lead(const struct ab_flags *flags, struct ab_history *history)
{
    json_int_t batch = json_integer_value(json_object_get(history->output, "batch"));
    const char *lead = flags->output_count > 0 ? "No output was compared." : NULL;
    int unseen = history->uncompared_runs;

    if (history->output && batch > (json_int_t)history->now.index)
        lead = tools_format("%s%s", words_in(history->output, "verdict"),
                            history->late_doubt ? history->late_doubt : "");
    else if (history->output)
        lead = tools_format("From an earlier batch%s: %s",
                            ab_output_is_due(flags, history) ? ", with other flags" : "",
                            words_in(history->output, "verdict"));
    if (unseen > 0)
        lead = tools_format("%s%sThe output of %d pgshim run%s was never compared.",
                            lead ? lead : "", lead ? " " : "", unseen, unseen == 1 ? "" : "s");
    history->comparison.lead = lead;
}

static bool can_compare(const struct ab_flags *flags, const struct ab_batch *batch)
{
    for (size_t index = 0; index < flags->output_count; index++) {
        for (int side = 0; side < COMPARE_SIDES; side++) {
            struct diff_files files = files_of(flags, batch, side, index);

            while (files.count > 0)
                if (access(files.paths[--files.count], R_OK) != 0)
                    return false;
        }
    }
    return flags->output_count > 0 && batch->finished_count[AB_STOCK] > 0 &&
           batch->finished_count[AB_SHIMMED] > 0;
}

void ab_output_compare(const struct ab_flags *flags, struct ab_history *history,
                       struct ab_batch *batch)
{
    json_t *output = can_compare(flags, batch) ? compare_all(flags, batch) : NULL;
    bool differs = has_outcome(output, DIFFERENT);
    /* A wrong answer that came once is not undone by right ones. */
    bool earlier_stands =
        !output || (!differs && ab_output_differs(history) && !ab_output_is_due(flags, history));
    int unseen = output || !batch->wants_diff ? 0 : (int)batch->finished_count[AB_SHIMMED];

    if (batch != &history->now && has_outcome(output, DOUBTFUL))
        history->late_doubt = tools_format(" From a killed batch: %s", words_in(output, "verdict"));
    json_decref(earlier_stands ? output : history->output);
    history->output = earlier_stands ? history->output : output;
    history->uncompared_runs += unseen;
    batch->is_kept |= differs || unseen > 0;
    batch->is_settled = true;
}

/* A list of a file's JSON, of which the first column is a line's number. */
static void show_list(struct page *page, const json_t *file, const char *title, const char *key,
                      const char *count_key, const struct page_column *columns, size_t column_count)
{
    const json_t *rows = json_object_get(file, key);
    json_int_t all = json_integer_value(json_object_get(file, count_key));
    size_t count = core_min(json_array_size(rows),
                            page->format == PAGE_TEXT ? TEXT_EXAMPLES : DIFF_MAX_EXAMPLES);
    struct page_table table = page_table_new(columns, column_count, count);
    union page_cell *cells = tools_alloc(column_count, sizeof *cells);

    if (count == 0)
        return;
    for (size_t at = 0; at < count; at++) {
        const json_t *row = json_array_get(rows, at);

        cells[0].number = json_number_value(json_object_get(row, "line"));
        for (size_t i = 1; i < column_count; i++)
            cells[i] = (union page_cell){words_in(row, columns[i].key)};
        page_table_add(&table, cells);
    }
    page_heading(page,
                 tools_format("%s in %s%s", title, words_in(file, "file"),
                              all > (json_int_t)count
                                  ? tools_format(" (the first %zu of %lld)", count, (long long)all)
                                  : ""));
    page_table_show(page, &table);
}

void ab_output_show(struct page *page, const struct ab_history *history)
{
    const json_t *files = json_object_get(history->output, "files");

    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);

        show_list(page, file, "Doubtful", "doubtful", "doubtful_numbers", doubt_columns,
                  CORE_LENGTH(doubt_columns));
        show_list(page, file, "Not compared", "uncompared", "uncompared_lines", example_columns,
                  CORE_LENGTH(example_columns));
    }
}
