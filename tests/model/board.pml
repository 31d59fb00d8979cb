/*
 * The notices of shm/board/, for spin. Two ranks start CALLS calls in order, and finish them in any.
 * In a call both write and read, or only rank 0 writes. A notice goes in a baton, in a ring that
 * grows from one cell, or as a parcel. Each must be read as it was written, and a rank must finish
 * even if its peer only ever starts.
 *
 * Memory is sequentially consistent. A buffer is reused by the same rule as a cell.
 */
#ifndef CALLS
#define CALLS 3
#endif
#ifndef MAY_BE_MUTUAL
#define MAY_BE_MUTUAL true
#endif
#define PEER (1 - me)
#define PLACES (CALLS + 1)
/* A rank's first ring has one cell, and its second a cell for every call. */
#define CELL(rank, ring, call) (2 + (rank) * PLACES + ((ring) == 0 -> 0 : (call)))
#define WRITES(rank, call) ((rank) == 0 || is_mutual[call])
#define VALUE(rank, call) (2 * (call) + (rank))

/* The rules, which a case may replace. */
#ifndef CELL_IS_FREE
#define CELL_IS_FREE (finished[PEER] >= flag[place])
#endif
#ifndef COPIES_CELLS
#define COPIES_CELLS true
#endif
#ifndef SKIPS_OWN
#define SKIPS_OWN true
#endif
#ifndef FINISHED
#define FINISHED oldest
#endif

#define MAY_HOLD_THEIRS(baton) (!SKIPS_OWN || passed_in[baton] < call)

bool is_mutual[PLACES], has_parcel[2 * PLACES];
byte flag[2 + 2 * PLACES], payload[2 + 2 * PLACES]; /* the batons come first */
byte finished[2], ring[2], spilt_until[2];

inline write()
{
    payload[place] = VALUE(me, started);
    flag[place] = started
}

inline post()
{
    if
    :: is_mutual[started] && (has_baton[0] || has_baton[1]) ->
        d_step { place = has_baton[1]; has_baton[place] = false; passed_in[place] = started }
        write()
    :: atomic { !(is_mutual[started] && (has_baton[0] || has_baton[1])) -> place = CELL(me, ring[me], started) }
        if
        :: CELL_IS_FREE -> write()
        :: else ->
            d_step {
                if
                :: COPIES_CELLS ->
                    flag[CELL(me, 1, flag[place])] = flag[place];
                    payload[CELL(me, 1, flag[place])] = payload[place]
                :: else
                fi;
                ring[me] = 1;
                place = CELL(me, 1, started)
            }
            write()
        fi
    :: spilt_until[me] = started; has_parcel[me * PLACES + started] = true
    fi;
    place = 0
}

inline look(at)
{
    d_step { if :: !found && flag[at] == call -> found = true; place = at :: else fi }
}

/* Sets `found` if the notice has come. */
inline find()
{
    if :: MAY_HOLD_THEIRS(0) -> look(0) :: else fi;
    if :: MAY_HOLD_THEIRS(1) -> look(1) :: else fi;
    look(CELL(PEER, known_ring, call));
    if
    :: found
    :: else ->
        is_spilt = spilt_until[PEER] >= call;
        known_ring = ring[PEER];
        look(CELL(PEER, known_ring, call))
    fi;
    if
    :: found ->
        d_step {
            assert(payload[place] == VALUE(PEER, call));
            if :: place < 2 -> has_baton[place] = true :: else fi
        }
    /* A notice in a baton may have come since; the next look finds it. */
    :: !found && is_spilt -> found = has_parcel[PEER * PLACES + call]
    :: else
    fi
}

/* Whether a look can find it. */
#define HAS_COME (has_parcel[PEER * PLACES + call] || flag[CELL(PEER, ring[PEER], call)] == call || \
    flag[CELL(PEER, known_ring, call)] == call || (MAY_HOLD_THEIRS(0) && flag[0] == call) || \
    (MAY_HOLD_THEIRS(1) && flag[1] == call))

proctype rank(byte me; bool only_starts)
{
    byte started, call, place, known_ring, oldest, passed_in[2];
    bool has_baton[2], is_done[PLACES + 1], found, is_spilt;

    has_baton[me] = true;
    do
    :: atomic { started < CALLS -> started++ }
        if :: WRITES(me, started) -> post() :: else fi
    :: atomic {
            !only_starts && oldest < started;
            call = oldest + 1;
            do :: call < started -> call++ :: !is_done[call] -> break :: call == started && is_done[call] -> call = oldest + 1; break od
        }
        if
        :: WRITES(PEER, call) ->
            /* With nothing left to start, it may as well wait. */
            started < CALLS || HAS_COME;
            find()
        :: else -> found = true
        fi;
        d_step {
            is_done[call] = found;
            do :: is_done[oldest + 1] -> oldest++ :: else -> break od;
            if :: found -> finished[me] = FINISHED :: else fi;
            found = false; is_spilt = false; call = 0; place = 0
        }
    :: started == CALLS && (only_starts || oldest == CALLS) -> break
    od
}

init
{
    byte call;

    atomic {
        for (call : 1 .. CALLS) {
            if :: MAY_BE_MUTUAL -> is_mutual[call] = true :: skip fi
        }
        if
        :: run rank(0, false); run rank(1, false)
        :: run rank(0, true); run rank(1, false)
        :: run rank(0, false); run rank(1, true)
        fi
    }
}
