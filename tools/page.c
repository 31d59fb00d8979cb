#include "tools/page.h"

#include <math.h>
#include <string.h>

enum { TEXT_WIDTH = 100 };

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1c2430;--soft:#5b6675;--rule:#dde2e8;--paper:#fff;"
    "--tint:#f2f5f9;--s0:#c9822b;--s1:#2166c4;--s2:#8a94a3}"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ee;--soft:#9aa5b4;--rule:#333c48;"
    "--paper:#14181e;--tint:#1e252e;--s0:#e0a152;--s1:#63a4f5}}"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1040px;margin:2em auto;padding:0 1em;overflow-wrap:anywhere}"
    "h1{font-size:1.5em}h2{font-size:1.15em;margin:1.6em 0 .3em}"
    ".verdict{font-size:1.1em;background:var(--tint);border-left:4px solid var(--s1);"
    "padding:.7em 1em}.warning{border-color:var(--s0);font-size:1em}"
    "pre{white-space:pre-wrap;color:var(--soft)}.wide{overflow-x:auto}"
    "table{border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums;"
    "overflow-wrap:normal;margin:.8em 0}"
    "th,td{padding:.3em .7em;border-bottom:1px solid var(--rule);text-align:left}"
    "th{color:var(--soft);vertical-align:bottom}.n{text-align:right}td{white-space:nowrap}"
    "td.long{white-space:normal;min-width:16em;overflow-wrap:anywhere}"
    "svg[viewBox]{max-width:100%;height:auto}svg text{font-size:13px;fill:var(--ink)}"
    "svg .soft{font-size:12px;fill:var(--soft)}.grid{stroke:var(--rule)}"
    ".margin{stroke:var(--ink)}.key{display:inline-block;margin-right:1.4em}"
    ".key::before{content:'';display:inline-block;width:.9em;height:.9em;margin-right:.4em;"
    "background:var(--key)}figure{margin:1.5em 0;font-size:13px}"
    ".bars{display:grid;grid-template-columns:fit-content(35%) 1fr;gap:8px 10px;"
    "align-items:center;text-align:right;margin:.8em 8em 0 0}.bars svg{overflow:visible}"
    "@media(max-width:600px){.bars{grid-template-columns:1fr;gap:3px;text-align:left}}";

void page_targets_settle(struct page_targets *targets)
{
    int on_stdout = 0;

    for (int format = 0; format < PAGE_FORMAT_COUNT; format++) {
        const char *path = targets->paths[format];

        if (path && strcmp(path, "-") == 0)
            on_stdout++;
        else if (path)
            tools_require_writable(path);
    }
    if (on_stdout > 1)
        tools_die("only one format can go to the output; name a file, as in --html=page.html");
    if (on_stdout == 0)
        targets->paths[PAGE_TEXT] = "-";
}

/* U+202A to U+202E and U+2066 to U+2069 would turn round the words and figures after them. */
static bool is_direction_mark(const unsigned char *c)
{
    return c[0] == 0xe2 && ((c[1] == 0x80 && c[2] >= 0xaa && c[2] <= 0xae) ||
                            (c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9));
}

const char *page_plain(const char *text)
{
    json_t *as_utf8 = json_string(text);
    char *plain = tools_format("%s", text);

    for (unsigned char *c = (unsigned char *)plain; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* the controls of Latin-1 */
            c[0] = c[1] = '?';
        else if (is_direction_mark(c))
            c[0] = c[1] = c[2] = '?';
        else if (*c < ' ' || *c == 0x7f)
            *c = strchr("\t\r\n", *c) ? ' ' : '?';
        else if (*c > 0x7f && !as_utf8)
            *c = '?';
    }
    json_decref(as_utf8);
    return plain;
}

json_t *page_parse_json(const char *path, const char *text, size_t flags)
{
    json_error_t error;
    json_t *root = json_loads(text, flags, &error);

    if (!root)
        core_error_set("%s is %s: line %d: %s", path,
                       (size_t)error.position >= strlen(text) ? "truncated" : "not valid JSON",
                       error.line, page_plain(error.text));
    return root;
}

const char *page_escape(const char *text)
{
    char *escaped = tools_alloc(strlen(text) + 1, strlen("&#NN;")), *end = escaped;

    for (const char *c = page_plain(text); *c; c++) {
        if (strchr("<>&\"'", *c))
            end += sprintf(end, "&#%d;", *c);
        else
            *end++ = *c;
    }
    return escaped;
}

static const char *after_letters(const char *plain, size_t count)
{
    for (; count > 0; count--)
        while ((*++plain & 0xc0) == 0x80)
            continue;
    return plain;
}

size_t page_letters(const char *plain)
{
    size_t count = 0;

    for (; *plain; plain = after_letters(plain, 1))
        count++;
    return count;
}

