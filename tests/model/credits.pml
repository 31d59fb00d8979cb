/*
 * The credit protocol of rdma/link.h, between two ranks that send each other DATAs and OFFERs
 * without end. The counts wrap at WRAP here, and at 256 there.
 *
 * It shows that a SEND always finds a receive, that no message is overwritten or has its memory
 * reused before it is consumed, and that the ranks never stall.
 */
#ifndef WINDOW
#define WINDOW 2
#endif
#ifndef SENDERS /* 1 keeps a larger window within reach */
#define SENDERS 2
#endif
#ifndef WRAP
#define WRAP (2 * WINDOW)
#endif
#ifndef RECEIVES /* less the one that is kept for ABORT */
#define RECEIVES (2 * WINDOW)
#endif
#ifndef NOTE_EVERY
#define NOTE_EVERY (WINDOW / 2)
#endif
#ifndef OFFER_OWES_NOTE
#define OFFER_OWES_NOTE true
#endif

#define next(count) ((count + 1) % WRAP)
#define gap(ahead, behind) ((ahead + WRAP - behind) % WRAP)
#define other (1 - me)
#define may_send (me < SENDERS && !awaits && gap(sent[me], acked[me]) < WINDOW)

mtype = {DATA, OFFER, NOTE};

/*
 * The completions that a rank has yet to poll: kind, count. A SEND takes its receive as it is
 * posted, which is the worst case, since a slower wire only leaves more time to post one.
 */
chan completions[2] = [RECEIVES + 1] of {mtype, byte};
byte receives[2] = RECEIVES;
byte sent[2], acked[2], arrived[2], consumed[2], reported[2];
byte offers[2];               /* that a rank has sent and not had acknowledged */
bool in_use[2 * WINDOW];      /* a sender's slot or buffer, until the receiver is done with it */
bool is_offer[2 * WINDOW];    /* the sender's record */
bool got_offer[2 * WINDOW];   /* the receiver's record */

#define place(rank, count) (rank * WINDOW + count % WINDOW)

inline post(what)
{
    assert(receives[other] > 0); /* RNR */
    receives[other]--;
    completions[other] ! what, consumed[me];
    reported[me] = consumed[me]
}

inline send(what)
{
    assert(!in_use[place(me, sent[me])]);
    in_use[place(me, sent[me])] = true;
    is_offer[place(me, sent[me])] = (what == OFFER);
    offers[me] = offers[me] + (what == OFFER);
    sent[me] = next(sent[me]);
    post(what)
}

proctype rank(bit me)
{
    mtype kind;
    byte count;
    bool awaits; /* it sends no more until its OFFERs are done, as at the end of a call */

    do
    :: d_step { may_send -> send(DATA) }
    :: d_step { may_send -> send(OFFER) }
    :: d_step { !awaits && offers[me] > 0 -> awaits = true }
    :: d_step { /* on_message */
        completions[me] ? kind, count;
        if
        :: kind == NOTE -> receives[me]++
        :: else ->
            assert(gap(arrived[me], consumed[me]) < WINDOW);
            got_offer[place(me, arrived[me])] = (kind == OFFER);
            arrived[me] = next(arrived[me])
        fi;
        assert(gap(count, acked[me]) <= gap(sent[me], acked[me]));
        do
        :: acked[me] != count ->
            assert(!in_use[place(me, acked[me])]);
            offers[me] = offers[me] - is_offer[place(me, acked[me])];
            is_offer[place(me, acked[me])] = false;
            acked[me] = next(acked[me])
        :: else -> break
        od;
        awaits = awaits && offers[me] > 0;
        kind = 0;
        count = 0
    }
    :: d_step { /* consume_arrivals, as late as the receive is posted and the READs end */
        consumed[me] != arrived[me];
        count = got_offer[place(me, consumed[me])] && OFFER_OWES_NOTE;
        got_offer[place(me, consumed[me])] = false;
        in_use[place(other, consumed[me])] = false;
        receives[me]++;
        consumed[me] = next(consumed[me]);
        if
        :: count || gap(consumed[me], reported[me]) >= NOTE_EVERY -> post(NOTE)
        :: else -> skip
        fi;
        count = 0
    }
    od
}

/* Once all is polled and consumed, a rank must be free to send without help from the other. */
#define is_quiet(r) (empty(completions[r]) && consumed[r] == arrived[r])
#define is_free(r) (offers[r] == 0 && gap(sent[r], acked[r]) < WINDOW)

init
{
    atomic { run rank(0); run rank(1) }
end:
    d_step { is_quiet(0) && is_quiet(1) && !(is_free(0) && is_free(1)) -> assert(false) }
}
