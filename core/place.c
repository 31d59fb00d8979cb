#include "core/place.h"

#include "core/settings.h"
#include "core/text.h"
#include "core/vendor.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CPUS = 8192, MASK_BITS = 512 };

static struct core_place here;

static uint64_t hash_file_identity(uint64_t hash, const char *path)
{
    struct stat status = {0};

    (void)stat(path, &status);
    hash = core_hash(hash, &status.st_dev, sizeof status.st_dev);
    return core_hash(hash, &status.st_ino, sizeof status.st_ino);
}

/* The first CPU of a list such as "0-7,64-71" if it holds all of `mask`, else -1. */
static int16_t domain_holding(const char *list, const cpu_set_t *mask, size_t mask_bytes)
{
    int outside = CPU_COUNT_S(mask_bytes, mask);

    for (const char *at = list; *at >= '0' && *at <= '9';) {
        char *end;
        size_t first = strtoul(at, &end, 10);
        size_t last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

        for (size_t cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++)
            outside -= CPU_ISSET_S(cpu, mask_bytes, mask) != 0;
        at = end + (*end == ',');
    }
    return (int16_t)(outside == 0 ? strtol(list, NULL, 10) : -1);
}

static void find_cpus(void)
{
    static const char *const lists[CORE_DOMAIN_COUNT] = {
        [CORE_DOMAIN_L3] = "cache/index3/shared_cpu_list",
        [CORE_DOMAIN_NUMA] = "node*/cpulist",
        [CORE_DOMAIN_SOCKET] = "topology/core_siblings_list",
    };
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    size_t any_cpu = 0;

    if (sched_getaffinity(0, sizeof mask, mask) != 0)
        memset(mask, 0xff, sizeof mask);
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask)) {
            here.cpus[cpu % MASK_BITS / 64] |= (uint64_t)1 << cpu % 64;
            any_cpu = cpu;
        }
    }
    for (size_t domain = 0; domain < CORE_DOMAIN_COUNT; domain++) {
        char pattern[PATH_MAX];
        glob_t found;

        here.domains[domain] = -1;
        snprintf(pattern, sizeof pattern, "/sys/devices/system/cpu/cpu%zu/%s", any_cpu,
                 lists[domain]);
        if (glob(pattern, 0, NULL, &found) != 0)
            continue;
        here.domains[domain] =
            domain_holding(core_text_peek("%s", found.gl_pathv[0]).text, mask, sizeof mask);
        globfree(&found);
    }
}

/* Notes the tightest quota from this process's cgroup up to the root of `mount`. */
static void find_quota(const char *mount, char *path, const char *quota_file,
                       const char *period_file)
{
    for (char *cut = path + strlen(path); cut; cut = strrchr(path, '/')) {
        char folder[PATH_MAX], *rest;

        *cut = '\0';
        snprintf(folder, sizeof folder, "%s%s", mount, path);

        struct core_page quota = core_text_peek("%s/%s", folder, quota_file);
        long quota_us = strtol(quota.text, &rest, 10);
        if (quota_us <= 0)
            continue;

        long period_us = period_file
                             ? strtol(core_text_peek("%s/%s", folder, period_file).text, NULL, 10)
                             : strtol(rest, NULL, 10);
        uint32_t cpus = (uint32_t)core_max(period_us > 0 ? (size_t)(quota_us / period_us) : 0, 1);

        if (here.quota_cpus == 0 || cpus < here.quota_cpus) {
            here.quota_cpus = cpus;
            here.cgroup = hash_file_identity(here.machine, folder);
        }
    }
}

static void find_cgroup(void)
{
    struct core_page list = core_text_peek("/proc/self/cgroup");
    char *rest = list.text;

    /* Lines are ID:CONTROLLERS:PATH, with no controllers under cgroup 2. */
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");

        if (line && !*controllers)
            find_quota("/sys/fs/cgroup", line, "cpu.max", NULL);
        for (char *name; line && (name = strsep(&controllers, ","));)
            if (strcmp(name, "cpu") == 0)
                find_quota("/sys/fs/cgroup/cpu", line, "cpu.cfs_quota_us", "cpu.cfs_period_us");
    }
}

static bool sees_gpu(const struct core_vendor_facts *vendor)
{
    return !vendor->unbuilt &&
           (core_settings.gpu == CORE_GPU_ON ||
            (core_settings.gpu == CORE_GPU_AUTO && access(vendor->device_file, F_OK) == 0));
}

static void find_place(void)
{
    struct core_page boot = core_text_peek("/proc/sys/kernel/random/boot_id");
    char name[HOST_NAME_MAX + 1] = "";
    const char *machine = boot.text[0] ? boot.text : name;

    gethostname(name, sizeof name - 1);
    memcpy(here.name, name, sizeof here.name - 1);
    here.machine = core_hash(0, machine, strlen(machine));
    /* A segment lives in /dev/shm and travels over a socket of the network namespace. */
    here.host = core_hash(here.machine, name, strlen(name));
    here.host = hash_file_identity(here.host, "/dev/shm");
    here.host = hash_file_identity(here.host, "/proc/self/ns/net");
    here.has_gpu = sees_gpu(&core_vendors[core_vendor_of_settings()]);
    find_cpus();
    find_cgroup();
}

const struct core_place *core_place_here(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_place);
    return &here;
}

bool core_place_is_crowded(const struct core_place *places, int size, int rank)
{
    const struct core_place *mine = &places[rank];
    uint64_t cpus[CORE_LENGTH(mine->cpus)] = {0};
    int neighbours = 0, same_mask = 0, all_cpus = 0, my_cpus = 0;
    uint32_t under_quota = 0;

    for (const struct core_place *place = places; place < places + size; place++) {
        if (place->machine != mine->machine)
            continue;
        neighbours++;
        same_mask += memcmp(place->cpus, mine->cpus, sizeof cpus) == 0;
        under_quota += mine->quota_cpus > 0 && place->cgroup == mine->cgroup;
        for (size_t word = 0; word < CORE_LENGTH(cpus); word++)
            cpus[word] |= place->cpus[word];
    }
    for (size_t word = 0; word < CORE_LENGTH(cpus); word++) {
        all_cpus += __builtin_popcountll(cpus[word]);
        my_cpus += __builtin_popcountll(mine->cpus[word]);
    }
    return neighbours > all_cpus || same_mask > my_cpus || under_quota > mine->quota_cpus;
}
