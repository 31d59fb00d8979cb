/*
 * shm_lines_join and shm_lines_leave, for spin. RANKS ranks join and leave up to 5 GROUPS in any
 * order, in an arena with ROOM for fewer. All ranks of a group must get the same answer, its lines
 * must last until the last has left and no longer, and a refusal must end once every rank of each
 * refused group has come.
 *
 * What the heap's lock covers is one step, and the buckets are a table by key. Buffers may fill the
 * heap at any time. Powers of 2 stand for core_mix, so no shares cancel by chance.
 */
#define SIZE(group) ((group) % 2 -> 2 : RANKS) /* of ranks from 0 */
#define MEMBERS(group) ((1 << SIZE(group)) - 1)
#define MIX(rank) (1 << (group * RANKS + (rank)))
#define ME (1 << _pid)
#define REFUSED (ROOM + 1)

/* The rules, which a case may replace. */
#ifndef REFUSAL_STANDS
#define REFUSAL_STANDS (balance != 0)
#endif
#ifndef SHARE
#define SHARE (MIX(_pid) - MIX((_pid + 1) % SIZE(group)))
#endif
#ifndef LAST_HAS_LEFT
#define LAST_HAS_LEFT (unfinished_count[lines] == 0)
#endif

/* Lines are numbered from 1. */
byte listed[GROUPS], absent_count[ROOM + 1], unfinished_count[ROOM + 1], key[ROOM + 1];
bool is_taken[ROOM + 1];
int balance;

byte answer[GROUPS], come[GROUPS], left[GROUPS]; /* the first rank's; masks of ranks */
hidden byte i, is_owed;

inline join(heap_is_full)
{
    lines = listed[group];
    if
    :: lines == 0 && !REFUSAL_STANDS && !heap_is_full ->
        for (i : 1 .. ROOM) {
            lines = (lines == 0 && !is_taken[i] -> i : lines)
        }
        if
        :: lines != 0 ->
            is_taken[lines] = true;
            key[lines] = group + 1;
            absent_count[lines] = SIZE(group);
            unfinished_count[lines] = SIZE(group)
        :: else
        fi
    :: else
    fi;
    if
    :: lines != 0 ->
        absent_count[lines]--;
        listed[group] = (absent_count[lines] == 0 -> 0 : lines)
    :: else -> lines = REFUSED; balance = balance + SHARE
    fi;

    assert(come[group] == 0 || answer[group] == lines);
    answer[group] = lines;
    come[group] = come[group] | ME;
    is_owed = false;
    for (i : 0 .. GROUPS - 1) {
        is_owed = is_owed || answer[i] == REFUSED && come[i] != MEMBERS(i)
    }
    assert(is_owed || balance == 0);
    left[group] = left[group] | (lines == REFUSED -> ME : 0);
    lines = 0;
    group = 0
}

inline leave()
{
    d_step {
        lines = answer[group];
        assert(is_taken[lines] && key[lines] == group + 1);
        left[group] = left[group] | ME;
        unfinished_count[lines]--;
        lines = (LAST_HAS_LEFT -> lines : 0);
        assert(lines == 0 || left[group] == MEMBERS(group));
        group = 0
    }
    if
    :: lines != 0 -> key[lines] = 0; d_step { is_taken[lines] = false; lines = 0 }
    :: else
    fi
}

#define IS_MINE(g) (g < GROUPS && _pid < SIZE(g) && !(left[g % GROUPS] & ME))

active [RANKS] proctype rank()
{
    byte group, lines;

    do
    :: atomic {
            if
            :: IS_MINE(0) -> group = 0
            :: IS_MINE(1) -> group = 1
            :: IS_MINE(2) -> group = 2
            :: IS_MINE(3) -> group = 3
            :: IS_MINE(4) -> group = 4
            :: else -> break
            fi;
            if
            :: !(come[group] & ME) ->
                if
                :: d_step { join(false) }
                :: d_step { join(true) }
                fi;
                goto next
            :: else
            fi
        }
        leave();
next:   skip
    od
}

active proctype at_the_end()
{
    timeout;
    d_step {
        for (i : 1 .. ROOM) {
            assert(!is_taken[i])
        }
        assert(balance == 0)
    }
}
