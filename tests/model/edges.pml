/*
 * shm/edges.c, for spin. Two ranks take STEPS steps. In each, a rank may have a message of one or
 * two chunks, for which its peer has room; and room for one that never comes. Every chunk must be
 * read once and in order, a cell of the pipe must have one owner, and nobody may block for good.
 *
 * Memory is sequentially consistent. The ring's cells are never reused; shm.pml has that.
 */
#ifndef STEPS
#define STEPS 3
#endif
#define PEER (1 - me)
#define AT(rank) (step * 2 + (rank))

/* The rules, which a case may replace. */
#ifndef TURNS_APART
#define TURNS_APART 2
#endif
#ifndef PIPES_FIRST
#define PIPES_FIRST true
#endif

#define FLAG(turn) (1 + step * 2 + (turn) % TURNS_APART)

byte chunks[STEPS * 2];
bool has_room[STEPS * 2], is_planned[STEPS];
bool is_published[STEPS * 2], has_letter[STEPS * 2];
byte flag[2], left[2], owner[2];

inline post()
{
    d_step { own = 1 - own; assert(owner[1 - own] == me); left[1 - own] = to_send }
    d_step {
        owner[1 - own] = PEER;
        flag[1 - own] = FLAG(turns);
        turns++;
        to_send = (to_send > 0 -> to_send - 1 : 0)
    }
}

/* Whichever rank comes first chooses for both. */
inline plan(sender)
{
    if
    :: has_room[AT(1 - sender)] = false
    :: has_room[AT(1 - sender)] = true;
        if
        :: chunks[AT(sender)] = 0
        :: chunks[AT(sender)] = 1
        :: chunks[AT(sender)] = 2
        fi
    fi
}

proctype rank(byte me)
{
    /* `own` is the cell that this rank reads next, and then writes. */
    byte step, own = me, turns, to_send, got;
    bool pipes;

    do
    :: step == STEPS -> break
    :: else ->
        atomic {
            if
            :: !is_planned[step] -> plan(0); plan(1); is_planned[step] = true
            :: else
            fi;
            to_send = chunks[AT(me)];
            if
            :: to_send > 0 -> pipes = true
            :: to_send == 1 && !has_room[AT(me)] -> has_letter[AT(me)] = true; to_send = 0
            :: to_send == 0
            fi
        }
        is_published[AT(me)] = !PIPES_FIRST;
        if
        :: pipes -> post()
        :: else
        fi;
        is_published[AT(me)] = true;

        if
        :: !pipes && has_room[AT(me)] ->
            is_published[AT(PEER)];
            if
            :: has_letter[AT(PEER)] -> got = 1
            :: !has_letter[AT(PEER)] && flag[1 - own] == FLAG(0) -> post()
            :: else
            fi
        :: else
        fi;
        do
        :: turns == 0 -> break
        :: else ->
            flag[own] == FLAG(turns - 1);
            d_step {
                assert(owner[own] == me && left[own] == chunks[AT(PEER)] - got);
                got = got + (left[own] > 0)
            }
            if
            :: left[own] <= 1 && to_send == 0 -> break
            :: else -> post()
            fi
        od;
        atomic { assert(got == chunks[AT(PEER)]); step++; got = 0; turns = 0; pipes = false }
    od
}

init
{
    owner[1] = 1;
    atomic { run rank(0); run rank(1) }
}