const char *page_shorten(const char *text, size_t max_letters)
{
    const char *plain = page_plain(text);
    size_t letters = page_letters(plain), tail = max_letters / 3;

    if (letters <= max_letters)
        return plain;
    return tools_format("%.*s...%s",
                        (int)(after_letters(plain, max_letters - tail - strlen("...")) - plain),
                        plain, after_letters(plain, letters - tail));
}

const char *page_count(double count, const char *noun)
{
    return tools_format("%.0f %s%s", count, noun, count == 1 ? "" : "s");
}

/* Three digits, or more before the point. */
static const char *with_unit(double number, const char *unit)
{
    int decimals = number >= 99.95 || number == 0 ? 0 : number >= 9.995 ? 1 : 2;

    return tools_format("%.*f %s", decimals, number, unit);
}

static const char *bytes_text(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;

    for (; bytes >= 1024 && unit + 1 < CORE_LENGTH(units); unit++)
        bytes /= 1024;
    return bytes == floor(bytes) ? tools_format("%.0f %s", bytes, units[unit])
                                 : with_unit(bytes, units[unit]);
}

static const char *seconds_text(double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;

    for (; seconds > 0 && seconds < 0.9995 && unit + 1 < CORE_LENGTH(units); unit++)
        seconds *= 1000;
    return with_unit(seconds, units[unit]);
}

static const char *amount_text(double amount)
{
    enum { MAX_DECIMALS = 6 };
    int decimals = 0;

    while (amount > 0 && amount * pow(10, decimals) < 99.95 && decimals < MAX_DECIMALS)
        decimals++;
    return tools_format("%.*f", decimals, amount);
}

const char *page_number(double number, enum page_unit unit)
{
    if (!isfinite(number))
        return "-";
    switch (unit) {
    case PAGE_BYTES:
        return bytes_text(number);
    case PAGE_SECONDS:
        return seconds_text(number);
    case PAGE_SHARE:
        return tools_format("%.1f%%", number * 100);
    case PAGE_CHANGE:
        return tools_format("%+.1f%%", number * 100);
    case PAGE_RATIO:
        return tools_format("%.2fx", number);
    case PAGE_GB_PER_S:
        return number > 0 && number < 1 ? with_unit(number * 1000, "MB/s")
                                        : with_unit(number, "GB/s");
    case PAGE_AMOUNT:
        return amount_text(number);
    default:
        return tools_format("%.0f", number);
    }
}

struct page page_open(enum page_format format, const char *path, const char *title)
{
    bool on_stdout = strcmp(path, "-") == 0;
    struct page page = {.format = format,
                        .file = on_stdout ? stdout : tools_create(path),
                        .path = on_stdout ? "the output" : path};

    if (format == PAGE_HTML)
        fprintf(page.file,
                "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                "<title>%s</title>\n<style>%s</style></head>\n<body><h1>%s</h1>\n",
                page_escape(title), style, page_escape(title));
    else if (format == PAGE_TEXT)
        fprintf(page.file, "%s\n", page_plain(title));
    return page;
}

void page_close(struct page *page)
{
    if (page->format == PAGE_HTML)
        fputs("</body></html>\n", page->file);
    tools_close(page->file, page->path);
}

void page_wrap(FILE *file, const char *text, size_t indent, size_t width)
{
    while (strnlen(text, width + 1) > width) {
        const char *space = memrchr(text, ' ', width + 1);

        if (!space && !(space = strchr(text, ' ')))
            break;
        fprintf(file, "%.*s\n%*s", (int)(space - text), text, (int)indent, "");
        text = space + 1;
    }
    fputs(text, file);
}

static void block(struct page *page, const char *tag, const char *text)
{
    if (page->format == PAGE_HTML) {
        fprintf(page->file, "<%s>%s</%.*s>\n", tag, page_escape(text), (int)strcspn(tag, " "), tag);
    } else if (page->format == PAGE_TEXT) {
        fputc('\n', page->file);
        page_wrap(page->file, page_plain(text), 0, TEXT_WIDTH);
        fputc('\n', page->file);
    }
}

void page_heading(struct page *page, const char *text)
{
    block(page, "h2", page->format == PAGE_TEXT ? tools_format("%s:", text) : text);
}

void page_paragraph(struct page *page, const char *text)
{
    block(page, "p", text);
}

void page_verdict(struct page *page, const char *text)
{
    block(page, "p class=\"verdict\"", text);
}

void page_warning(struct page *page, const char *text)
{
    block(page, "p class=\"verdict warning\"", text);
}

void page_code(struct page *page, const char *text)
{
    if (page->format == PAGE_TEXT)
        fprintf(page->file, "%s\n", page_plain(text));
    else
        block(page, "pre", text);
}
