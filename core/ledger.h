/*
 * A rank's record of the program's calls on one group, by which ranks that disagree find out.
 *
 * `order` is a digest of every claim so far. Each message of an engine bears it, and no message
 * with another is taken. So a disagreement shows at the next message between the two ranks, even if
 * it was in a call in which they swapped none. Only then, or in a long wait, are the claims read.
 *
 * Where data only moves, a rank may leave more room than is sent, so lengths stay out of `order`:
 *
 * - A Bcast has its root's length, and a block of core/edges.h its sender's.
 * - Allgather(v) and Alltoall begin with a round of messages whose pattern is the same for every
 *   length, even 0, and in which every rank hears of every other. These bear `lengths`. If any two
 *   differ, or a rank came with CORE_NEWS_DISSENT, the call ends there on all ranks with
 *   CORE_ERR_LENGTHS. Its input is then unchanged, and the engine fit for more calls. Between
 *   hosts, an Alltoall's blocks may stand in for that round (group/levels/alltoall.c).
 */
#pragma once

#include "core/claim.h"
#include "core/status.h"

#include <stdatomic.h>
#include <string.h>

enum { CORE_HISTORY_CALLS = 128 };

/*
 * Eight bits that ride on the messages. After a Bcast every rank has the root's. Where a collective
 * does not share its news, as a Reduce, a rank has the OR of those that it got data from. After any
 * other, every rank has the OR of all. All but this one are the caller's.
 */
enum { CORE_NEWS_DISSENT = 0x80 };

struct core_entry {
    struct core_claim claim;
    uint32_t order;  /* with this call */
    uint32_t number; /* of the call, from 1; it wraps */
};

/* The part that peers may read, if it lies in shared memory. `calls` is stored (release) after its
 * entry, and `failure` once, after its text. */
struct core_history {
    _Atomic uint64_t calls;
    int rank; /* in the group */
    _Atomic int failure;
    struct core_entry entries[CORE_HISTORY_CALLS];
    char failure_text[CORE_MESSAGE_BYTES];
};

struct core_ledger {
    struct core_history *history;
    uint64_t calls, digest;
    uint32_t lengths;
    unsigned news;
    size_t root_bytes; /* of the last Bcast that this rank has received */
};

CORE_INLINE uint32_t core_ledger_order(const struct core_ledger *ledger)
{
    return (uint32_t)(ledger->digest >> 32);
}

CORE_INLINE bool core_ledger_has_dissent(const struct core_ledger *ledger)
{
    return CORE_UNLIKELY(ledger->news & CORE_NEWS_DISSENT);
}

CORE_INLINE uint64_t core_ledger_mix(uint64_t digest, uint64_t word)
{
    return ((digest << 29 | digest >> 35) + word) * 0x9e3779b97f4a7c15U;
}

/* Of the sizes of the call's buffer and of its blocks, in a group of `size`. */
CORE_INLINE uint64_t core_ledger_digest_lengths(const struct core_call *call, int size)
{
    uint64_t digest = core_ledger_mix(0, call->bytes);

    for (int rank = 0; call->blocks && rank < size; rank++)
        digest = core_ledger_mix(digest, call->blocks[rank].bytes);
    return digest;
}

/* What a call adds to the digest, and its `lengths`. Outside MPI a rank's room is also what it
 * sends, so there only a Bcast's length may differ. */
CORE_INLINE uint64_t core_ledger_word(const struct core_call *call, struct core_claim claim,
                                      int size, uint32_t *out_lengths)
{
    uint64_t word, lengths = 0;
    bool may_differ = core_coll_swaps_blocks(call->coll) && claim.flags & CORE_CLAIM_MPI;

    memcpy(&word, &claim, sizeof word);
    if (!core_coll_has_edges(call->coll) && !core_coll_is_from_root(call->coll) && claim.bytes > 0)
        lengths = core_ledger_digest_lengths(call, size);
    *out_lengths = may_differ ? (uint32_t)(lengths >> 32) : 0;
    return may_differ ? word : word + lengths;
}

CORE_INLINE void core_ledger_add(struct core_ledger *ledger, struct core_claim claim, uint64_t word)
{
    struct core_history *history = ledger->history;
    uint64_t number = ++ledger->calls;

    ledger->digest = core_ledger_mix(ledger->digest, word);
    history->entries[number % CORE_HISTORY_CALLS] =
        (struct core_entry){claim, core_ledger_order(ledger), (uint32_t)number};
    atomic_store_explicit(&history->calls, number, memory_order_release);
}

/* Every rank enters each of the program's calls once, before any engine works on it. */
CORE_INLINE void core_ledger_enter(struct core_ledger *ledger, const struct core_call *call,
                                   int size, unsigned flags)
{
    struct core_claim claim = core_claim_of(call, flags);

    core_ledger_add(ledger, claim, core_ledger_word(call, claim, size, &ledger->lengths));
}

/* A call that is ready to be added, as often as it is made. */
struct core_deed {
    struct core_claim claim;
    uint64_t word;
};

static inline struct core_deed core_deed_of(const struct core_call *call, int size, unsigned flags)
{
    struct core_claim claim = core_claim_of(call, flags);

    return (struct core_deed){claim, core_ledger_word(call, claim, size, &(uint32_t){0})};
}

/* What a rank tells a peer that cannot read its history. */
struct core_excerpt {
    struct core_entry entries[2]; /* of the call before its current one, and of that */
    int32_t rank;
};

struct core_excerpt core_ledger_excerpt(const struct core_ledger *ledger);

/* Each fails, naming both ranks and both calls, if the two ranks have disagreed. */
int core_ledger_compare(const struct core_ledger *ledger, const struct core_history *theirs);
int core_ledger_compare_excerpt(const struct core_ledger *ledger,
                                const struct core_excerpt *theirs);

/* Each fails in any case: for a peer that is known to be out of step. */
int core_ledger_blame(const struct core_ledger *ledger, const struct core_history *theirs);
int core_ledger_blame_excerpt(const struct core_ledger *ledger, const struct core_excerpt *theirs);

/* Keeps the first failure, with core_error_text(), for later calls and for peers. Returns `status`.
 */
int core_ledger_fail(struct core_ledger *ledger, int status);

/* Fails as another rank has. */
int core_peer_failure(int status, int rank, const char *text);

/* The failure that the history holds, if any. */
int core_history_failure(const struct core_history *history);

/* For a call after a failure. */
int core_ledger_refuse(const struct core_ledger *ledger);

int core_ledger_truncated(const struct core_ledger *ledger, size_t root_bytes);

/* Of the current call, as the program knows it: "MPI_Gather" or "gather". */
const char *core_ledger_call_name(const struct core_ledger *ledger);

/* The outcome of a Bcast for a receiver that has had all that fits. */
CORE_INLINE int core_ledger_received(struct core_ledger *ledger, size_t room_bytes,
                                     size_t root_bytes)
{
    ledger->root_bytes = root_bytes;
    return CORE_UNLIKELY(root_bytes > room_bytes) ? core_ledger_truncated(ledger, root_bytes)
                                                  : CORE_OK;
}
