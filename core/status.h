/* The one status enum, and the message that goes with the calling thread's last failure. */
#pragma once

#include "core/util.h"

enum core_status {
    CORE_OK = 0,
    CORE_ERR_ARGUMENT = -1,    /* the caller's mistake */
    CORE_ERR_SETTING = -2,     /* a malformed setting, or ranks that disagree on one */
    CORE_ERR_UNAVAILABLE = -3, /* a missing library, device or feature */
    CORE_ERR_MEMORY = -4,
    CORE_ERR_SYSTEM = -5, /* a system or library call failed */
    CORE_ERR_PEER = -6,   /* another rank, or the way to it, failed */
    CORE_ERR_TIMEOUT = -7,
    CORE_ERR_STATE = -8, /* the call is not allowed now */
    /* An engine stays in step after these two. See core/ledger.h. */
    CORE_ERR_TRUNCATED = -9, /* this rank had too little room, and has what fits */
    CORE_ERR_LENGTHS = -10,  /* the ranks give different lengths; it has no message */
    CORE_ERR_BUSY = -11,     /* another try may do */
};

static inline bool core_status_is_in_step(int status)
{
    return status == CORE_OK || status == CORE_ERR_TRUNCATED || status == CORE_ERR_LENGTHS;
}

#define CORE_MESSAGE_BYTES 512

/* Records object, cause and fix. The arguments may include core_error_text(). */
void core_error_set(const char *format, ...) CORE_PRINTF(1);

/* Valid until this thread's next failure. */
const char *core_error_text(void);

/* Records the message, and yields the status. Only the top floor prints it. */
#define core_fail(status, ...) (core_error_set(__VA_ARGS__), (status))
