/* What this process holds, as /proc tells it. */
#pragma once

#include "tests/mpi/harness.h"

#include <dirent.h>
#include <sys/mman.h>

static inline long count_entries(const char *path)
{
    DIR *directory = opendir(path);
    long count = 0;

    REQUIRE(directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static inline long open_descriptors(void)
{
    return count_entries("/proc/self/fd");
}

/* A number from a file of "Name: value" lines. */
static inline unsigned long proc_value(const char *path, const char *name, int base)
{
    FILE *file = fopen(path, "r");
    char line[4096];

    REQUIRE(file);
    do
        REQUIRE_THAT(fgets(line, sizeof(line), file), "%s has no %s", path, name);
    while (strncmp(line, name, strlen(name)) != 0);
    fclose(file);
    return strtoul(line + strlen(name), NULL, base);
}

static inline long private_kib(void)
{
    return (long)proc_value("/proc/self/status", "RssAnon:", 10);
}

/* What the host's ranks have reserved of the file in /dev/shm that never had a name: the arena. */
static inline long arena_bytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    size_t page_bytes = (size_t)getpagesize(), used_pages = 0;
    char line[4096], *end;

    REQUIRE(maps);
    while (fgets(line, sizeof(line), maps)) {
        if (!strstr(line, " /dev/shm/#"))
            continue;

        uintptr_t start = strtoul(line, &end, 16);
        size_t pages = (strtoul(end + 1, NULL, 16) - start) / page_bytes;
        unsigned char *is_there = allocate(pages);

        REQUIRE(mincore((void *)start, pages * page_bytes, is_there) == 0);
        for (size_t page = 0; page < pages; page++)
            used_pages += is_there[page] & 1;
        free(is_there);
    }
    fclose(maps);
    return (long)(used_pages * page_bytes);
}
