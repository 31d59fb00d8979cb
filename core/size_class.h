/* Sizes by factors of 8, for the report and for races. */
#pragma once

#include "core/util.h"

/* Class 0 is 0 bytes, class n ends at 8^n bytes, and the last has no end. */
enum { CORE_SIZE_CLASSES = 11 };

static inline uint64_t core_size_class_end(int size_class)
{
    return size_class == 0 ? 0 : (uint64_t)1 << 3 * size_class;
}

static inline int core_size_class_of(size_t bytes)
{
    int size_class = 0;

    while (size_class < CORE_SIZE_CLASSES - 1 && bytes > core_size_class_end(size_class))
        size_class++;
    return size_class;
}
