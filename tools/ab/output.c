#include "tools/ab/output.h"

#include <string.h>

enum { TEXT_EXAMPLES = 10 };

/* From best to worst. */
enum outcome { SAME, PARTLY_COMPARED, NOT_COMPARED, DIFFERENT };

static const char *const outcome_names[] = {"same", "partly compared", "not compared", "different"};

static const struct page_column example_columns[] = {{"line", "line", PAGE_COUNT},
                                                     {"left out", "left_out", PAGE_WORDS},
                                                     {"text", "text", PAGE_WORDS}};

static const char *words_in(const json_t *object, const char *key)
{
    const char *words = json_string_value(json_object_get(object, key));

    return words ? words : "";
}

static struct diff_files files_of(const struct ab_flags *flags, const struct ab_history *history,
                                  int side, size_t index)
{
    struct diff_files files = {tools_alloc(history->finished_count[side], sizeof(char *)),
                               history->finished_count[side]};

    for (size_t i = 0; i < files.count; i++)
        files.paths[i] = ab_trial_output(
            flags, tools_format("%s/%s", history->directory, history->finished[side][i]), index);
    return files;
}

static enum outcome outcome_of(const struct diff_result *result)
{
    if (result->difference)
        return DIFFERENT;
    if (result->obstacle)
        return NOT_COMPARED;
    return result->uncompared_lines > 0 ? PARTLY_COMPARED : SAME;
}

static const char *lines_text(size_t count)
{
    return tools_format("%zu line%s", count, count == 1 ? "" : "s");
}

static const char *about_file(const struct ab_history *history, const char *name,
                              const struct diff_result *result)
{
    if (result->difference)
        return tools_format("The output differs in %s of run %s: %s.", name,
                            history->finished[AB_SHIMMED][result->run], result->difference);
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
    return tools_format("The two sides agree in %s of %s; what varies in %zu more was not "
                        "compared.%s",
                        lines_text(result->lines - result->uncompared_lines), name,
                        result->uncompared_lines, moved);
}

static json_t *file_json(const struct ab_history *history, const char *name,
                         const struct diff_result *result)
{
    struct page_table examples =
        page_table_new(example_columns, CORE_LENGTH(example_columns), result->example_count);
    json_t *difference =
        result->difference
            ? json_pack("{ssso?ss?ss?}", "run", history->finished[AB_SHIMMED][result->run], "line",
                        result->line ? json_integer((json_int_t)result->line) : NULL, "stock",
                        result->stock ? page_plain(result->stock) : NULL, "pgshim",
                        result->pgshim ? page_plain(result->pgshim) : NULL)
            : NULL;

    for (size_t i = 0; i < result->example_count; i++)
        page_table_add(&examples, (union page_cell[]){
                                      {.number = (double)result->examples[i].line},
                                      {result->examples[i].is_partly_compared ? "each *" : "all"},
                                      {result->examples[i].text}});
    return json_pack("{ssssso?sIsIsIsIso}", "file", page_plain(name), "result",
                     outcome_names[outcome_of(result)], "difference", difference, "lines",
                     (json_int_t)result->lines, "ignored_lines", (json_int_t)result->ignored_lines,
                     "moved_lines", (json_int_t)result->moved_lines, "uncompared_lines",
                     (json_int_t)result->uncompared_lines, "uncompared",
                     page_table_json(&examples));
}

static const char *about_difference(const struct ab_history *history)
{
    return tools_format(
        "%s If it is harmless, see --rtol, --atol and --ignore. The output is in %s.",
        history->finished_count[AB_STOCK] == 1
            ? " With one stock run, nothing shows whether that varies without pgshim too."
            : "",
        history->directory);
}

static json_t *compare_all(const struct ab_flags *flags, const struct ab_history *history)
{
    const char *differences = "", *others = "";
    json_t *files = json_array();
    enum outcome worst = SAME;

    for (size_t i = 0; i < flags->output_count; i++) {
        const char *name = flags->outputs[i] ? flags->outputs[i] : "stdout";
        struct diff_rules rules = flags->rules;
        struct diff_result result;

        rules.any_order = !flags->outputs[i];
        diff_compare(&rules, files_of(flags, history, AB_STOCK, i),
                     files_of(flags, history, AB_SHIMMED, i), &result);
        if (outcome_of(&result) == SAME && !result.is_binary && result.lines == 0)
            result.obstacle = result.ignored_lines ? "all of it is ignored" : "it is empty";
        const char **sentences = result.difference ? &differences : &others;

        *sentences = tools_format("%s %s", *sentences, about_file(history, name, &result));
        json_array_append_new(files, file_json(history, name, &result));
        worst = outcome_of(&result) > worst ? outcome_of(&result) : worst;
    }
    const char *verdict = tools_format("%s%s%s", differences,
                                       worst == DIFFERENT ? about_difference(history) : "", others);

    return json_pack("{sssssssiso}", "result", outcome_names[worst], "verdict",
                     page_plain(verdict + 1), "flags", page_plain(flags->rules_text), "batch",
                     (int)history->batch + 1, "files", files);
}

static bool is_different(const json_t *output)
{
    return strcmp(words_in(output, "result"), outcome_names[DIFFERENT]) == 0;
}

bool ab_output_differs(const struct ab_history *history)
{
    return is_different(history->output);
}

void ab_output_lead(const struct ab_flags *flags, struct ab_history *history)
{
    json_int_t batch = json_integer_value(json_object_get(history->output, "batch"));

    if (history->output)
        history->comparison.lead = tools_format(
            "%s%s", batch > (json_int_t)history->batch ? "" : "From an earlier batch: ",
            words_in(history->output, "verdict"));
    else if (flags->output_count > 0)
        history->comparison.lead = "No output was compared.";
}

bool ab_output_compare(const struct ab_flags *flags, struct ab_history *history)
{
    bool can_compare = flags->output_count > 0 && history->finished_count[AB_STOCK] > 0 &&
                       history->finished_count[AB_SHIMMED] > 0;
    json_t *output = can_compare ? compare_all(flags, history) : NULL;
    bool differs = is_different(output);
    /* A wrong answer that came once is not undone by right ones. */
    bool earlier_stands =
        !output || (!differs && is_different(history->output) &&
                    !strcmp(words_in(history->output, "flags"), words_in(output, "flags")));

    json_decref(earlier_stands ? output : history->output);
    history->output = earlier_stands ? history->output : output;
    ab_output_lead(flags, history);
    return differs;
}

void ab_output_show(struct page *page, const struct ab_history *history)
{
    const json_t *files = json_object_get(history->output, "files");

    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i), *rows = json_object_get(file, "uncompared");
        json_int_t all = json_integer_value(json_object_get(file, "uncompared_lines"));
        size_t count = core_min(json_array_size(rows),
                                page->format == PAGE_TEXT ? TEXT_EXAMPLES : DIFF_MAX_EXAMPLES);
        struct page_table table =
            page_table_new(example_columns, CORE_LENGTH(example_columns), count);

        if (count == 0)
            continue;
        for (size_t at = 0; at < count; at++) {
            const json_t *row = json_array_get(rows, at);

            page_table_add(&table, (union page_cell[]){
                                       {.number = json_number_value(json_object_get(row, "line"))},
                                       {words_in(row, "left_out")},
                                       {words_in(row, "text")}});
        }
        page_heading(page, tools_format("Not compared in %s%s", words_in(file, "file"),
                                        all > (json_int_t)count
                                            ? tools_format(" (the first %zu of %lld lines)", count,
                                                           (long long)all)
                                            : ""));
        page_table_show(page, &table);
    }
}
