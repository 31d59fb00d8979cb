#include "core/ledger.h"

#include <stdio.h>

#define ADVICE "all ranks must make the same calls in the same order, with the same counts"

static const struct core_entry *entry_of(const struct core_history *history, uint64_t number)
{
    return &history->entries[number % CORE_HISTORY_CALLS];
}

/* Before the first call, a history holds what its memory did. */
struct core_excerpt core_ledger_excerpt(const struct core_ledger *ledger)
{
    struct core_excerpt excerpt = {.rank = ledger->history->rank};

    if (ledger->calls > 1)
        excerpt.entries[0] = *entry_of(ledger->history, ledger->calls - 1);
    if (ledger->calls > 0)
        excerpt.entries[1] = *entry_of(ledger->history, ledger->calls);
    return excerpt;
}

/* This rank's entry for the same call, if it has one. */
static const struct core_entry *counterpart(const struct core_ledger *ledger,
                                            const struct core_entry *theirs)
{
    uint32_t age = (uint32_t)ledger->calls - theirs->number;

    return age < CORE_HISTORY_CALLS && age < ledger->calls
               ? entry_of(ledger->history, theirs->number)
               : NULL;
}

static bool differs(const struct core_ledger *ledger, const struct core_entry *theirs)
{
    const struct core_entry *mine = counterpart(ledger, theirs);

    return mine && mine->order != theirs->order;
}

/* The lower rank comes first, so that both say the same. */
static int disagree(int status, int rank, const struct core_claim *claim, int other_rank,
                    const struct core_claim *other_claim, const char *ending)
{
    bool is_first = rank < other_rank;

    return core_fail(status, "ranks disagree: rank %d calls %s, but rank %d calls %s%s",
                     is_first ? rank : other_rank,
                     core_claim_words(is_first ? claim : other_claim).text,
                     is_first ? other_rank : rank,
                     core_claim_words(is_first ? other_claim : claim).text, ending);
}

/* `theirs` are consecutive. Names the first call that differs, or else the latest of each rank. */
static int blame(const struct core_ledger *ledger, int rank, const struct core_entry *theirs,
                 size_t count)
{
    const struct core_entry *mine = entry_of(ledger->history, ledger->calls);
    const char *ending = ", and they differ in an earlier call; " ADVICE;
    size_t first = 0;

    while (first + 1 < count && !differs(ledger, &theirs[first]))
        first++;
    if (differs(ledger, &theirs[first])) {
        mine = counterpart(ledger, &theirs[first]);
        if (memcmp(&mine->claim, &theirs[first].claim, sizeof mine->claim) != 0)
            ending = "; " ADVICE;
        else if (first > 0 && counterpart(ledger, &theirs[first - 1]))
            ending = ", in blocks of other sizes; " ADVICE;
    }
    return disagree(CORE_ERR_ARGUMENT, ledger->history->rank, &mine->claim, rank,
                    &theirs[first].claim, ending);
}

int core_ledger_blame(const struct core_ledger *ledger, const struct core_history *theirs)
{
    struct core_entry entries[CORE_HISTORY_CALLS] = {0};
    uint64_t calls = atomic_load_explicit(&theirs->calls, memory_order_acquire);
    size_t count = core_max(core_min(calls, CORE_HISTORY_CALLS - 1), 1);

    for (size_t i = 0; i < count; i++)
        entries[i] = *entry_of(theirs, calls - count + 1 + i);
    return blame(ledger, theirs->rank, entries, count);
}

int core_ledger_blame_excerpt(const struct core_ledger *ledger, const struct core_excerpt *theirs)
{
    return blame(ledger, theirs->rank, theirs->entries, CORE_LENGTH(theirs->entries));
}

/* The entry cannot change under this rank unless the peer goes past its current call. */
int core_ledger_compare(const struct core_ledger *ledger, const struct core_history *theirs)
{
    uint64_t calls = atomic_load_explicit(&theirs->calls, memory_order_acquire);

    if (calls == 0 || ledger->calls == 0 ||
        !differs(ledger, entry_of(theirs, core_min(calls, ledger->calls))))
        return CORE_OK;
    return core_ledger_blame(ledger, theirs);
}

int core_ledger_compare_excerpt(const struct core_ledger *ledger, const struct core_excerpt *theirs)
{
    return differs(ledger, &theirs->entries[0]) || differs(ledger, &theirs->entries[1])
               ? core_ledger_blame_excerpt(ledger, theirs)
               : CORE_OK;
}

int core_ledger_fail(struct core_ledger *ledger, int status)
{
    struct core_history *history = ledger->history;

    if (history->failure == CORE_OK) {
        snprintf(history->failure_text, sizeof history->failure_text, "%s", core_error_text());
        atomic_store_explicit(&history->failure, status, memory_order_release);
    }
    return status;
}

int core_peer_failure(int status, int rank, const char *text)
{
    /* It names its ranks already, if it has been passed on or is a disagreement. */
    if (strncmp(text, "rank", strlen("rank")) == 0)
        return core_fail(status, "%s", text);
    return core_fail(status, "rank %d: %s", rank, text);
}

int core_history_failure(const struct core_history *history)
{
    int status = atomic_load_explicit(&history->failure, memory_order_acquire);

    return status == CORE_OK ? CORE_OK
                             : core_peer_failure(status, history->rank, history->failure_text);
}

int core_ledger_refuse(const struct core_ledger *ledger)
{
    return core_fail(ledger->history->failure, "an earlier collective on this group failed: %s",
                     ledger->history->failure_text);
}

int core_ledger_truncated(const struct core_ledger *ledger, size_t root_bytes)
{
    const struct core_claim *mine = &entry_of(ledger->history, ledger->calls)->claim;
    struct core_claim roots = *mine;

    roots.bytes = root_bytes;
    return disagree(CORE_ERR_TRUNCATED, ledger->history->rank, mine, mine->root, &roots,
                    "; a receiver needs room for all that the root sends");
}

const char *core_ledger_call_name(const struct core_ledger *ledger)
{
    const struct core_claim *claim = &entry_of(ledger->history, ledger->calls)->claim;

    return (claim->flags & CORE_CLAIM_MPI ? core_coll_mpi_names : core_coll_names)[claim->coll];
}
