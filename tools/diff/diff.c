/* The first stock run is the reference. The other stock runs mark what varies in it, and pgshim's
 * runs must then match the rest. */
#include "tools/diff/diff.h"

#include "tools/tools.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In units of the most that stock runs differ by: a timing may well be NEAR, seldom stays FAR,
 * and is never WILD. */
#define NEAR 1e2
#define FAR 1e3
#define WILD 1e9

struct doubt {
    struct diff_line line;
    const struct diff_field *ours;
    double distance;
    char pgshim[32];
};

struct diff {
    const struct diff_rules *rules;
    struct diff_result *result;
    struct diff_text reference;
    /* The forms that only other stock runs have, and the most that one run has of its own. */
    uint64_t *strays;
    size_t stray_count, most_strays;
    size_t run, run_count; /* of pgshim */
    size_t stock_count;
    bool any_varies; /* between stock runs */
    /* By field of the reference: the farthest other stock run, and the pgshim runs that are off. */
    double *spreads;
    uint16_t *mismatches;
    struct doubt *doubts;
    size_t doubt_count;
};

/* The first of each kind of mismatch in one run, and its lines with a new form or place. */
struct findings {
    const struct diff_line *changed, *missing, *extra;
    const struct diff_field *ours, *theirs; /* in `changed` */
    size_t strays, moved;
};

static struct diff_group start_of(const struct diff_text *text)
{
    return (struct diff_group){text, text->lines, 0};
}

static size_t index_of(const struct diff *diff, const struct diff_field *ours)
{
    return (size_t)(ours - diff->reference.fields);
}

/* Of two that are not equal, so above 0 even if a double cannot tell them apart. */
static double distance_between(const struct diff_field *a, const struct diff_field *b)
{
    double distance = fabs(a->value - b->value);

    return isfinite(distance) ? fmax(distance, DBL_EPSILON * fabs(a->value)) : INFINITY;
}

