/*
 * shm/ring.h and shm/exchange.h, for spin. RANKS ranks run every sequence of STEPS calls, each a
 * small or large broadcast from any root, an allgather or an exchange. A reader must find its
 * step's payload from the start of its read to the end, and nobody may block for good.
 *
 * Flags hold their number modulo WRAP. The boxes survive a wrap. The ring does not, as a cell that
 * is rarely written may keep a flag for a whole turn: hence its 56 bits.
 */
#define BATCH 2
#ifndef WRAP
#define WRAP 64
#endif
#define ALL RANKS
#define EXCHANGE (RANKS + 1)
#define CELL(rank) ((rank) * CELLS + step % CELLS)
#define PAYLOAD(rank) ((rank) * (CELLS + SLOTS) + place)
#define BOX(a, b) (exchange % 2 -> (a) * RANKS + (b) : (b) * RANKS + (a))

byte flag[RANKS * CELLS], payload[RANKS * (CELLS + SLOTS)], finished[RANKS];
byte box_flag[RANKS * RANKS], box[RANKS * RANKS];
byte writer[STEPS], seen[STEPS];
bool large[STEPS];
byte chosen;

active [RANKS] proctype rank()
{
    byte call, step, exchange, all_finished, next_slot, slot_step[SLOTS], needs, place, peer, least, from;
    bool is_large;

    do
    :: call == STEPS -> break
    :: else ->
        atomic {
            if
            :: chosen == call ->
                if
#ifndef ONLY_BOXES
                :: writer[call] = 0
                :: writer[call] = 1
                :: writer[call] = 0; large[call] = true
                :: writer[call] = ALL; large[call] = true
#endif
                :: writer[call] = EXCHANGE
                fi;
                chosen++
            :: else
            fi;
            from = writer[call];
            is_large = large[call];
            /* Forgetting a call that every rank has seen keeps the state space small. */
            seen[call]++;
            if
            :: seen[call] == RANKS -> writer[call] = 0; large[call] = false
            :: else
            fi
        }
        if
        :: from == EXCHANGE ->
            exchange++;
            for (peer : 0 .. RANKS - 1) {
                if
                :: peer != _pid -> box[BOX(_pid, peer)] = exchange; box_flag[BOX(_pid, peer)] = exchange % WRAP
                :: else
                fi
            }
            for (peer : 0 .. RANKS - 1) {
                if
                :: peer != _pid -> box_flag[BOX(peer, _pid)] == exchange % WRAP; assert(box[BOX(peer, _pid)] == exchange)
                :: else
                fi
            }
            all_finished = step
        :: else ->
            atomic {
                step++;
                needs = (step > CELLS -> step - CELLS : 0);
                place = step % CELLS;
                if
                :: is_large ->
                    place = CELLS + next_slot;
                    needs = (slot_step[next_slot] > needs -> slot_step[next_slot] : needs);
                    slot_step[next_slot] = step;
                    next_slot = (next_slot + 1) % SLOTS
                :: else
                fi
            }
            if
            :: from == _pid || from == ALL ->
#ifndef NO_WAIT_FOR_ROOM
                if
                :: all_finished < needs ->
                    least = step - 1;
                    for (peer : 0 .. RANKS - 1) {
                        atomic {
                            peer == _pid || finished[peer] >= needs;
                            least = (peer != _pid && finished[peer] < least -> finished[peer] : least)
                        }
                    }
                    all_finished = least;
                    least = 0
                :: else
                fi;
#endif
                payload[PAYLOAD(_pid)] = step;
                flag[CELL(_pid)] = step % WRAP
            :: else
            fi;
            for (peer : 0 .. RANKS - 1) {
                if
                :: peer != _pid && (from == peer || from == ALL) ->
                    flag[CELL(peer)] == step % WRAP;
                    assert(payload[PAYLOAD(peer)] == step)
                :: else
                fi
            }
            atomic {
                finished[_pid] = (is_large || step % BATCH == 0 -> step : finished[_pid]);
                all_finished = (from == ALL -> step - 1 : all_finished)
            }
        fi;
        needs = 0; place = 0; peer = 0; from = 0; is_large = false;
        call++
    od
}
