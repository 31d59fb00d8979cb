/*
 * shm/board/vote.c, for spin. RANKS ranks enter CALLS calls, at any distance from each other. In each
 * a rank may object, for one call or two. All must get the same answer, and an objection must hold
 * if nobody has been there.
 *
 * Memory is sequentially consistent, as the accesses that race are.
 */
#ifndef RANKS
#define RANKS 2
#endif
#ifndef CALLS
#define CALLS 5
#endif
#define MARKS 3

/* The rules, which a case may replace. */
#ifndef ENTERS_FIRST
#define ENTERS_FIRST true
#endif
#ifndef ANNOUNCES_FIRST
#define ANNOUNCES_FIRST true
#endif
#ifndef IS_TOO_LATE
#define IS_TOO_LATE (started[other] + MARKS <= last)
#endif

byte started[RANKS], marked_until;
bool marks[MARKS], is_locked;
byte answer[CALLS + 1]; /* 1 more than the first that a rank got */

inline mark()
{
    for (other : 0 .. RANKS - 1) {
        if :: IS_TOO_LATE -> last = 0 :: else fi
    }
    atomic {
        for (other : marked_until + 1 .. last) { marks[other % MARKS] = false }
        if :: ANNOUNCES_FIRST && last > marked_until -> marked_until = last :: else fi;
        first = call
    }
    for (other : 0 .. RANKS - 1) {
        first = (started[other] >= first -> started[other] + 1 : first)
    }
    atomic {
        if :: last > marked_until -> marked_until = last :: else fi;
        for (other : first .. last) { marks[other % MARKS] = true }
        assert(last == 0 || first > call || marks[call % MARKS]);
        other = 0; first = 0; last = 0
    }
}

active [RANKS] proctype rank()
{
    byte call, first, last, other;
    bool is_marked, asks;

    for (call : 1 .. CALLS) {
        if
        :: if :: ENTERS_FIRST -> started[_pid] = call :: else fi;
            asks = marked_until >= call;
            started[_pid] = call
        :: d_step { asks = true; last = call }
        :: d_step { asks = true; last = call + 1 }
        fi;
        if
        :: asks ->
            atomic { !is_locked -> is_locked = true }
            if :: last > 0 -> mark() :: else fi;
            started[_pid] = call;
            d_step { is_marked = call <= marked_until && marks[call % MARKS]; is_locked = false }
        :: else
        fi;
        d_step {
            assert(answer[call] == 0 || answer[call] == 1 + is_marked);
            answer[call] = 1 + is_marked;
            is_marked = false; asks = false
        }
    }
}