static void learn_group(struct diff *diff, const struct diff_group *ours,
                        const struct diff_group *theirs)
{
    const struct diff_tolerance *tolerance = &diff->rules->tolerance;
    uint32_t *partners = diff_pair(tolerance, ours, theirs);
    bool is_shuffled = ours->lines->is_shuffled;

    for (size_t row = 0; row < ours->count; row++)
        is_shuffled |= partners[row] != row;
    for (size_t column = 0; column < ours->lines->field_count; column++) {
        bool any_varies = false;

        for (size_t row = 0; row < ours->count; row++) {
            struct diff_field *field = &diff_fields(ours, row)[column];
            const struct diff_field *other = &diff_fields(theirs, partners[row])[column];
            double *spread = &diff->spreads[index_of(diff, field)];

            if (diff_equal(tolerance, field, other))
                continue;
            *spread = fmax(*spread, distance_between(field, other));
            field->varies = any_varies = diff->any_varies = true;
        }
        for (size_t row = 0; row < ours->count && any_varies; row++)
            diff_fields(ours, row)[column].column_varies = true;
    }
    for (size_t row = 0; row < ours->count; row++)
        ours->lines[row].is_shuffled = is_shuffled;
    free(partners);
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void learn(struct diff *diff, const struct diff_text *text)
{
    struct diff_group ours = start_of(&diff->reference), theirs = start_of(text);
    size_t strays = 0;

    diff->strays = tools_must(
        realloc(diff->strays, (diff->stray_count + text->line_count + 1) * sizeof *diff->strays));
    while (diff_text_next_groups(&ours, &theirs)) {
        diff->any_varies |= ours.count != theirs.count;
        if (ours.count == 0) {
            diff->strays[diff->stray_count++] = theirs.lines->form;
            strays += theirs.count;
        } else if (ours.count != theirs.count) {
            for (size_t row = 0; row < ours.count; row++)
                ours.lines[row].is_loose = true;
        } else if (!ours.lines->is_loose) {
            learn_group(diff, &ours, &theirs);
        }
    }
    diff->most_strays = core_max(diff->most_strays, strays);
}

enum weight { HARMLESS, DOUBTFUL, DIFFERENT };

/* Of a mismatch. Stock runs may agree on a short number by chance, and a timing is meant to change,
 * so it takes more evidence to blame those. */
static enum weight weigh(struct diff *diff, const struct diff_line *line,
                         const struct diff_field *ours, const struct diff_field *theirs)
{
    double spread = diff->spreads[index_of(diff, ours)], distance = distance_between(ours, theirs);

    if (distance <= NEAR * spread)
        return HARMLESS;
    if (isinf(distance))
        return DIFFERENT;
    /* Such a line may have the wrong partner. */
    if (ours->column_varies && line->is_shuffled)
        return DOUBTFUL;
    if (ours->varies ? distance > WILD * spread : ours->is_precise)
        return DIFFERENT;
    if (ours->is_time || (ours->varies ? distance <= FAR * spread : ours->column_varies))
        return DOUBTFUL;
    bool is_always_off = ++diff->mismatches[index_of(diff, ours)] == diff->run_count;

    return !diff->any_varies || (is_always_off && diff->stock_count >= DIFF_SURE_RUNS) ? DIFFERENT
                                                                                       : DOUBTFUL;
}

static void add_doubt(struct diff *diff, const struct diff_line *line, struct diff_field *ours,
                      const struct diff_text *text, const struct diff_field *theirs)
{
    diff->doubts = diff_with_room(diff->doubts, diff->doubt_count, sizeof *diff->doubts);
    struct doubt *doubt = &diff->doubts[diff->doubt_count++];

    *doubt =
        (struct doubt){.line = *line, .ours = ours, .distance = distance_between(ours, theirs)};
    memcpy(doubt->pgshim, text->bytes + theirs->at,
           core_min(theirs->bytes, sizeof doubt->pgshim - 1));
    ours->is_doubted = true;
}

static bool is_first(const struct diff_line *line, const struct diff_line *so_far)
{
    return !so_far || line->at < so_far->at;
}

static void judge_line(struct diff *diff, const struct diff_line *line,
                       const struct diff_text *text, const struct diff_field *theirs,
                       struct findings *findings)
{
    struct diff_field *ours = diff->reference.fields + line->first_field;

    for (size_t i = 0; i < line->field_count; i++) {
        if (diff_equal(&diff->rules->tolerance, &ours[i], &theirs[i]))
            continue;
        enum weight weight = weigh(diff, line, &ours[i], &theirs[i]);

        if (weight == DOUBTFUL && !ours[i].is_doubted)
            add_doubt(diff, line, &ours[i], text, &theirs[i]);
        if (weight != DIFFERENT || !is_first(line, findings->changed))
            continue;
        findings->changed = line;
        findings->ours = &ours[i];
        findings->theirs = &theirs[i];
    }
}

static void judge_group(struct diff *diff, const struct diff_group *ours,
                        const struct diff_group *theirs, struct findings *findings)
{
    bool may_move =
        diff->rules->any_order || ours->lines->is_shuffled || ours->count != theirs->count;
    uint32_t *partners = may_move ? diff_pair(&diff->rules->tolerance, ours, theirs) : NULL;
    bool *is_taken = tools_must(calloc(theirs->count + 1, sizeof *is_taken));

    for (size_t row = 0; row < ours->count; row++) {
        size_t partner = partners ? partners[row] : row;

        if (partner != DIFF_NO_PARTNER) {
            is_taken[partner] = true;
            findings->moved += partner != row && !ours->lines->is_shuffled;
            judge_line(diff, &ours->lines[row], theirs->text, diff_fields(theirs, partner),
                       findings);
        } else if (is_first(&ours->lines[row], findings->missing)) {
            findings->missing = &ours->lines[row];
        }
    }
    for (size_t row = 0; row < theirs->count; row++)
        if (!is_taken[row] && is_first(&theirs->lines[row], findings->extra))
            findings->extra = &theirs->lines[row];
    free(is_taken);
    free(partners);
}

static const char *quote_line(const struct diff_text *text, const struct diff_line *line)
{
    return line ? diff_text_quote(text, line->at, line->bytes) : NULL;
}

static const char *distance_of(double a, double b)
{
    if (!isfinite(a - b) || a == b)
        return "";
    return tools_format(" (%.1e apart, or %.1e relative)", fabs(a - b),
                        fabs(a - b) / fmax(fabs(a), fabs(b)));
}

/* Keeps the difference that comes first in any run. */
static void report(struct diff *diff, const struct diff_text *text, const struct findings *found)
{
    struct diff_result *result = diff->result;
    const struct diff_line *lone = found->missing ? found->missing : found->extra;
    bool is_value = found->changed && (!lone || found->changed->number <= lone->number);
    const struct diff_line *line = is_value ? found->changed : lone;

    if (!line || (result->difference && result->line <= line->number))
        return;
    result->line = line->number;
    result->run = diff->run;
    if (is_value) {
        result->stock = diff_text_quote(&diff->reference, found->ours->at, found->ours->bytes);
        result->pgshim = diff_text_quote(text, found->theirs->at, found->theirs->bytes);
        result->difference = tools_format(
            "line %zu has %s with stock and %s with pgshim%s, in \"%s\"", result->line,
            result->stock, result->pgshim, distance_of(found->ours->value, found->theirs->value),
            quote_line(&diff->reference, line));
        return;
    }
    result->stock = quote_line(&diff->reference, found->missing);
    result->pgshim = quote_line(text, found->extra);
    if (result->stock && result->pgshim)
        result->difference = tools_format("line %zu is \"%s\" with stock, and pgshim has \"%s\"",
                                          result->line, result->stock, result->pgshim);
    else
        result->difference =
            tools_format("only %s has line %zu, \"%s\"", result->stock ? "stock" : "pgshim",
                         result->line, result->stock ? result->stock : result->pgshim);
}

static void judge(struct diff *diff, const struct diff_text *text)
{
    struct diff_group ours = start_of(&diff->reference), theirs = start_of(text);
    struct findings findings = {0};
    const struct diff_line *stray = NULL;

    while (diff_text_next_groups(&ours, &theirs)) {
        if (ours.count > 0 && !ours.lines->is_loose) {
            judge_group(diff, &ours, &theirs, &findings);
        } else if (ours.count == 0 && (diff->stray_count == 0 ||
                                       !bsearch(&theirs.lines->form, diff->strays,
                                                diff->stray_count, sizeof(uint64_t), by_value))) {
            findings.strays += theirs.count;
            stray = is_first(theirs.lines, stray) ? theirs.lines : stray;
        }
    }
    /* A line with a host's name or a temporary file's is new in each run, stock's too. */
    if (stray && findings.strays > diff->most_strays && is_first(stray, findings.extra))
        findings.extra = stray;
    diff->result->moved_lines = core_max(diff->result->moved_lines, findings.moved);
    report(diff, text, &findings);
}

static int by_evidence(const void *first, const void *second, void *context)
{
    const struct doubt *a = first, *b = second;
    const struct diff *diff = context;
    int order =
        diff->mismatches[index_of(diff, b->ours)] - diff->mismatches[index_of(diff, a->ours)];

    if (order == 0)
        order = (a->distance < b->distance) - (a->distance > b->distance);
    return order ? order : (a->ours > b->ours) - (a->ours < b->ours);
}

static void list_doubts(struct diff *diff)
{
    if (diff->doubt_count > 0)
        qsort_r(diff->doubts, diff->doubt_count, sizeof *diff->doubts, by_evidence, diff);
    diff->result->doubt_count = diff->doubt_count;
    for (size_t i = 0; i < core_min(diff->doubt_count, DIFF_MAX_EXAMPLES); i++) {
        const struct doubt *doubt = &diff->doubts[i];

        diff->result->doubts[i] = (struct diff_doubt){
            doubt->line.number,
            diff_text_quote(&diff->reference, doubt->ours->at, doubt->ours->bytes),
            tools_format("%s", doubt->pgshim), quote_line(&diff->reference, &doubt->line)};
    }
}

static const char *with_stars(const struct diff_text *text, const struct diff_line *line)
{
    char *copy = memcpy(tools_must(malloc(line->bytes)), text->bytes + line->at, line->bytes);
    size_t from = 0, to = 0;

    for (size_t i = 0; i < line->field_count; i++) {
        const struct diff_field *field = &text->fields[line->first_field + i];
        size_t at = field->at - line->at;

        if (!field->varies)
            continue;
        memmove(copy + to, copy + from, at - from);
        to += at - from;
        copy[to++] = '*';
        from = at + field->bytes;
    }
    memmove(copy + to, copy + from, line->bytes - from);
    const char *quote =
        diff_text_quote(&(struct diff_text){.bytes = copy}, 0, to + line->bytes - from);

    free(copy);
    return quote;
}

static int by_place(const void *first, const void *second)
{
    const struct diff_line *a = first, *b = second;

    return (a->at > b->at) - (a->at < b->at);
}

/* Leaves the reference's lines in disorder. */
static void list_uncompared(struct diff_text *text, struct diff_result *result)
{
    size_t count = 0;

    for (const struct diff_line *line = text->lines; line < text->lines + text->line_count;
         line++) {
        bool is_listed = line->is_loose;

        for (size_t i = 0; i < line->field_count && !is_listed; i++)
            is_listed = text->fields[line->first_field + i].varies;
        if (is_listed)
            text->lines[count++] = *line;
    }
    qsort(text->lines, count, sizeof *text->lines, by_place);
    result->uncompared_lines = count;
    result->example_count = core_min(count, DIFF_MAX_EXAMPLES);
    for (size_t i = 0; i < result->example_count; i++) {
        const struct diff_line *line = &text->lines[i];

        result->examples[i] = (struct diff_example){
            line->number, line->is_loose ? quote_line(text, line) : with_stars(text, line),
            !line->is_loose};
    }
}

/* False if it is too large. */
static bool visit(struct diff *diff, const char *path,
                  void (*use)(struct diff *, const struct diff_text *))
{
    struct diff_text text = diff_text_open(path);
    bool fits = text.size <= DIFF_TEXT_MAX_BYTES;

    if (fits) {
        diff_text_cut(&text, diff->rules->ignored, diff->rules->ignored_count);
        use(diff, &text);
    }
    diff_text_close(&text);
    return fits;
}

static bool compare_texts(struct diff *diff, struct diff_files stock, struct diff_files pgshim)
{
    diff_text_cut(&diff->reference, diff->rules->ignored, diff->rules->ignored_count);
    diff->spreads = tools_must(calloc(diff->reference.field_count + 1, sizeof *diff->spreads));
    diff->mismatches =
        tools_must(calloc(diff->reference.field_count + 1, sizeof *diff->mismatches));
    for (size_t i = 1; i < stock.count; i++)
        if (!visit(diff, stock.paths[i], learn))
            return false;
    if (diff->stray_count > 0)
        qsort(diff->strays, diff->stray_count, sizeof *diff->strays, by_value);
    for (diff->run = 0; diff->run < pgshim.count; diff->run++)
        if (!visit(diff, pgshim.paths[diff->run], judge))
            return false;
    diff->result->lines = diff->reference.line_count;
    diff->result->ignored_lines = diff->reference.ignored_count;
    list_doubts(diff);
    list_uncompared(&diff->reference, diff->result);
    return true;
}

static const char *byte_at(const struct diff_text *text, size_t at)
{
    return at < text->size ? tools_format("0x%02x", (unsigned char)text->bytes[at]) : "the end";
}

/* True, with the difference in `result`, if some file's bytes are not the reference's. */
static bool find_other_bytes(const struct diff_text *reference, struct diff_files files,
                             struct diff_result *result)
{
    for (size_t i = 0; i < files.count && !result->difference; i++) {
        struct diff_text text = diff_text_open(files.paths[i]);
        size_t at = 0, shared = core_min(reference->size, text.size);

        while (at < shared && reference->bytes[at] == text.bytes[at])
            at++;
        if (at < core_max(reference->size, text.size)) {
            result->run = i;
            result->stock = byte_at(reference, at);
            result->pgshim = byte_at(&text, at);
            result->difference = tools_format(
                "byte %zu is %s with stock and %s with pgshim. It is %s, so no tolerance applies: "
                "this may be rounding, which a tool for its format could tell under --check",
                at + 1, result->stock, result->pgshim,
                reference->is_binary ? "binary" : "larger than 1 GiB");
        }
        diff_text_close(&text);
    }
    return result->difference;
}

static void compare_bytes(const struct diff_text *reference, struct diff_files stock,
                          struct diff_files pgshim, struct diff_result *result)
{
    *result = (struct diff_result){.is_binary = true};
    if (!find_other_bytes(reference, (struct diff_files){stock.paths + 1, stock.count - 1},
                          result)) {
        find_other_bytes(reference, pgshim, result);
        return;
    }
    *result = (struct diff_result){
        .is_binary = true,
        .obstacle = tools_format("it is %s, and its bytes differ between stock runs",
                                 reference->is_binary ? "binary" : "larger than 1 GiB")};
}

void diff_compare(const struct diff_rules *rules, struct diff_files stock, struct diff_files pgshim,
                  struct diff_result *out_result)
{
    struct diff diff = {.rules = rules,
                        .result = out_result,
                        .reference = diff_text_open(stock.paths[0]),
                        .run_count = pgshim.count,
                        .stock_count = stock.count};

    *out_result = (struct diff_result){0};
    if (diff.reference.is_binary || diff.reference.size > DIFF_TEXT_MAX_BYTES ||
        !compare_texts(&diff, stock, pgshim))
        compare_bytes(&diff.reference, stock, pgshim, out_result);
    diff_text_close(&diff.reference);
    free(diff.strays);
    free(diff.spreads);
    free(diff.mismatches);
    free(diff.doubts);
}
