/* Calls whose buffers an engine cannot use as they are: derived types, holes, overlaps. */
#pragma once

#include "shim/comm/comm.h"
#include "shim/datatype/layout.h"
#include "shim/describe/args.h"

/* A described call. If it `packs`, the buffers of `call` are not yet fit for an engine. */
struct shim_call {
    struct core_call call;
    bool packs;
    bool is_ragged; /* this rank sends more or less than it has room for itself; it then `packs` */
    struct shim_layout recv;
    struct shim_layout send; /* where the call has a send type, and uses it */
};

/* Runs a call that `packs`. */
int shim_run_packed(struct shim_comm *comm, const struct shim_args *args,
                    const struct shim_call *described) PER_ABI(shim_run_packed);

/* Whether a call that only moves data takes its input from the send buffer. */
CORE_INLINE bool shim_args_send(const struct shim_args *args)
{
    return args->send != MPI_IN_PLACE && args->send_count > 0;
}

/* Of each block that this rank sends in Allgather(v) or Alltoall. */
CORE_INLINE size_t shim_sent_bytes(const struct shim_args *args, const struct shim_call *described,
                                   size_t room_bytes)
{
    return args->send == MPI_IN_PLACE ? room_bytes
                                      : (size_t)args->send_count * described->send.element_bytes;
}
