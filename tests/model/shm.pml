/*
 * shm/ring.h, shm/room.c and shm/spill.c, for spin. Two or three RANKS run every sequence of STEPS steps of the
 * KINDS below. A reader must find its step's payload from the start of its read to the end, a rank
 * may write only a page that it has on loan, and nobody may block for good.
 *
 * Memory is sequentially consistent, and a claim or a look is atomic unless it waits. A writer may
 * always wait where it could borrow a page. Loans end as early as they may, and another group then
 * overwrites the payloads. With SPILLS, it may also spill a cell where it could borrow a page.
 */
#ifndef CELLS
#define CELLS 2
#endif
#ifndef BUFFERS
#define BUFFERS 2
#endif
#ifndef SPILLS
#define SPILLS false
#endif
#define BATCH 2
#define LAPS 2
#define PAGES (LAPS + 1)

/* A step is a mask of its writers, and these. */
#define LARGE 8
#define UNREAD 16
#define ALL ((1 << RANKS) - 1)

#define SMALL_KINDS :: kind = 1 :: kind = 2 :: kind = ALL
#define ONE_WRITER_KINDS :: kind = 1 :: kind = 1 | LARGE :: kind = 1 | UNREAD
#define MIXED_KINDS :: kind = 1 :: kind = 2 :: kind = 1 | LARGE :: kind = ALL | LARGE

/* A block is a lap's cells: first the ranks' own, then their pages, then their private ones. */
#define BLOCKS (RANKS * (1 + PAGES + RANKS))
#define PRIVATE(peer) (RANKS * (1 + PAGES + _pid) + (peer)) /* a spillway, or an inbox */
#define FIRST_PAGE (RANKS + _pid * PAGES)
#define FIRST_BUFFER (_pid * BUFFERS)
#define CELL(block) ((block) * CELLS + step % CELLS)
#define HAS_COME(block) (flag[CELL(block)] == step)
#define PAGE_OF(rank) pages[(rank) * LAPS + step / CELLS % LAPS]
#define IN_PAGE(rank) (paged_until[rank] >= step && PAGE_OF(rank) != 0 && HAS_COME(PAGE_OF(rank)))
#define LAP_END (step | (CELLS - 1))
#define MESSAGE(rank) (BUFFERS * RANKS + step * RANKS + (rank)) /* above any buffer's index */
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define NEXT ((_pid + 1) % RANKS)
#define PREVIOUS ((_pid + RANKS - 1) % RANKS)
#define PEERS_FINISHED MIN(finished[NEXT], finished[PREVIOUS])
#define WRITES(rank) (kind & 1 << (rank))
#define READS(peer) (WRITES(peer) && !(kind & UNREAD))
#define HAS_HEARD_ALL (READS(NEXT) && READS(PREVIOUS))

/* The rules, which a case may replace. */
#ifndef CELL_NEEDS
#define CELL_NEEDS (step - CELLS)
#endif
#ifndef TABLE_NEEDS
#define TABLE_NEEDS (LAP_END - LAPS * CELLS)
#endif
#ifndef BUFFER_NEEDS
#define BUFFER_NEEDS buffer_loan[buffer]
#endif
#ifndef PAGE_LOAN
#define PAGE_LOAN LAP_END
#endif
#ifndef LINES_FINISHED
#define LINES_FINISHED MIN(finished[_pid], PEERS_FINISHED)
#endif
#ifndef FIRST_SPARE_PAGE
#define FIRST_SPARE_PAGE FIRST_PAGE
#endif
#ifndef LOOKS_AGAIN
#define LOOKS_AGAIN true
#endif
#ifndef FINISHES_NOW
#define FINISHES_NOW (kind & LARGE)
#endif

byte flag[BLOCKS * CELLS], payload[BLOCKS * CELLS], buffer_payload[RANKS * BUFFERS];
byte finished[RANKS], paged_until[RANKS], pages[RANKS * LAPS];
byte page_loan[BLOCKS], buffer_loan[RANKS * BUFFERS]; /* until this step; 0 for a spare */
byte kinds[STEPS + 1], begun[STEPS + 1];
byte spilt_until[RANKS];
chan courier[RANKS * RANKS] = [LAPS * CELLS] of { byte, byte }; /* by writer, then reader */
hidden byte i, j;

inline collect()
{
    for (i : FIRST_SPARE_PAGE .. FIRST_PAGE + PAGES - 1) {
        if
        :: page_loan[i] != 0 && page_loan[i] <= LINES_FINISHED ->
            page_loan[i] = 0;
            for (j : 0 .. CELLS - 1) {
                payload[i * CELLS + j] = 0
            }
        :: else
        fi
    }
    for (i : FIRST_BUFFER .. FIRST_BUFFER + BUFFERS - 1) {
        if
        :: buffer_loan[i] <= LINES_FINISHED -> buffer_loan[i] = 0; buffer_payload[i] = 0
        :: else
        fi
    }
    skip
}

