/* NCCL or RCCL. Ranks pass data as files, in a folder that the id names, under the working
 * directory. */
#include "core/reduce/reduce.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include "tests/gpu/fake.h"

#if defined HAVE_NCCL && !defined FAKE_RCCL
#include <nccl.h>
#endif
#include "nccl/abi.h"
#pragma GCC visibility pop

enum { MAX_RANKS = 16, MAX_GPUS = 16, MAX_MOVES = 256, PATH_BYTES = 192, DELAY_POLLS = 2 };

/* Every collective is a list of these. All of a batch's sends go before its receives. */
struct move {
    bool is_send;
    int peer;
    unsigned number;
    const void *buffer;
    size_t bytes;
    const struct core_reduction *reduction; /* adds to what is there */
};

struct batch {
    ncclComm_t comm;
    void *stream;
    unsigned ticket;
    bool has_sent;
    int count, received;
    struct move moves[MAX_MOVES];
};

struct ncclComm {
    ncclUniqueId folder;
    int rank, size, gpu, joined;
    bool is_aborted;
    ncclResult_t error;
    unsigned sent[MAX_RANKS], received[MAX_RANKS];
    struct batch *batch; /* not on its stream yet */
    int polls;
    char gpu_names[MAX_RANKS][64];
};

/* A GPU runs one batch at a time, so ranks that launch in different orders deadlock. */
static unsigned tickets_given[MAX_GPUS], tickets_done[MAX_GPUS];
static _Thread_local int group_depth;

static void path_of(char *path, ncclComm_t comm, int from, int to, unsigned number)
{
    snprintf(path, PATH_BYTES, "%s/%d-%d-%u", comm->folder.internal, from, to, number);
}

static void put(ncclComm_t comm, int to, unsigned number, const void *data, size_t bytes)
{
    char draft[PATH_BYTES], path[PATH_BYTES];

    path_of(draft, comm, comm->rank, -1, 0);
    path_of(path, comm, comm->rank, to, number);
    int fd = open(draft, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write(fd, data, bytes) == (ssize_t)bytes && close(fd) == 0 && rename(draft, path) == 0);
}

static bool get(ncclComm_t comm, int from, unsigned number, void *data, size_t bytes)
{
    char path[PATH_BYTES];
    struct stat file;

    path_of(path, comm, from, comm->rank, number);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    REQUIRE(fstat(fd, &file) == 0 && (size_t)file.st_size == bytes);
    REQUIRE(read(fd, data, bytes) == (ssize_t)bytes && close(fd) == 0 && unlink(path) == 0);
    return true;
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = fake_fault("nccl-old") ? 21304 : NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclInvalidUsage ? "duplicate GPU" : "planted fault";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    *id = (ncclUniqueId){"nccl-XXXXXX"};
    return mkdtemp(id->internal) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out_comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    const char *host_id = getenv("NCCL_HOSTID");
    char name[64] = "";
    uint64_t identity[2];

    if (fake_fault("nccl-init"))
        return ncclSystemError;
    ncclComm_t comm = *out_comm = calloc(1, sizeof *comm);
    REQUIRE(comm && config->blocking == 0 && rank < size && size <= MAX_RANKS);
    *comm = (struct ncclComm){.folder = id, .rank = rank, .size = size};
    comm->gpu = fake_current_gpu();
    fake_gpu_identity(comm->gpu, identity);
    memcpy(name, identity, sizeof identity);
    snprintf(name + sizeof identity, sizeof name - sizeof identity, "%s", host_id ? host_id : "");
    for (int peer = 0; peer < size && !fake_fault("nccl-hang"); peer++)
        put(comm, peer, 0, name, sizeof name);
    return ncclInProgress;
}

static void join(ncclComm_t comm)
{
    char(*names)[64] = comm->gpu_names;

    for (; comm->joined < comm->size && get(comm, comm->joined, 0, names[comm->joined], 64);
         comm->joined++)
        for (int earlier = 0; earlier < comm->joined; earlier++)
            if (memcmp(names[earlier], names[comm->joined], 64) == 0)
                comm->error = ncclInvalidUsage;
}

static bool receive(ncclComm_t comm, const struct move *move)
{
    void *to = fake_device_view(move->buffer, move->bytes, comm->gpu);
    void *data = move->reduction ? malloc(move->bytes) : to;
    bool arrived = get(comm, move->peer, move->number, data, move->bytes);

    if (arrived && move->reduction)
        core_reduce(move->reduction, to, to, data, move->bytes);
    if (move->reduction)
        free(data);
    return arrived;
}

static bool run_moves(struct batch *batch)
{
    ncclComm_t comm = batch->comm;

    for (const struct move *move = batch->moves; move < batch->moves + batch->count; move++)
        if (move->is_send && !batch->has_sent)
            put(comm, move->peer, move->number,
                fake_device_view(move->buffer, move->bytes, comm->gpu), move->bytes);
    batch->has_sent = true;
    while (batch->received < batch->count &&
           (batch->moves[batch->received].is_send || receive(comm, &batch->moves[batch->received])))
        batch->received++;
    return batch->received == batch->count;
}

/* A kernel that is aborted stores whatever it has. */
static void spoil(const struct batch *batch)
{
    for (const struct move *move = batch->moves; move < batch->moves + batch->count; move++)
        if (!move->is_send && move->peer != batch->comm->rank)
            memset(fake_device_view(move->buffer, move->bytes, batch->comm->gpu), 0xee,
                   move->bytes);
}

