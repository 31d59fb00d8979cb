#include "nccl/comm.h"

#include "core/settings.h"

#include <dlfcn.h>
#include <nccl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define FUNCTIONS(X)          \
    X(ncclAllGather)          \
    X(ncclAllReduce)          \
    X(ncclBroadcast)          \
    X(ncclCommAbort)          \
    X(ncclCommGetAsyncError)  \
    X(ncclCommInitRankConfig) \
    X(ncclGetErrorString)     \
    X(ncclGetLastError)       \
    X(ncclGetUniqueId)        \
    X(ncclGetVersion)         \
    X(ncclGroupEnd)           \
    X(ncclGroupStart)         \
    X(ncclRecv)               \
    X(ncclReduce)             \
    X(ncclReduceScatter)      \
    X(ncclSend)

_Static_assert(sizeof(struct nccl_id) == sizeof(ncclUniqueId), "id size");

static struct {
#define FIELD(name) __typeof__(name) *name;
    FUNCTIONS(FIELD)
#undef FIELD
} nccl;

static char open_failure[CORE_MESSAGE_BYTES];

static void open_library(void)
{
    void *library = dlopen(core_settings.nccl_library, RTLD_LAZY);

    if (!library) {
        snprintf(open_failure, sizeof open_failure,
                 "cannot open NCCL: %s; install it, or name its file in PGSHIM_NCCL_LIBRARY",
                 dlerror());
        return;
    }
#define BIND(name)                                                \
    if (!(nccl.name = (__typeof__(name) *)dlsym(library, #name))) \
        snprintf(open_failure, sizeof open_failure, "NCCL lacks %s; use 2.14 or later", #name);
    FUNCTIONS(BIND)
#undef BIND
}

static int check(ncclResult_t result, const char *what)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return CORE_OK;

    const char *detail = nccl.ncclGetLastError(NULL);
    return core_fail(result == ncclRemoteError ? CORE_ERR_PEER : CORE_ERR_SYSTEM,
                     "NCCL cannot %s: %s%s%.*s", what, nccl.ncclGetErrorString(result),
                     detail[0] ? ": " : "", (int)strcspn(detail, "\n"), detail);
}

int nccl_library_open(int *out_version)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, open_library);
    if (open_failure[0])
        return core_fail(CORE_ERR_UNAVAILABLE, "%s", open_failure);
    return check(nccl.ncclGetVersion(out_version), "tell its version");
}

int nccl_id_make(struct nccl_id *out_id)
{
    ncclUniqueId id = {0};
    int status = check(nccl.ncclGetUniqueId(&id), "make an id");

    memcpy(out_id, &id, sizeof id);
    return status;
}

int nccl_comm_open(const struct nccl_id *id, int rank, int size, struct nccl_comm **out_comm)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId unique;

    memcpy(&unique, id, sizeof unique);
    config.blocking = 0;
    return check(nccl.ncclCommInitRankConfig((ncclComm_t *)out_comm, size, unique, rank, &config),
                 "make a communicator");
}

int nccl_comm_poll(struct nccl_comm *comm, bool *out_ready)
{
    ncclResult_t state = ncclSuccess;
    ncclResult_t result = nccl.ncclCommGetAsyncError((ncclComm_t)comm, &state);

    *out_ready = state != ncclInProgress;
    return check(result == ncclSuccess ? state : result, "go on");
}

/* ncclCommDestroy would wait for the host's other ranks. */
void nccl_comm_close(struct nccl_comm *comm)
{
    nccl.ncclCommAbort((ncclComm_t)comm);
}

void nccl_batch_begin(void)
{
    nccl.ncclGroupStart();
}

int nccl_batch_end(void)
{
    return check(nccl.ncclGroupEnd(), "start a collective");
}

static ncclResult_t post(ncclComm_t comm, const struct nccl_step *step, size_t count,
                         ncclDataType_t type, ncclRedOp_t op, cudaStream_t stream)
{
    switch (step->verb) {
    case NCCL_ALLREDUCE:
        return nccl.ncclAllReduce(step->send, step->recv, count, type, op, comm, stream);
    case NCCL_REDUCE:
        return nccl.ncclReduce(step->send, step->recv, count, type, op, step->peer, comm, stream);
    case NCCL_REDUCE_SCATTER:
        return nccl.ncclReduceScatter(step->send, step->recv, count, type, op, comm, stream);
    case NCCL_BCAST:
        return nccl.ncclBroadcast(step->send, step->recv, count, type, step->peer, comm, stream);
    case NCCL_ALLGATHER:
        return nccl.ncclAllGather(step->send, step->recv, count, type, comm, stream);
    case NCCL_SEND:
        return nccl.ncclSend(step->send, count, type, step->peer, comm, stream);
    case NCCL_RECV:
        return nccl.ncclRecv(step->recv, count, type, step->peer, comm, stream);
    }
    return ncclInvalidArgument;
}

int nccl_comm_post(struct nccl_comm *comm, const struct nccl_step *step,
                   const struct gpu_math *math, void *stream)
{
    static const ncclDataType_t types[] = {
        [CORE_INT8] = ncclInt8,       [CORE_UINT8] = ncclUint8,       [CORE_INT32] = ncclInt32,
        [CORE_UINT32] = ncclUint32,   [CORE_INT64] = ncclInt64,       [CORE_UINT64] = ncclUint64,
        [CORE_FLOAT16] = ncclFloat16, [CORE_BFLOAT16] = ncclBfloat16, [CORE_FLOAT] = ncclFloat32,
        [CORE_DOUBLE] = ncclFloat64};
    static const ncclRedOp_t ops[] = {
        [GPU_SUM] = ncclSum, [GPU_PROD] = ncclProd, [GPU_MIN] = ncclMin, [GPU_MAX] = ncclMax};
    static const struct gpu_math bytes = {CORE_UINT8, GPU_SUM, 1};

    if (!math)
        math = &bytes;
    return check(post((ncclComm_t)comm, step, step->bytes / math->element_bytes, types[math->type],
                      ops[math->op], stream),
                 "start a collective");
}
