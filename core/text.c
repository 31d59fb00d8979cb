#include "core/text.h"

#include "core/format.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *core_text_after_mark(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";

    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}

int core_text_read(const char *path, size_t max_bytes, char **out_text)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return core_fail(CORE_ERR_SYSTEM, "cannot read %s: %m", path);
    char *text = malloc(max_bytes + 1);
    size_t bytes = text ? fread(text, 1, max_bytes + 1, file) : 0;
    int status = CORE_OK;

    if (!text || ferror(file))
        status = core_fail(CORE_ERR_SYSTEM, "cannot read %s: %m", path);
    else if (bytes > max_bytes)
        status = core_fail(CORE_ERR_ARGUMENT, "%s is larger than the limit of %s", path,
                           core_size_text(max_bytes).text);
    else if (memchr(text, '\0', bytes))
        status = core_fail(CORE_ERR_ARGUMENT,
                           "%s is binary or UTF-16; only UTF-8 or ASCII text can be read", path);
    fclose(file);
    if (status != CORE_OK) {
        free(text);
        return status;
    }
    text[bytes] = '\0';
    const char *start = core_text_after_mark(text);

    *out_text = memmove(text, start, strlen(start) + 1);
    return CORE_OK;
}

char *core_text_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");

    if (*line == '\0')
        return NULL;
    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

struct core_page core_text_peek(const char *path_format, ...)
{
    struct core_page page = {""};
    char path[PATH_MAX];
    va_list args;

    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return page;

    ssize_t bytes = read(fd, page.text, sizeof page.text - 1);
    if (bytes > 0 && page.text[bytes - 1] == '\n')
        page.text[bytes - 1] = '\0';
    close(fd);
    return page;
}
