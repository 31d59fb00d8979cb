#include "tools/tools.h"

#include "core/parse.h"
#include "core/text.h"

#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void tools_die(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fputs("pgshim: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(TOOLS_EXIT_ERROR);
}

void tools_require(int status)
{
    if (status != CORE_OK)
        tools_die("%s", core_error_text());
}

int tools_next_flag(const struct tools_command *command, int argc, char **argv, const char *letters,
                    const struct option *flags)
{
    int flag = getopt_long(argc, argv, letters, flags, NULL);

    if (flag == 'h') {
        fputs(command->help, stdout);
        exit(EXIT_SUCCESS);
    }
    if (flag == '?')
        tools_die("see `pgshim %s --help`", command->name);
    return flag;
}

int tools_int_flag(const char *flag, const char *text, int min, int max)
{
    long long value;

    if (!core_parse_int(text, &value) || value < min || value > max)
        tools_die("%s %s is not valid; it takes a whole number from %d to %d", flag, text, min,
                  max);
    return (int)value;
}

void *tools_must(void *memory)
{
    if (!memory)
        tools_die("out of memory");
    return memory;
}

static struct block {
    struct block *earlier;
    max_align_t data[];
} * latest;

void *tools_alloc(size_t count, size_t bytes)
{
    struct block *block = tools_must(calloc(1, sizeof *block + count * bytes));

    block->earlier = latest;
    latest = block;
    return block->data;
}

const void *tools_mark(void)
{
    return latest;
}

void tools_free_since(const void *mark)
{
    while (latest != mark) {
        struct block *block = latest;

        latest = block->earlier;
        free(block);
    }
}

char *tools_format(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, args) + 1;

    va_end(args);
    char *text = tools_alloc(bytes, 1);

    va_start(args, format);
    vsnprintf(text, bytes, format, args);
    va_end(args);
    return text;
}

char *tools_read(const char *path)
{
    char *text = NULL;

    tools_require(core_text_read(path, TOOLS_FILE_MAX_BYTES, &text));
    char *copy = tools_format("%s", text);

    free(text);
    return copy;
}

const char *tools_quote(char *const *words)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+=.,:/@%";
    size_t bytes = 1;

    for (char *const *word = words; *word; word++)
        bytes += strlen(*word) * strlen("'\\''") + strlen(" ''");
    char *line = tools_alloc(bytes, 1), *end = line;

    for (char *const *word = words; *word; word++) {
        const char *quote = **word && (*word)[strspn(*word, plain)] == '\0' ? "" : "'";

        end = stpcpy(stpcpy(end, word == words ? "" : " "), quote);
        for (const char *c = *word; *c; c++)
            end = stpcpy(end, *c == '\'' ? "'\\''" : (char[]){*c, '\0'});
        end = stpcpy(end, quote);
    }
    return line;
}

void tools_require_writable(const char *path)
{
    struct stat about;
    bool exists = stat(path, &about) == 0;

    if (exists && S_ISDIR(about.st_mode))
        tools_die("cannot write %s: it is a directory", path);
    if (access(exists ? path : dirname(tools_format("%s", path)), W_OK) != 0)
        tools_die("cannot write %s: %m", path);
}

const char *tools_identity_of(const char *path)
{
    struct stat about;
    const char *name = "";

    if (!path || strcmp(path, "-") == 0)
        return NULL;
    if (stat(path, &about) != 0) {
        name = basename(tools_format("%s", path));
        if (stat(dirname(tools_format("%s", path)), &about) != 0)
            return NULL;
    } else if (!S_ISREG(about.st_mode)) {
        return NULL;
    }
    return tools_format("%ju %ju %s", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino, name);
}

FILE *tools_create(const char *path)
{
    FILE *file = fopen(path, "we");

    if (!file)
        tools_die("cannot write %s: %m", path);
    return file;
}

void tools_close(FILE *file, const char *path)
{
    if (fflush(file) != 0 || ferror(file) || (file != stdout && fclose(file) != 0))
        tools_die("cannot write %s: %m", path);
}