inline wait_for_room(needs)
{
    d_step {
        all_finished >= needs || PEERS_FINISHED >= needs;
        all_finished = (all_finished >= needs -> all_finished : MIN(step - 1, PEERS_FINISHED))
    }
}

inline find_cells()
{
    if
    :: wait_for_room(CELL_NEEDS);
        d_step { cells[_pid] = _pid; writable_until = all_finished + CELLS }
    :: all_finished < CELL_NEEDS && PEERS_FINISHED < CELL_NEEDS ->
        d_step {
            PEERS_FINISHED >= TABLE_NEEDS;
            j = MIN(step - 1, PEERS_FINISHED);
            all_finished = (j > all_finished -> j : all_finished);
            collect();
            i = FIRST_SPARE_PAGE;
            do
            :: page_loan[i] != 0 -> i++
            :: else -> break
            od;
            page_loan[i] = PAGE_LOAN;
            PAGE_OF(_pid) = i;
            cells[_pid] = i;
            paged_until[_pid] = LAP_END;
            writable_until = LAP_END
        }
    :: SPILLS && all_finished < CELL_NEEDS && PEERS_FINISHED < CELL_NEEDS ->
        d_step { PEERS_FINISHED >= TABLE_NEEDS; cells[_pid] = PRIVATE(_pid); writable_until = step }
    fi
}

/* A spare, or else the oldest loan. */
inline borrow()
{
    d_step {
        buffer = FIRST_BUFFER;
        for (i : FIRST_BUFFER .. FIRST_BUFFER + BUFFERS - 1) {
            buffer = (buffer_loan[i] < buffer_loan[buffer] -> i : buffer)
        }
        skip
    }
    wait_for_room(BUFFER_NEEDS);
    d_step { buffer_loan[buffer] = step; buffer_payload[buffer] = MESSAGE(_pid) }
}

inline claim_and_fill()
{
    if
    :: step > writable_until -> find_cells()
    :: else
    fi;
    if
    :: kind & LARGE -> borrow()
    :: else
    fi;
    assert(cells[_pid] == _pid || cells[_pid] == PRIVATE(_pid) || page_loan[cells[_pid]] != 0);
    payload[CELL(cells[_pid])] = (kind & LARGE -> buffer : MESSAGE(_pid));
    buffer = 0
}

inline publish()
{
    if
    :: cells[_pid] != PRIVATE(_pid) -> flag[CELL(cells[_pid])] = step
    :: else ->
        d_step {
            for (i : 0 .. RANKS - 1) {
                if
                :: i != _pid && READS(_pid) ->
                    courier[_pid * RANKS + i] ! step, payload[CELL(cells[_pid])]
                :: else
                fi
            }
            payload[CELL(cells[_pid])] = 0;
            spilt_until[_pid] = step
        }
    fi
}

/* Where the last message was; or else as `look`, which changes nothing until it finds. */
inline await(peer)
{
    if
    :: !READS(peer) || HAS_COME(cells[peer])
    :: else ->
        if
        :: HAS_COME(peer) -> cells[peer] = peer
        :: IN_PAGE(peer) -> cells[peer] = PAGE_OF(peer)
        :: spilt_until[peer] >= step && !(LOOKS_AGAIN && (HAS_COME(peer) || IN_PAGE(peer))) ->
            cells[peer] = PRIVATE(peer);
            courier[peer * RANKS + _pid] ? flag[CELL(cells[peer])], payload[CELL(cells[peer])]
        fi
    fi
}

/* At any time from the flag's load to the step's end. */
inline read(peer)
{
    i = payload[CELL(cells[peer])];
    assert(!READS(peer) ||
           (kind & LARGE && i < RANKS * BUFFERS -> buffer_payload[i] : i) == MESSAGE(peer))
}

active [RANKS] proctype rank()
{
    byte step, kind, all_finished, writable_until, buffer;
    byte cells[RANKS]; /* the block that this rank last wrote, and where it last found each peer */

    d_step { cells[_pid] = _pid; cells[NEXT] = NEXT; cells[PREVIOUS] = PREVIOUS }
    do
    :: step == STEPS -> break
    :: atomic {
            step < STEPS;
            step++;
            if
            :: begun[step] == 0 -> if KINDS fi
            :: else -> kind = kinds[step]
            fi;
            d_step {
                /* Forgetting a step that every rank has begun keeps the states few. */
                begun[step]++;
                kinds[step] = (begun[step] == RANKS -> 0 : kind);
                collect()
            }
            if
            :: WRITES(_pid) -> claim_and_fill()
            :: else
            fi
        }
        atomic {
            if
            :: WRITES(_pid) -> publish()
            :: else
            fi;
            await(NEXT);
            await(PREVIOUS)
        }
        d_step {
            read(NEXT);
            read(PREVIOUS);
            finished[_pid] = (FINISHES_NOW || (step + 1) % BATCH == 0 -> step : finished[_pid]);
            all_finished = (HAS_HEARD_ALL -> step - 1 : all_finished);
            kind = 0
        }
    od
}
