/* The collectives and their traits. Outside an engine, code goes by these and never by a name. */
#pragma once

#include "core/util.h"

enum core_coll {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, ...) coll,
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

enum core_form { CORE_BLOCKING, CORE_NONBLOCKING, CORE_PERSISTENT, CORE_FORM_COUNT };

/* "iallreduce" and "MPI_Iallreduce"; "allreduce_init" and "MPI_Allreduce_init". */
const char *core_form_name(enum core_form form, enum core_coll coll);
const char *core_form_mpi_name(enum core_form form, enum core_coll coll);

/* What a buffer holds. */
enum core_blocks {
    CORE_BLOCKS_NONE,
    CORE_BLOCKS_ONE,
    CORE_BLOCKS_EVEN,   /* one for each rank, all of one length */
    CORE_BLOCKS_UNEVEN, /* one for each rank, as a list says */
    CORE_BLOCKS_TYPED,  /* the same, each with a type of its own */
};

/* A call with no root has 0 for one. With neighbours, a buffer has a block for each of those. */
enum core_ranks { CORE_RANKS_ALL, CORE_RANKS_ROOT, CORE_RANKS_OTHERS, CORE_RANKS_NEIGHBOURS };

enum core_math {
    CORE_MATH_MOVES,
    CORE_MATH_REDUCES,
    CORE_MATH_SCANS,   /* a rank's result is of the inputs up to its own */
    CORE_MATH_EXSCANS, /* of those before its own */
};

enum core_flow {
    CORE_FLOW_ALL_WAIT,   /* no rank of stock MPI could return before all have come */
    CORE_FLOW_SOME_LEAVE, /* a rank may need nothing from another */
    CORE_FLOW_EDGES,      /* likewise, and each knows only its own blocks: see core/edges.h */
};

struct core_traits {
    enum core_blocks send, recv;
    enum core_ranks senders, receivers;
    enum core_math math;
    enum core_flow flow;
};

#define CORE_TRAITS(send, recv, senders, receivers, math, flow)                               \
    {                                                                                         \
        CORE_BLOCKS_##send, CORE_BLOCKS_##recv, CORE_RANKS_##senders, CORE_RANKS_##receivers, \
            CORE_MATH_##math, CORE_FLOW_##flow                                                \
    }

/* It is here so that the compiler settles every question about a collective that it knows. */
static const struct core_traits core_traits[CORE_COLL_COUNT] = {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits, ...) \
    CORE_TRAITS traits,
#include "core/collectives.def"
#undef COLLECTIVE
};

CORE_INLINE bool core_coll_reduces(enum core_coll coll)
{
    return core_traits[coll].math != CORE_MATH_MOVES;
}

CORE_INLINE bool core_coll_scans(enum core_coll coll)
{
    return core_traits[coll].math >= CORE_MATH_SCANS;
}

/* How many ranks' inputs, from rank 0's on, make a rank's result. */
CORE_INLINE int core_coll_operands(enum core_coll coll, int rank, int size)
{
    return core_coll_scans(coll) ? rank + (core_traits[coll].math == CORE_MATH_SCANS) : size;
}

CORE_INLINE bool core_coll_synchronises(enum core_coll coll)
{
    return core_traits[coll].flow == CORE_FLOW_ALL_WAIT;
}

CORE_INLINE bool core_coll_has_edges(enum core_coll coll)
{
    return core_traits[coll].flow == CORE_FLOW_EDGES;
}

CORE_INLINE bool core_coll_has_neighbours(enum core_coll coll)
{
    return core_traits[coll].senders == CORE_RANKS_NEIGHBOURS;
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
    return core_coll_receives_blocks(coll) && !core_coll_has_edges(coll);
}

/* The result's blocks lie where a list says. */
CORE_INLINE bool core_coll_is_displaced(enum core_coll coll)
{
    return core_traits[coll].recv >= CORE_BLOCKS_UNEVEN;
}

CORE_INLINE bool core_coll_is_uneven(enum core_coll coll)
{
    return core_traits[coll].send >= CORE_BLOCKS_UNEVEN || core_coll_is_displaced(coll);
}

/* Whether every rank knows the length of every block, so that a route may go by size. */
CORE_INLINE bool core_coll_size_is_agreed(enum core_coll coll)
{
    return !core_coll_has_edges(coll) || (core_coll_has_root(coll) && !core_coll_is_uneven(coll));
}

/* Whether all ranks end the call with the same news (core/ledger.h). */
CORE_INLINE bool core_coll_shares_news(enum core_coll coll)
{
    return !core_coll_has_edges(coll) && !core_coll_is_to_root(coll) && !core_coll_scans(coll);
}

CORE_INLINE bool core_ranks_include(enum core_ranks ranks, bool is_root)
{
    return ranks != (is_root ? CORE_RANKS_OTHERS : CORE_RANKS_ROOT);
}
