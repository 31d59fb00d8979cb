/*
 * What a rank and the hub say to each other once the gate has let the rank in: frames, each with
 * `bytes` of body behind it. A reader checks `bytes` against its kind's bound before anything else.
 */
#pragma once

#include "core/status.h"

enum coord_kind {
    /* From a rank. */
    COORD_PART = 1, /* its part of an exchange; `tag` describes the exchange, equally on all */
    COORD_STOP,     /* it makes no more calls in its group, after `tag` of them */
    COORD_ABORT,    /* it ends the job: `value` is an exit code, the body a message */
    COORD_BYE,      /* it is about to close the connection, and has not died */
    COORD_TELL,     /* a note for rank `value` */
    COORD_HEARD,    /* it has read `tag` more notes */
    /* From the hub. */
    COORD_START,   /* all have come: `value` is the rank, `tag` the size */
    COORD_WHOLE,   /* the parts, in rank order */
    COORD_STOPPED, /* rank `value` has sent STOP, with the lowest `tag` so far */
    COORD_NOTE,    /* a note from rank `value` */
    COORD_FAIL,    /* the last frame: `tag` is minus the status, `value` an exit code */
    COORD_GONE,    /* the last frame: rank 0 has left in good order */
};

struct coord_frame {
    uint16_t kind, unused;
    int32_t value;
    uint64_t tag, bytes;
};

#define COORD_ECHO 1 /* the `tag` of an ABORT that may only follow from another rank's failure */
#define COORD_NOT_STOPPED UINT64_MAX /* above the `tag` of any STOP */
#define COORD_MAX_WHOLE_BYTES (16 * CORE_MIB)
/* The hub holds back further notes, so a rank that does not read never fills its connection. */
#define COORD_MAX_UNHEARD_NOTES 16
#define COORD_MAX_TEXT_BYTES (CORE_MESSAGE_BYTES - 1)

/* Ends text from the wire, and blanks what a terminal would act on. `text` holds `bytes` + 1. */
static inline void coord_wire_clean_text(char *text, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f')
            text[i] = ' ';
    text[bytes] = '\0';
}