static bool run_batch(void *work)
{
    struct batch *batch = work;
    ncclComm_t comm = batch->comm;

    if (fake_fault("nccl-die"))
        raise(SIGKILL);
    if (fake_fault("nccl-run"))
        comm->error = ncclSystemError;
    if (batch->ticket != tickets_done[comm->gpu] ||
        (!comm->is_aborted && (comm->error || !run_moves(batch))))
        return false;
    if (comm->is_aborted)
        spoil(batch);
    tickets_done[comm->gpu]++;
    return true;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    LOCKED;

    REQUIRE(!comm->is_aborted && group_depth == 0);
    join(comm);
    if (comm->batch && fake_fault("nccl-connect"))
        comm->error = ncclSystemError;
    if (comm->batch && !comm->error && !fake_fault("nccl-stall") && comm->polls++ >= DELAY_POLLS) {
        comm->batch->ticket = tickets_given[comm->gpu]++;
        fake_enqueue(comm->batch->stream, run_batch, comm->batch);
        comm->batch = NULL;
    }
    *state = comm->batch || comm->joined < comm->size ? ncclInProgress : ncclSuccess;
    if (comm->error)
        *state = comm->error;
    return ncclSuccess;
}

/* Keeps the communicator, which its batches still point to. */
ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    LOCKED;

    REQUIRE(!comm->is_aborted);
    comm->is_aborted = true;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    REQUIRE(group_depth-- > 0);
    return fake_fault("nccl-refuse") ? ncclSystemError : ncclInProgress;
}

static void add_move(ncclComm_t comm, void *stream, struct move move)
{
    REQUIRE(group_depth > 0 && comm->joined == comm->size && !comm->is_aborted);
    REQUIRE(move.peer >= 0 && move.peer < comm->size && fake_stream_gpu(stream) == comm->gpu);
    if (!comm->batch) {
        comm->batch = calloc(1, sizeof *comm->batch);
        comm->polls = 0;
    }
    REQUIRE(comm->batch && comm->polls == 0 && comm->batch->count < MAX_MOVES);
    comm->batch->comm = comm;
    comm->batch->stream = stream;
    move.number = ++(move.is_send ? comm->sent : comm->received)[move.peer];
    comm->batch->moves[comm->batch->count++] = move;
}

static const struct core_reduction *reduction_of(ncclDataType_t type, ncclRedOp_t op)
{
    static const enum core_type types[] = {CORE_INT8,   CORE_UINT8,   CORE_INT32,   CORE_UINT32,
                                           CORE_INT64,  CORE_UINT64,  CORE_FLOAT16, CORE_FLOAT,
                                           CORE_DOUBLE, CORE_BFLOAT16};
    static const enum core_op ops[] = {CORE_SUM, CORE_PROD, CORE_MAX, CORE_MIN};

    return core_reduction_find(types[type], ops[op]);
}

static size_t bytes_of(size_t count, ncclDataType_t type)
{
    return count * reduction_of(type, ncclSum)->element_bytes;
}

/* The part lies apart from the whole, or at the one place where NCCL allows it. */
static void check_overlap(const char *part, const char *whole, size_t bytes, int blocks, int place)
{
    REQUIRE(part == whole + (size_t)place * bytes || part + bytes <= whole ||
            whole + (size_t)blocks * bytes <= part);
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    REQUIRE((uintptr_t)send % bytes_of(1, type) == 0);
    add_move(comm, stream, (struct move){true, peer, 0, send, bytes_of(count, type), NULL});
    return ncclSuccess;
}

ncclResult_t ncclRecv(void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    add_move(comm, stream, (struct move){false, peer, 0, recv, bytes_of(count, type), NULL});
    return ncclSuccess;
}

ncclResult_t ncclReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    ncclSend(send, count, type, root, comm, stream);
    for (int from = 0; from < comm->size && comm->rank == root; from++) {
        check_overlap(recv, send, bytes_of(count, type), 1, 0);
        add_move(comm, stream,
                 (struct move){false, from, 0, recv, bytes_of(count, type),
                               from > 0 ? reduction_of(type, op) : NULL});
    }
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    for (int root = 0; root < comm->size; root++)
        ncclReduce(send, recv, count, type, op, root, comm, stream);
    return ncclSuccess;
}

ncclResult_t ncclReduceScatter(const void *send, void *recv, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    check_overlap(recv, send, bytes_of(count, type), comm->size, comm->rank);
    for (int root = 0; root < comm->size; root++)
        ncclReduce((const char *)send + (size_t)root * bytes_of(count, type), recv, count, type, op,
                   root, comm, stream);
    return ncclSuccess;
}

ncclResult_t ncclBroadcast(const void *send, void *recv, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream)
{
    for (int to = 0; to < comm->size && comm->rank == root; to++) {
        check_overlap(send, recv, bytes_of(count, type), 1, 0);
        ncclSend(send, count, type, to, comm, stream);
    }
    return ncclRecv(recv, count, type, root, comm, stream);
}

ncclResult_t ncclAllGather(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    check_overlap(send, recv, bytes_of(count, type), comm->size, comm->rank);
    for (int root = 0; root < comm->size; root++)
        ncclBroadcast(send, (char *)recv + (size_t)root * bytes_of(count, type), count, type, root,
                      comm, stream);
    return ncclSuccess;
}
