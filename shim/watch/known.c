#include "shim/watch/known.h"

#include "group/guards/hang.h"
#include "shim/world.h"

#include <inttypes.h>
#include <stdlib.h>

struct shim_guard_state *shim_guard_state_make(const struct shim_comm *comm)
{
    int size = comm->group.size;
    size_t list_bytes = (size_t)size * sizeof(int);
    struct shim_guard_state *state = shim_allocate(sizeof *state + list_bytes);
    int *ranks = shim_allocate(list_bytes);

    for (int rank = 0; rank < size; rank++)
        ranks[rank] = rank;
    shim_comm_world_ranks(comm, size, ranks, state->world_ranks);
    free(ranks);
    state->reaches_outside_world = false;
    for (int rank = 0; rank < size; rank++)
        state->reaches_outside_world |= state->world_ranks[rank] == MPI_UNDEFINED;
    state->id = core_hash(comm->coord.coord.id, state->world_ranks, list_bytes);
    state->has_own_id = comm->has_id;
    state->calls = 0;
    return state;
}

static void name_communicator(FILE *out, const struct shim_comm *comm)
{
    const struct shim_guard_state *state = comm->guard;
    char name[MPI_MAX_OBJECT_NAME] = "";
    int length;

    pmpi.Comm_get_name(comm->coord.comm, name, &length);
    if (comm->coord.comm == pmpi.comm_world) {
        fprintf(out, "%.40s", name);
        return;
    }
    for (char *c = name; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
    fprintf(out, *name ? "\"%.40s\"" : "a communicator", name);
    if (!state || state->reaches_outside_world)
        return;
    bool *marks = shim_allocate((size_t)shim_world.size);

    memset(marks, 0, (size_t)shim_world.size);
    for (int rank = 0; rank < comm->group.size; rank++)
        marks[state->world_ranks[rank]] = true;
    fputs(" of ranks ", out);
    group_hang_list_ranks(out, marks, shim_world.size);
    free(marks);
}

struct shim_call_name shim_guard_name(const struct shim_comm *comm, enum core_form form,
                                      enum core_coll coll)
{
    struct shim_call_name name = {""};
    FILE *out = fmemopen(name.text, sizeof name.text - 1, "w");

    if (!out)
        return name;
    fprintf(out, "%s (", core_form_mpi_name(form, coll));
    if (form == CORE_BLOCKING && comm->guard)
        fprintf(out, "call %" PRIu64 " ", comm->guard->calls);
    fputs("on ", out);
    if (comm)
        name_communicator(out, comm);
    else
        fputs("a freed communicator", out);
    fputc(')', out);
    fclose(out);
    return name;
}

void shim_guard_stop(const char *variable, const struct shim_comm *comm, enum core_coll coll,
                     bool speak_first)
{
    core_error_set("%s: %s: %s", variable, shim_guard_name(comm, CORE_BLOCKING, coll).text,
                   core_error_text());
    shim_world_stop(speak_first);
}
