#include "nccl/comm.h"

#include "core/settings.h"
#include "gpu/runtime.h"
#include "nccl/abi.h"

#include <dlfcn.h>
#include <pthread.h>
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

static struct library {
#define FIELD(name) __typeof__(name) *name;
    FUNCTIONS(FIELD)
#undef FIELD
    int version; /* 0 until it is open */
} libraries[CORE_VENDOR_COUNT];

CORE_INLINE const struct library *nccl(void)
{
    return &libraries[core_vendor];
}

static int open_library(enum core_vendor vendor, struct library *library)
{
    const struct core_vendor_facts *facts = &core_vendors[vendor];
    const char *file = core_settings.nccl_library[0] ? core_settings.nccl_library : facts->soname;
    const char *missing = NULL, *least = vendor == CORE_AMD ? "ROCm 5.5's" : "2.14";
    void *handle = dlopen(file, RTLD_LAZY);
    int version = 0;

    if (!handle)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "cannot open %s: %s; install it, or name its file in PGSHIM_NCCL_LIBRARY",
                         facts->library, dlerror());
#define BIND(name)                                                   \
    if (!(library->name = (__typeof__(name) *)dlsym(handle, #name))) \
        missing = #name;
    FUNCTIONS(BIND)
#undef BIND
    if (library->ncclGetVersion && library->ncclGetVersion(&version) == ncclSuccess &&
        version < NCCL_VERSION_CODE)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "%s is too old to have non-blocking communicators; use %s or later",
                         facts->library, least);
    if (missing || version == 0)
        return core_fail(CORE_ERR_UNAVAILABLE, "%s lacks %s; use %s or later", facts->library,
                         missing ? missing : "a version", least);
    if (gpu_runtimes[vendor]->is_called_by && !gpu_runtimes[vendor]->is_called_by(handle))
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "%s is for another version of %s than the program uses; name the right "
                         "one in PGSHIM_NCCL_LIBRARY",
                         file, facts->runtime);
    library->version = version;
    return CORE_OK;
}

static int check(ncclResult_t result, const char *what)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return CORE_OK;

    const char *detail = nccl()->ncclGetLastError(NULL);
    return core_fail(result == ncclRemoteError ? CORE_ERR_PEER : CORE_ERR_SYSTEM,
                     "%s cannot %s: %s%s%.*s", core_vendors[core_vendor].library, what,
                     nccl()->ncclGetErrorString(result), detail[0] ? ": " : "",
                     (int)strcspn(detail, "\n"), detail);
}

int nccl_library_open_for(enum core_vendor vendor, int *out_version)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct library *library = &libraries[vendor];

    pthread_mutex_lock(&lock);
    int status = library->version ? CORE_OK : open_library(vendor, library);
    *out_version = library->version;
    pthread_mutex_unlock(&lock);
    return status;
}

int nccl_library_open(int *out_version)
{
    return nccl_library_open_for(core_vendor, out_version);
}

int nccl_id_make(struct nccl_id *out_id)
{
    ncclUniqueId id = {0};
    int status = check(nccl()->ncclGetUniqueId(&id), "make an id");

    memcpy(out_id, &id, sizeof id);
    return status;
}

int nccl_comm_open(const struct nccl_id *id, int rank, int size, struct nccl_comm **out_comm)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId unique;

    memcpy(&unique, id, sizeof unique);
    config.blocking = 0;
    return check(
        nccl()->ncclCommInitRankConfig((ncclComm_t *)out_comm, size, unique, rank, &config),
        "make a communicator");
}

int nccl_comm_poll(struct nccl_comm *comm, bool *out_ready)
{
    ncclResult_t state = ncclSuccess;
    ncclResult_t result = nccl()->ncclCommGetAsyncError((ncclComm_t)comm, &state);

    *out_ready = state != ncclInProgress;
    return check(result == ncclSuccess ? state : result, "go on");
}

/* ncclCommDestroy would wait for the host's other ranks. */
void nccl_comm_close(struct nccl_comm *comm)
{
    nccl()->ncclCommAbort((ncclComm_t)comm);
}

void nccl_batch_begin(void)
{
    nccl()->ncclGroupStart();
}

int nccl_batch_end(void)
{
    return check(nccl()->ncclGroupEnd(), "start a collective");
}

static ncclResult_t post(ncclComm_t comm, const struct nccl_step *step, size_t count,
                         ncclDataType_t type, ncclRedOp_t op, cudaStream_t stream)
{
    switch (step->verb) {
    case NCCL_ALLREDUCE:
        return nccl()->ncclAllReduce(step->send, step->recv, count, type, op, comm, stream);
    case NCCL_REDUCE:
        return nccl()->ncclReduce(step->send, step->recv, count, type, op, step->peer, comm,
                                  stream);
    case NCCL_REDUCE_SCATTER:
        return nccl()->ncclReduceScatter(step->send, step->recv, count, type, op, comm, stream);
    case NCCL_BCAST:
        return nccl()->ncclBroadcast(step->send, step->recv, count, type, step->peer, comm, stream);
    case NCCL_ALLGATHER:
        return nccl()->ncclAllGather(step->send, step->recv, count, type, comm, stream);
    case NCCL_SEND:
        return nccl()->ncclSend(step->send, count, type, step->peer, comm, stream);
    case NCCL_RECV:
        return nccl()->ncclRecv(step->recv, count, type, step->peer, comm, stream);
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
