/* In a build that had no nccl.h the library never opens, so no caller gets any further. */
#include "nccl/comm.h"

static int refuse(void)
{
    return core_fail(CORE_ERR_UNAVAILABLE,
                     "pgshim was built without nccl.h; configure it with --with-nccl");
}

int nccl_library_open(int *out_version)
{
    *out_version = 0;
    return refuse();
}

int nccl_id_make(struct nccl_id *out_id)
{
    (void)out_id;
    return refuse();
}

int nccl_comm_open(const struct nccl_id *id, int rank, int size, struct nccl_comm **out_comm)
{
    (void)id, (void)rank, (void)size, (void)out_comm;
    return refuse();
}

int nccl_comm_poll(struct nccl_comm *comm, bool *out_ready)
{
    (void)comm, (void)out_ready;
    return refuse();
}

void nccl_comm_close(struct nccl_comm *comm)
{
    (void)comm;
}

void nccl_batch_begin(void)
{
}

int nccl_batch_end(void)
{
    return refuse();
}

int nccl_comm_post(struct nccl_comm *comm, const struct nccl_step *step,
                   const struct gpu_math *math, void *stream)
{
    (void)comm, (void)step, (void)math, (void)stream;
    return refuse();
}
