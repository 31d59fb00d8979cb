/* Proofs of knowing PGSHIM_TOKEN: HMAC-SHA-256 from libsodium, which is opened on first need. */
#pragma once

#include "core/settings.h"

#define CORE_PROOF_BYTES 32

static inline bool core_token_is_set(void)
{
    return core_settings.token[0] != '\0';
}

/* Must have succeeded before the next two are used. Fails if a token is set and cannot be used. */
int core_token_prepare(void);

/* All zeros without a token. */
void core_token_prove(const void *data, size_t bytes, uint8_t out_proof[CORE_PROOF_BYTES]);

/* Takes constant time. True without a token. */
bool core_token_verify(const void *data, size_t bytes, const uint8_t proof[CORE_PROOF_BYTES]);

/* Bytes that nobody can guess; at most 256. */
int core_token_random(void *out, size_t bytes);
