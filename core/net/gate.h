/*
 * How every TCP connection begins. A gate listens and admits; a dial connects. Neither blocks.
 *
 *   gate -> dial   challenge   magic, nonce, door
 *   dial -> gate   knock       magic, nonce, greeting, proof
 *   gate -> dial   answer      verdict, proof
 *
 * All three have fixed sizes, in the byte order that the magic shows. A proof covers both nonces,
 * the greeting and the prover's side, so it is of no use on another connection or in reflection.
 *
 * Its key comes from PGSHIM_TOKEN, and from the `secret` of ranks that have met already. With
 * neither, and unless the network is trusted, the ends must be one user's: a dial that can open the
 * gate's door (core/net/door.h) starts again there, and any other takes the key of the home
 * directory.
 */
#pragma once

#include "core/net/socket.h"
#include "core/net/token.h"

#define CORE_GATE_MAGIC 0x0a326d6968736770U /* "pgshim2\n" */

struct core_greeting {
    uint64_t job; /* the gate turns any but its own away */
    int32_t rank, size;
    int32_t patience_ms; /* how much longer the caller will wait; negative for ever */
    /* Filled in by the dial. */
    uint32_t user; /* a mere claim */
    uint32_t has_token, is_trusting;
};

struct core_challenge {
    uint64_t magic;
    uint8_t nonce[16];
    uint64_t door;
};

struct core_knock {
    struct core_challenge own;
    struct core_greeting greeting;
    struct core_digest proof;
};

struct core_answer {
    uint32_t verdict;
    struct core_digest proof;
};

struct core_gate;

/* Listens on each address that this host can, filling in ports of 0, and drops the others from the
 * list. Fails if a port is in use, or if none is left. `secret` may be NULL. */
int core_gate_open(struct core_addresses *addresses, uint64_t job, const struct core_digest *secret,
                   struct core_gate **out_gate);

/* Takes NULL too. */
void core_gate_close(struct core_gate *gate);

/* Readable when core_gate_admit has work. */
int core_gate_fd(const struct core_gate *gate);

/* Does a bounded amount of work. `*out_fd` is a connection that has passed, or -1. */
int core_gate_admit(struct core_gate *gate, int *out_fd, struct core_greeting *out_greeting);

/* Why the last caller that spoke the protocol was turned away, or NULL. */
const char *core_gate_refusal(const struct core_gate *gate);

/* The greeting of a caller that the last core_gate_admit turned away although it claimed to be of
 * this job and user, or NULL. Most likely its host has another home directory. */
const struct core_greeting *core_gate_unproven(const struct core_gate *gate);

enum core_dial_state {
    CORE_DIAL_PENDING, /* step again when `fd` is readable */
    CORE_DIAL_DONE,    /* `fd` is the caller's */
    CORE_DIAL_FAILED,  /* worth another try */
    CORE_DIAL_REFUSED, /* the other end is another job's, or another user's */
};

/* On failure and refusal the descriptor is closed, and the thread's message says why. */
struct core_dial {
    int fd;
    union core_address address;
    bool knocked, checks_user;
    struct core_digest key;
    size_t have_bytes;
    struct core_challenge challenge;
    struct core_knock knock;
    struct core_answer answer;
};

enum core_dial_state core_dial_start(struct core_dial *dial, const union core_address *address,
                                     const struct core_greeting *greeting,
                                     const struct core_digest *secret);
enum core_dial_state core_dial_step(struct core_dial *dial);

/* Whether the other host has taken the connection, even if its process has yet to speak. */
bool core_dial_is_connected(const struct core_dial *dial);
