/* What this process holds, as /proc tells it. */
#pragma once

#include "tests/mpi/harness.h"

#include <dirent.h>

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

/* The mappings of files in /dev/shm that never had a name, as pgshim's segments are. */
static inline long measure_segments(long *out_count)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096], *end;
    unsigned long bytes = 0;

    REQUIRE(maps);
    *out_count = 0;
    while (fgets(line, sizeof(line), maps)) {
        if (strstr(line, " /dev/shm/#")) {
            ++*out_count;
            bytes -= strtoul(line, &end, 16);
            bytes += strtoul(end + 1, NULL, 16);
        }
    }
    fclose(maps);
    return (long)bytes;
}

static inline long segment_bytes(void)
{
    return measure_segments(&(long){0});
}

static inline long segment_count(void)
{
    long count;

    measure_segments(&count);
    return count;
}
