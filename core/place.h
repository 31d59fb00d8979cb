/* Where a rank runs. Ranks swap this at set-up to learn who shares what. */
#pragma once

#include "core/util.h"

/* From the nearest to the widest. */
enum core_domain { CORE_DOMAIN_L3, CORE_DOMAIN_NUMA, CORE_DOMAIN_SOCKET, CORE_DOMAIN_COUNT };

/* The start of it. */
struct core_host_name {
    char text[45];
};

struct core_place {
    uint64_t host;       /* equal for ranks that can share memory */
    uint64_t machine;    /* equal for ranks that share CPUs, as containers of one kernel do */
    uint64_t cgroup;     /* equal for ranks under one CPU quota */
    uint64_t cpus[8];    /* the affinity mask, modulo 512 */
    uint32_t quota_cpus; /* 0 without a quota */
    int16_t domains[CORE_DOMAIN_COUNT];       /* -1 unless the rank is bound inside one */
    bool has_gpu;                             /* it sees a GPU device file */
    char name[sizeof(struct core_host_name)]; /* for messages */
};

/* This process's, as at the first call. Thread-safe. */
const struct core_place *core_place_here(void);

/* Whether the ranks that share CPUs or a quota with `rank` outnumber them. */
bool core_place_is_crowded(const struct core_place *places, int size, int rank);
