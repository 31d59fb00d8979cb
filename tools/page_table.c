/* A table in each format. Text and HTML round numbers and give units; CSV and JSON do neither. */
#include "tools/page.h"

#include <math.h>
#include <string.h>

struct page_table page_table_new(const struct page_column *columns, size_t column_count,
                                 size_t max_rows)
{
    return (struct page_table){
        .columns = columns,
        .column_count = column_count,
        .cells = tools_alloc(max_rows * column_count, sizeof(union page_cell)),
    };
}

void page_table_add(struct page_table *table, const union page_cell *row)
{
    memcpy(table->cells + table->row_count++ * table->column_count, row,
           table->column_count * sizeof *row);
}

static union page_cell cell_at(const struct page_table *table, size_t row, size_t column)
{
    return table->cells[row * table->column_count + column];
}

/* Line 0 holds the titles. */
static const char *readable(const struct page_table *table, size_t line, size_t column)
{
    if (line == 0)
        return table->columns[column].title;
    union page_cell cell = cell_at(table, line - 1, column);

    if (table->columns[column].unit != PAGE_WORDS)
        return page_number(cell.number, table->columns[column].unit);
    return cell.words ? page_plain(cell.words) : "";
}

void page_table_trim(struct page_table *table)
{
    struct page_column *columns = tools_alloc(table->column_count, sizeof *columns);

    for (size_t i = 0; i < table->column_count; i++) {
        bool has_value = false;

        columns[i] = table->columns[i];
        for (size_t row = 0; row < table->row_count; row++)
            has_value |= columns[i].unit == PAGE_WORDS ? cell_at(table, row, i).words != NULL
                                                       : isfinite(cell_at(table, row, i).number);
        if (!has_value)
            columns[i].title = NULL;
    }
    table->columns = columns;
}

static void show_text(FILE *file, const struct page_table *table)
{
    /* A cell longer than WIDEST pushes its own row only. The last column wraps, if it has room. */
    enum { WIDEST = 48, LINE_WIDTH = 120, LEAST_ROOM = 30 };
    size_t *widths = tools_alloc(table->column_count, sizeof *widths), last = 0;

    for (size_t column = 0; column < table->column_count; column++) {
        for (size_t line = 0; line <= table->row_count && table->columns[column].title; line++) {
            size_t letters = page_letters(readable(table, line, column));

            widths[column] = core_max(widths[column], core_min(letters, WIDEST));
            last = column;
        }
    }
    fputc('\n', file);
    for (size_t line = 0; line <= table->row_count; line++) {
        size_t owed = 0, start = 0; /* spaces are written only if something follows */

        for (size_t column = 0; column < table->column_count; column++) {
            if (!table->columns[column].title)
                continue;
            const char *text = readable(table, line, column);
            size_t padding = widths[column] - core_min(page_letters(text), widths[column]);
            size_t before = table->columns[column].unit == PAGE_WORDS ? 0 : padding;

            fprintf(file, "%*s", *text ? (int)(owed + before) : 0, "");
            if (column == last && start + LEAST_ROOM <= LINE_WIDTH)
                page_wrap(file, text, start, LINE_WIDTH - start);
            else
                fputs(text, file);
            owed = (*text ? padding - before : owed + padding) + 2;
            start += widths[column] + 2;
        }
        fputc('\n', file);
    }
}

/* Only long words are broken into lines. */
static const char *html_class(enum page_unit unit, const char *text)
{
    enum { LONG = 32 };

    if (unit != PAGE_WORDS)
        return " class=\"n\"";
    return page_letters(text) > LONG ? " class=\"long\"" : "";
}

static void show_html(FILE *file, const struct page_table *table)
{
    fputs("<div class=\"wide\"><table>\n", file);
    for (size_t line = 0; line <= table->row_count; line++) {
        const char *tag = line == 0 ? "th" : "td";

        fputs("<tr>", file);
        for (size_t column = 0; column < table->column_count; column++) {
            if (!table->columns[column].title)
                continue;
            const char *text = readable(table, line, column);

            fprintf(file, "<%s%s>%s</%s>", tag, html_class(table->columns[column].unit, text),
                    page_escape(text), tag);
        }
        fputs("</tr>\n", file);
    }
    fputs("</table></div>\n", file);
}

static void put_csv_words(FILE *file, const char *words)
{
    const char *text = page_plain(words), *start = text + strspn(text, " ");
    /* A spreadsheet would run these as formulas. */
    bool is_formula = *start && strchr("=+-@", *start);
    const char *quote = is_formula || strpbrk(text, ",;\"") ? "\"" : "";

    fprintf(file, "%s%s", quote, is_formula ? "'" : "");
    for (; *text; text++)
        fputs(*text == '"' ? "\"\"" : (char[]){*text, '\0'}, file);
    fputs(quote, file);
}

static void put_csv_cell(FILE *file, union page_cell cell, enum page_unit unit)
{
    if (unit == PAGE_WORDS)
        put_csv_words(file, cell.words ? cell.words : "");
    else if (isfinite(cell.number))
        fprintf(file, unit == PAGE_COUNT || unit == PAGE_BYTES ? "%.0f" : "%.9g", cell.number);
}

static void show_csv(FILE *file, const struct page_table *table)
{
    for (size_t line = 0; line <= table->row_count; line++) {
        const char *separator = "";

        for (size_t i = 0; i < table->column_count; i++) {
            if (!table->columns[i].key)
                continue;
            fputs(separator, file);
            separator = ",";
            if (line == 0)
                fputs(table->columns[i].key, file);
            else
                put_csv_cell(file, cell_at(table, line - 1, i), table->columns[i].unit);
        }
        fputc('\n', file);
    }
}

void page_table_show(struct page *page, const struct page_table *table)
{
    if (page->format == PAGE_TEXT)
        show_text(page->file, table);
    else if (page->format == PAGE_HTML)
        show_html(page->file, table);
    else if (page->format == PAGE_CSV && !page->has_table)
        show_csv(page->file, table);
    page->has_table = true;
}

static json_t *cell_json(union page_cell cell, enum page_unit unit)
{
    if (unit == PAGE_WORDS)
        return cell.words ? json_string(page_plain(cell.words)) : json_null();
    if (!isfinite(cell.number))
        return json_null();
    return unit == PAGE_COUNT ? json_integer(llround(cell.number)) : json_real(cell.number);
}

json_t *page_table_json(const struct page_table *table)
{
    json_t *rows = json_array();

    for (size_t row = 0; row < table->row_count; row++) {
        json_t *object = json_object();

        for (size_t i = 0; i < table->column_count; i++)
            if (table->columns[i].key)
                json_object_set_new(object, table->columns[i].key,
                                    cell_json(cell_at(table, row, i), table->columns[i].unit));
        json_array_append_new(rows, object);
    }
    return rows;
}
