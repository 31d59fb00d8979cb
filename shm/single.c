/*
 * Single copy: ranks read and write each other's buffers with process_vm_readv and _writev.
 *
 * A call is an exchange of addresses, the copies, and an exchange of verdicts. No input is written,
 * so if the kernel refuses any copy (Yama, seccomp, device memory), all ranks run the call again
 * through shared memory.
 */
#include "core/log.h"
#include "shm/state.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

#define PIECE_BYTES (256 * CORE_KIB)

/* What a rank tells one peer. */
struct offer {
    const char *read_from; /* the input that the peer may read */
    char *write_to;        /* where the peer's part of the result goes */
    const uint64_t *cookie_address;
    uint64_t cookie;
    pid_t pid;
    bool fit;
};

/* The kernel moves at most 2 GiB in a call, and stops short at a page that it cannot reach. */
static bool transfer(__typeof__(process_vm_readv) *move, pid_t pid, const char *local,
                     const char *remote, size_t bytes)
{
    for (ssize_t moved = 0; bytes > 0; local += moved, remote += moved, bytes -= (size_t)moved) {
        moved = move(pid, &(struct iovec){(void *)local, bytes}, 1,
                     &(struct iovec){(void *)remote, bytes}, 1, 0);
        if (moved <= 0)
            return false;
    }
    return true;
}

/* The offers stay in their boxes until the verdicts are posted. */
static const struct offer *offer_of(const struct shm_ring *ring, int peer)
{
    return (const void *)shm_collected(ring, peer);
}

static bool pull(const struct shm_ring *ring, int peer, size_t at, char *out, size_t bytes)
{
    const struct offer *offer = offer_of(ring, peer);

    return transfer(process_vm_readv, offer->pid, out, offer->read_from + at, bytes);
}

static bool push(const struct shm_ring *ring, int peer, size_t at, const char *data, size_t bytes)
{
    const struct offer *offer = offer_of(ring, peer);

    return transfer(process_vm_writev, offer->pid, data, offer->write_to + at, bytes);
}

static bool push_to_all(const struct shm_ring *ring, size_t at, const char *data, size_t bytes)
{
    for (int distance = 1; distance < ring->size; distance++)
        if (!push(ring, shm_peer(ring, distance), at, data, bytes))
            return false;
    return true;
}

/* The root writes the end of each receiver's buffer while that receiver reads the start. */
static bool bcast(const struct shm_ring *ring, const struct core_call *call)
{
    size_t split = call->bytes - call->bytes / (size_t)ring->size;

    if (ring->rank != call->root)
        return pull(ring, call->root, 0, call->recv, split);
    return push_to_all(ring, split, (char *)call->recv + split, call->bytes - split);
}

/* Each rank writes its block while that is in its cache. */
static bool allgather(const struct shm_ring *ring, const struct core_call *call)
{
    struct core_block own = core_call_block(call, ring->rank);

    for (size_t at = 0; at < own.bytes; at += PIECE_BYTES) {
        size_t bytes = core_piece(own.bytes, at, PIECE_BYTES);
        const char *send = (const char *)call->send + at;
        char *recv = (char *)call->recv + own.offset_bytes + at;

        if (!push_to_all(ring, at, send, bytes))
            return false;
        if (send != recv)
            shm_copy_result(recv, send, bytes, call->bytes);
    }
    return true;
}

static bool alltoall(const struct shm_ring *ring, const struct core_call *call)
{
    size_t bytes = call->block_bytes, own_at = bytes * (size_t)ring->rank;
    const char *send = call->send;

    for (int distance = 1; distance < ring->size; distance++) {
        int peer = shm_peer(ring, distance);

        if (!push(ring, peer, 0, send + bytes * (size_t)peer, bytes))
            return false;
    }
    shm_copy_result((char *)call->recv + own_at, send + own_at, bytes, call->bytes);
    return true;
}

/* In another PID namespace a peer's process id names a stranger, whom we must never write to. */
static bool peers_are_genuine(const struct shm_ring *ring)
{
    for (int distance = 1; distance < ring->size; distance++) {
        const struct offer *offer = offer_of(ring, shm_peer(ring, distance));
        uint64_t cookie = 0;

        if (!transfer(process_vm_readv, offer->pid, (char *)&cookie,
                      (const char *)offer->cookie_address, sizeof cookie))
            return false;
        errno = ESRCH;
        if (cookie == 0 || cookie != offer->cookie)
            return false;
    }
    return true;
}

static bool copy(const struct shm_ring *ring, const struct core_call *call)
{
    if (call->coll == CORE_BCAST)
        return bcast(ring, call);
    return call->coll == CORE_ALLTOALL ? alltoall(ring, call) : allgather(ring, call);
}

/* Whether all ranks are fit; false also if a wait failed. */
static bool swap_offers(struct shm_state *shm, const struct core_call *call, bool fit)
{
    struct shm_ring *ring = &shm->ring;
    struct offer offer = {call->send, call->recv, &shm->cookie, shm->cookie, shm->pid, fit};

    shm_exchange_begin(ring, sizeof offer);
    for (int distance = 1; distance < ring->size; distance++) {
        int peer = shm_peer(ring, distance);

        if (fit && call->coll != CORE_BCAST)
            offer.write_to = (char *)call->recv + core_call_block(call, peer).offset_bytes;
        shm_post(ring, peer, &offer, sizeof offer);
    }
    for (int distance = 1; distance < ring->size; distance++) {
        const struct offer *theirs =
            (void *)shm_collect(ring, shm_peer(ring, distance), sizeof offer);

        if (!theirs)
            return false;
        fit = fit && theirs->fit;
    }
    return fit;
}

bool shm_single_run(struct shm_state *shm, const struct core_call *call)
{
    bool overwrites_input = call->send == call->recv && call->coll == CORE_ALLTOALL;
    bool lacks_room = call->coll == CORE_BCAST && !call->recv;

    if (shm->pid == 0) {
        shm->pid = getpid();
        if (getrandom(&shm->cookie, sizeof shm->cookie, GRND_NONBLOCK) < 0)
            shm->cookie = 0;
    }
    if (!swap_offers(shm, call, !overwrites_input && !lacks_room && !call->mover))
        return shm->ring.status != CORE_OK;

    shm->knows_peers = shm->knows_peers || peers_are_genuine(&shm->ring);
    bool copied = shm->knows_peers && copy(&shm->ring, call);
    if (!copied)
        core_log(CORE_LOG_INFO, "cannot copy between processes (%s); using shared memory",
                 strerror(errno));
    if (swap_offers(shm, call, copied))
        return true;
    shm->single_min_bytes = SIZE_MAX;
    return shm->ring.status != CORE_OK;
}
