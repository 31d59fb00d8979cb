/* SHA-256 (FIPS 180-4) and its HMAC (RFC 2104), for the few bytes of a handshake. They are here
 * because a job must be safe on a host that has no library but libc. */
#pragma once

#include "core/util.h"

struct core_digest {
    uint8_t bytes[32];
};

struct core_digest core_sha256(const void *data, size_t bytes);

struct core_digest core_hmac(const struct core_digest *key, const void *data, size_t bytes);

/* Takes constant time. */
bool core_digest_equal(const struct core_digest *a, const struct core_digest *b);
