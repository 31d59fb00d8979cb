#include "shim/stock/narrow.h"

#include "core/log.h"
#include "shim/datatype/layout.h"
#include "shim/world.h"

struct loan {
    struct loan *next;
    MPI_Datatype type;
    max_align_t data[];
};

static _Thread_local struct loan *loans;

void *shim_lend(size_t bytes)
{
    struct loan *loan = shim_allocate(sizeof *loan + bytes);

    *loan = (struct loan){loans, pmpi.type_null};
    loans = loan;
    return loan->data;
}

void shim_take_back(void)
{
    for (struct loan *loan; (loan = loans); free(loan)) {
        loans = loan->next;
        if (loan->type != pmpi.type_null)
            pmpi.Type_free(&loan->type);
    }
}

MPI_Datatype shim_lend_type(MPI_Count count, MPI_Datatype type, MPI_Aint offset_bytes)
{
    MPI_Aint extent = shim_extent_of(type, (struct shim_layout){0});
    const int counts[] = {shim_clamp(count / SHIM_PIECE_COUNT), (int)(count % SHIM_PIECE_COUNT)};
    const MPI_Aint offsets[] = {offset_bytes, offset_bytes + (count - counts[1]) * extent};
    MPI_Datatype parts[] = {pmpi.type_null, type}, whole;

    pmpi.Type_contiguous(SHIM_PIECE_COUNT, type, &parts[0]);
    pmpi.Type_create_struct(2, counts, offsets, parts, &whole);
    pmpi.Type_create_resized(whole, 0, count * extent, &type);
    pmpi.Type_commit(&type);
    pmpi.Type_free(&whole);
    pmpi.Type_free(&parts[0]);
    shim_lend(0);
    return loans->type = type;
}

int shim_refuse_large(const struct shim_args *args)
{
    core_log(CORE_LOG_ERROR,
             "%s: this MPI has no large-count form of it that suits this call, and a count or "
             "displacement is past %d; use smaller calls, or an MPI that implements MPI 4",
             core_coll_names[args->coll], INT_MAX);
    pmpi.Comm_call_errhandler(args->comm, MPI_ERR_COUNT);
    return MPI_ERR_COUNT;
}
