/* The collectives and their traits. Outside an engine, code goes by these and never by a name. */
#pragma once

#include "core/util.h"

enum core_coll {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits) coll,
#include "core/collectives.def"
#undef COLLECTIVE
    CORE_COLL_COUNT
};

_Static_assert(CORE_COLL_COUNT < 32, "a set of collectives is an unsigned");
#define CORE_COLL_BIT(coll) (1U << (coll))
#define CORE_COLL_ALL (CORE_COLL_BIT(CORE_COLL_COUNT) - 1)

/* "allreduce". Ends with NULL. */
extern const char *const core_coll_names[CORE_COLL_COUNT + 1];
/* "MPI_Allreduce" */
extern const char *const core_coll_mpi_names[CORE_COLL_COUNT];

/* What a buffer holds. */
enum core_blocks {
    CORE_BLOCKS_NONE,
    CORE_BLOCKS_ONE,
    CORE_BLOCKS_EVEN,   /* one for each rank, all of one length */
    CORE_BLOCKS_UNEVEN, /* one for each rank, as a list says */
};

enum core_ranks { CORE_RANKS_ALL, CORE_RANKS_ROOT, CORE_RANKS_OTHERS };

enum { CORE_MATH_MOVES, CORE_MATH_REDUCES };
enum { CORE_WAITING_SOME_LEAVE, CORE_WAITING_ALL_WAIT };

struct core_traits {
    enum core_blocks send, recv;
    enum core_ranks senders, receivers;
    bool reduces;
    /* No rank of stock MPI could return before all have come. With uneven blocks, a rank may need
     * nothing from another. */
    bool synchronises;
};

#define CORE_TRAITS(send, recv, senders, receivers, math, waiting)                            \
    {                                                                                         \
        CORE_BLOCKS_##send, CORE_BLOCKS_##recv, CORE_RANKS_##senders, CORE_RANKS_##receivers, \
            CORE_MATH_##math, CORE_WAITING_##waiting                                          \
    }

/* It is here so that the compiler settles every question about a collective that it knows. */
static const struct core_traits core_traits[CORE_COLL_COUNT] = {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits) \
    CORE_TRAITS traits,
#include "core/collectives.def"
#undef COLLECTIVE
};

CORE_INLINE bool core_coll_reduces(enum core_coll coll)
{
    return core_traits[coll].reduces;
}

CORE_INLINE bool core_coll_has_data(enum core_coll coll)
{
    return core_traits[coll].send != CORE_BLOCKS_NONE;
}

CORE_INLINE bool core_coll_is_from_root(enum core_coll coll)
{
    return core_traits[coll].senders == CORE_RANKS_ROOT;
}

CORE_INLINE bool core_coll_is_to_root(enum core_coll coll)
{
    return core_traits[coll].receivers == CORE_RANKS_ROOT;
}

CORE_INLINE bool core_coll_has_root(enum core_coll coll)
{
    return core_coll_is_from_root(coll) || core_coll_is_to_root(coll);
}

CORE_INLINE bool core_coll_sends_blocks(enum core_coll coll)
{
    return core_traits[coll].send >= CORE_BLOCKS_EVEN;
}

CORE_INLINE bool core_coll_receives_blocks(enum core_coll coll)
{
    return core_traits[coll].recv >= CORE_BLOCKS_EVEN;
}

CORE_INLINE bool core_coll_has_blocks(enum core_coll coll)
{
    return core_coll_sends_blocks(coll) || core_coll_receives_blocks(coll);
}

CORE_INLINE bool core_coll_scatters(enum core_coll coll)
{
    return core_coll_sends_blocks(coll) && !core_coll_receives_blocks(coll);
}

CORE_INLINE bool core_coll_gathers(enum core_coll coll)
{
    return !core_coll_sends_blocks(coll) && core_coll_receives_blocks(coll);
}

/* Every rank gets a block from every other. */
CORE_INLINE bool core_coll_swaps_blocks(enum core_coll coll)
{
    return core_coll_receives_blocks(coll) && !core_coll_has_root(coll);
}

/* The result's blocks lie where a list says. */
CORE_INLINE bool core_coll_is_displaced(enum core_coll coll)
{
    return core_traits[coll].recv == CORE_BLOCKS_UNEVEN;
}

CORE_INLINE bool core_coll_is_uneven(enum core_coll coll)
{
    return core_traits[coll].send == CORE_BLOCKS_UNEVEN || core_coll_is_displaced(coll);
}

/* Whether every rank knows the length of every block. If not, nothing joint may go by a length. */
CORE_INLINE bool core_coll_size_is_agreed(enum core_coll coll)
{
    return !core_coll_is_uneven(coll) ||
           (!core_coll_has_root(coll) && core_traits[coll].send != core_traits[coll].recv);
}

CORE_INLINE bool core_ranks_include(enum core_ranks ranks, bool is_root)
{
    return ranks == CORE_RANKS_ALL || is_root == (ranks == CORE_RANKS_ROOT);
}
