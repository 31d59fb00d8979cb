/*
 * shm/exchange.h, for spin. Two ranks run exchanges without end; pairs share nothing but the heap.
 * Each message goes in its cell, in a box or by the courier, regardless of the peer's. A box must
 * have one owner and never be lost, a reader must find its payload until it posts again, and nobody
 * may block for good.
 *
 * Memory is sequentially consistent. Exchanges count modulo WRAP.
 */
#define WRAP 4
#define BOXES 4
#define NONE BOXES
#define IN_CELL (BOXES + 1)
#define SPILT (BOXES + 2)
#define PEER (1 - _pid)
#define MESSAGE(rank) (1 + exchange * 2 + (rank))

/* The rules, which a case may replace. */
#ifndef TURN
#define TURN exchange
#endif
#ifndef BOX_AFTER_POST
#define BOX_AFTER_POST NONE
#endif

#define TO ((TURN + _pid) % 2)
#define FROM ((TURN + PEER) % 2)

byte flag[2], parcel[2], payload[2], box_payload[BOXES];
byte owners[BOXES]; /* a mask of ranks */
bool is_taken[BOXES];

inline new_box()
{
    d_step {
        box = 0;
        do
        :: box < BOXES && is_taken[box] -> box++
        :: else -> break
        od;
        assert(box < BOXES);
        is_taken[box] = true;
        owners[box] = owners[box] | 1 << _pid
    }
}

inline drop_box()
{
    d_step {
        owners[box] = owners[box] & ~(1 << _pid);
        is_taken[box] = false;
        box_payload[box] = 0;
        box = NONE
    }
}

inline post()
{
    if
    :: payload[TO] = MESSAGE(_pid); parcel[TO] = IN_CELL
    :: if
        :: box == NONE -> new_box()
        :: else
        fi;
        d_step { assert(owners[box] == 1 << _pid); box_payload[box] = MESSAGE(_pid) }
        if
        :: d_step { parcel[TO] = box; owners[box] = 0; box = BOX_AFTER_POST }
        :: parcel[TO] = SPILT; drop_box()
        fi
    fi;
    flag[TO] = exchange
}

inline collect()
{
    flag[FROM] == exchange;
    if
    :: parcel[FROM] == IN_CELL -> assert(payload[FROM] == MESSAGE(PEER))
    :: else ->
        if
        :: box != NONE -> drop_box()
        :: else
        fi;
        if
        :: parcel[FROM] == SPILT -> new_box(); box_payload[box] = MESSAGE(PEER)
        :: else -> d_step { box = parcel[FROM]; owners[box] = owners[box] | 1 << _pid }
        fi;
        assert(owners[box] == 1 << _pid && box_payload[box] == MESSAGE(PEER))
    fi
}

active [2] proctype rank()
{
    byte exchange, box = NONE;

    do
    :: exchange = (exchange + 1) % WRAP; post(); collect()
    od
}
