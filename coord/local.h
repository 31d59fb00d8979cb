/* The coordinator of a process that is alone. */
#pragma once

#include "core/coord.h"

/* It has no state, and needs no opening or closing. */
extern struct core_coord coord_local;
