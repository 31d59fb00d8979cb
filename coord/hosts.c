#include "coord/hosts.h"

#include "coord/job.h"
#include "core/parse.h"
#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define SEPARATORS BLANKS ","

enum { ENTRY_BYTES = CORE_HOST_BYTES + sizeof "[]:65535", MAX_DIGITS = 9 };

static int out_of_memory(void)
{
    return core_fail(CORE_ERR_MEMORY, "out of memory for the host list");
}

static int append(struct coord_hosts *hosts, const char *entry)
{
    if (hosts->count == COORD_MAX_RANKS)
        return core_fail(CORE_ERR_ARGUMENT, "the host list has more than %d places",
                         COORD_MAX_RANKS);
    if (!(hosts->at[hosts->count] = strdup(entry)))
        return out_of_memory();
    hosts->count++;
    return CORE_OK;
}

/* Reads digits, with the blanks around them. Returns how many, or 0 if they are no number. */
static int take_number(const char **at, long *out_number)
{
    const char *start = *at + strspn(*at, BLANKS);
    size_t digits = strspn(start, "0123456789");

    *out_number = strtol(start, NULL, 10);
    *at = start + digits + strspn(start + digits, BLANKS);
    return digits <= MAX_DIGITS ? (int)digits : 0;
}

/* Appends each name that "n[08-10,15]" stands for. A bracket in front holds an address. */
static int expand(struct coord_hosts *hosts, const char *word)
{
    const char *open = strchr(word, '['), *close = open ? strchr(open, ']') : NULL;
    bool has_range = close && open != word;
    int status = CORE_OK;

    if ((has_range ? (size_t)(open - word) : strlen(word)) >= ENTRY_BYTES)
        return core_fail(CORE_ERR_ARGUMENT, "'%.80s' is not a host name or an address", word);
    if (!has_range)
        return append(hosts, word);
    for (const char *at = open; status == CORE_OK && at != close;) {
        long first, last;

        at++;
        int width = take_number(&at, &first);
        bool is_sound = width > 0;

        last = first;
        if (*at == '-') {
            at++;
            is_sound &= take_number(&at, &last) > 0;
        }
        if (!is_sound || last < first || (at != close && *at != ','))
            return core_fail(CORE_ERR_ARGUMENT,
                             "'%.80s' is not a range of hosts such as node[01-04,07]", word);
        for (long number = first; status == CORE_OK && number <= last; number++) {
            char *name;

            if (asprintf(&name, "%.*s%0*ld%s", (int)(open - word), word, width, number, close + 1) <
                0)
                return out_of_memory();
            status = expand(hosts, name);
            free(name);
        }
    }
    return status;
}

/* Lists each host from `first` on `slots` times in a row. */
static int repeat(struct coord_hosts *hosts, int first, int slots)
{
    int count = hosts->count - first, status = CORE_OK;
    char **names = malloc((size_t)count * sizeof *names);

    if (!names)
        return out_of_memory();
    memcpy(names, hosts->at + first, (size_t)count * sizeof *names);
    hosts->count = first;
    for (int i = 0; i < count; i++) {
        for (int slot = 0; status == CORE_OK && slot < slots; slot++)
            status = append(hosts, names[i]);
        free(names[i]);
    }
    free(names);
    return status;
}

/* "slots=2" or "max_slots=8", of the hosts from `*first` on. That is -1 if slots has no hosts. */
static int take_attribute(struct coord_hosts *hosts, int *first, const char *name,
                          const char *value)
{
    static const char *const names[] = {"slots", "max_slots", NULL};
    long long number;
    int index, from = *first;

    if (!core_parse_choice(name, names, &index))
        return core_fail(CORE_ERR_ARGUMENT, "a host list takes slots=N, but not '%.40s=%.40s'",
                         name, value);
    if (!core_parse_int(value, &number) || number < 1 || number > COORD_MAX_RANKS)
        return core_fail(CORE_ERR_ARGUMENT, "%.40s=%.40s is not a number from 1 to %d", name, value,
                         COORD_MAX_RANKS);
    if (index == 1)
        return CORE_OK;
    if (from < 0)
        return core_fail(CORE_ERR_ARGUMENT, "slots=%.40s must follow a host, once, on its line",
                         value);
    *first = -1;
    return repeat(hosts, from, (int)number);
}

/* Cuts the next word off `*rest`, and says whether "=" follows it. Brackets hold a word together.
 */
static char *take_word(char **rest, bool *out_has_value)
{
    char *word = *rest + strspn(*rest, SEPARATORS), *end = word;

    while (*(end += strcspn(end, SEPARATORS "=[")) == '[')
        end += strcspn(end, "]");

    char *next = end + strspn(end, BLANKS);
    *out_has_value = *next == '=';
    *rest = *out_has_value ? next + 1 : end + (*end != '\0');
    *end = '\0';
    return word;
}

static int read_line(struct coord_hosts *hosts, char *line)
{
    int first = -1, status = CORE_OK;

    line[strcspn(line, "#")] = '\0';
    while (status == CORE_OK && line[strspn(line, SEPARATORS)]) {
        bool has_value;
        const char *word = take_word(&line, &has_value);

        if (has_value) {
            status = take_attribute(hosts, &first, word, take_word(&line, &has_value));
        } else {
            first = hosts->count;
            status = expand(hosts, word);
        }
    }
    return status;
}

int coord_hosts_read(const char *text, struct coord_hosts *out_hosts)
{
    char *copy = strdup(core_text_after_mark(text)), *rest = copy;

    *out_hosts = (struct coord_hosts){.at = malloc(COORD_MAX_RANKS * sizeof *out_hosts->at)};

    int status = copy && out_hosts->at ? CORE_OK : out_of_memory();
    for (char *line; status == CORE_OK && (line = core_text_line(&rest));)
        status = read_line(out_hosts, line);
    free(copy);
    if (status == CORE_OK && out_hosts->count == 0)
        return core_fail(CORE_ERR_ARGUMENT, "the host list is empty");
    return status;
}

void coord_hosts_free(struct coord_hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        free(hosts->at[i]);
    free(hosts->at);
}
