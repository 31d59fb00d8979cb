/* What forked ranks share: a coordinator, a barrier and a few words. */
#pragma once

#include "core/coord.h"

#include <stdatomic.h>

/* Before the ranks are forked. Replaces the last board. */
void board_open(int size);

struct core_coord board_coord(int rank);

void board_barrier(void);

/* Eight words that the ranks and their parent see, 0 at first. */
_Atomic size_t *board_words(void);
