/* The kinds of processor for which the fastest way to copy differs. */
#pragma once

enum shm_cpu {
    SHM_CPU_OTHER = 1,
    SHM_CPU_INTEL,
    SHM_CPU_ICE_LAKE, /* or a later Intel server */
    SHM_CPU_AMD,
    SHM_CPU_ZEN_4,
    SHM_CPU_ZEN_5, /* or later */
};

enum shm_cpu shm_cpu(void);
