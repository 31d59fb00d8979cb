#include "core/claim.h"

#include <inttypes.h>
#include <stdio.h>

struct core_claim_words core_claim_words(const struct core_claim *claim)
{
    struct core_claim_words words;
    char bytes[40] = "", type[32] = "", op[48] = "", root[24] = "";
    bool is_mpi = claim->flags & CORE_CLAIM_MPI;
    enum core_form form = claim->flags / CORE_CLAIM_FORM;
    const char *prefix = is_mpi ? "MPI_" : "";

    /* It may have come from a peer that is out of step. */
    if (claim->coll >= CORE_COLL_COUNT || form >= CORE_FORM_COUNT)
        return (struct core_claim_words){"something else"};
    if (core_coll_has_data(claim->coll) && !(claim->flags & CORE_CLAIM_FOREIGN))
        snprintf(bytes, sizeof bytes, " with %" PRIu64 " bytes", claim->bytes);
    if (claim->type < CORE_TYPE_COUNT)
        snprintf(type, sizeof type, " of %s", core_type_names[claim->type]);
    if (claim->op < CORE_OP_COUNT)
        snprintf(op, sizeof op, ", %s%s", prefix,
                 claim->flags & CORE_CLAIM_MEAN ? "AVG" : core_op_names[claim->op]);
    else if (claim->flags & CORE_CLAIM_FOREIGN)
        snprintf(op, sizeof op, " with a type that is unusual for its op");
    else if (core_coll_reduces(claim->coll) && !(claim->flags & CORE_CLAIM_EMPTY))
        snprintf(op, sizeof op, ", a user-defined op");
    if (claim->root >= 0)
        snprintf(root, sizeof root, ", root %d", claim->root);

    snprintf(words.text, sizeof words.text, "%s%s%s%s%s",
             (is_mpi ? core_form_mpi_name : core_form_name)(form, claim->coll), bytes, type, op,
             root);
    return words;
}
