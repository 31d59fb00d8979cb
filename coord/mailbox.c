#include "coord/mailbox.h"

#include <stdlib.h>

struct coord_letter {
    struct coord_letter *next;
    struct coord_note note;
};

void coord_mailbox_put(struct coord_mailbox *box, const struct coord_note *note)
{
    struct coord_letter **place = &box->first;

    while (*place && (*place)->note.sender != note->sender)
        place = &(*place)->next;
    if (*place || (*place = calloc(1, sizeof **place)))
        (*place)->note = *note;
}

bool coord_mailbox_take(struct coord_mailbox *box, struct coord_note *out_note)
{
    struct coord_letter *letter = box->first;

    if (!letter)
        return false;
    *out_note = letter->note;
    box->first = letter->next;
    free(letter);
    return true;
}

void coord_mailbox_clear(struct coord_mailbox *box)
{
    for (struct coord_note note; coord_mailbox_take(box, &note);)
        continue;
}
