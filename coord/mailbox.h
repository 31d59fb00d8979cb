/* Notes that wait for one rank: the latest of each sender, in the order of the senders' coming. */
#pragma once

#include "core/coord.h"

struct coord_note {
    int sender;
    size_t bytes;
    char body[CORE_NOTE_BYTES];
};

struct coord_mailbox {
    struct coord_letter *first;
};

/* Out of memory, it drops the note. */
void coord_mailbox_put(struct coord_mailbox *box, const struct coord_note *note);

bool coord_mailbox_take(struct coord_mailbox *box, struct coord_note *out_note);

void coord_mailbox_clear(struct coord_mailbox *box);
