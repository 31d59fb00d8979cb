/* The secrets by which ranks know each other. */
#pragma once

#include "core/net/sha256.h"
#include "core/status.h"

/* Bytes that nobody can guess; at most 256. */
int core_token_random(void *out, size_t bytes);

/* The key from the user's secret file, which is made if it is missing. Hosts that share a home
 * directory get the same one. Fails for a file that another user could know. */
int core_token_of_home(struct core_digest *out_key);
