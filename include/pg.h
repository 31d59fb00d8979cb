/*
 * libpg: process groups and collectives for programs without MPI. See pg(3).
 *
 * No call exits or aborts the program. A call that returns int gives PG_OK or a negative status,
 * and pg_last_error() then tells the cause. Outputs come last. One thread at a time may use a
 * group, its requests and its coordinator; different groups are independent.
 */
#ifndef PG_H
#define PG_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Statuses */

enum pg_status {
    PG_OK = 0,
    PG_ERR_ARGUMENT = -1,    /* the caller's mistake */
    PG_ERR_SETTING = -2,     /* a bad variable, or ranks that disagree on one */
    PG_ERR_UNAVAILABLE = -3, /* a missing library, device or feature */
    PG_ERR_MEMORY = -4,
    PG_ERR_SYSTEM = -5, /* a system or library call failed; a port in use, for one */
    PG_ERR_PEER = -6,   /* another rank, or the way to it, failed */
    PG_ERR_TIMEOUT = -7,
    PG_ERR_STATE = -8 /* the call is not allowed now */
};

/* The message of this thread's last failure. Valid until its next call of this library. */
const char *pg_last_error(void);

/* The library's version, as "1.2.3". */
const char *pg_version(void);

/* Elements and operations */

typedef enum {
    DT_INT32 = 0,
    DT_DOUBLE = 1,
    DT_FLOAT = 2,
    DT_INT8 = 3,
    DT_INT16 = 4,
    DT_INT64 = 5,
    DT_UINT8 = 6,
    DT_UINT16 = 7,
    DT_UINT32 = 8,
    DT_UINT64 = 9,
    DT_FLOAT16 = 10,
    DT_BFLOAT16 = 11
} DATATYPE;

typedef enum {
    OP_SUM = 0,
    OP_PROD = 1,
    OP_MIN = 2,
    OP_MAX = 3,
    OP_AVG = 4,  /* the mean, whatever the size of the sum; integers round toward zero */
    OP_BAND = 5, /* the bitwise ones take integers only */
    OP_BOR = 6,
    OP_BXOR = 7,
    PG_OP_USER_FIRST = 256, /* the range that pg_op_create draws from */
    PG_OP_USER_LAST = 0x7fffffff
} OPERATION;

int pg_type_size(DATATYPE datatype, size_t *out_bytes);

/*
 * A user's reduction: inout[i] = inout[i] op in[i], for `count` aligned elements, at least one. It
 * must be associative and commutative. It gets the buffers in pieces, maybe on a thread of the
 * library. It must return, and may not call the library.
 */
typedef void pg_reduce_fn(void *inout, const void *in, size_t count, DATATYPE datatype,
                          void *context);

/* Local and thread-safe. The op works in any group's reductions on host memory. */
int pg_op_create(pg_reduce_fn *function, void *context, OPERATION *out_op);

/* Requests that were issued with the op still finish, and use its context until then. */
int pg_op_free(OPERATION op);

/* The ring */

/*
 * Collective over the hosts of the space-separated list. A process's rank is its host's place in
 * the list. The handle is a pg_group *.
 */
int connect_process_group(const char *serverlist, void **out_handle);

/* Finishes the group's requests, and frees it. Rank 0 waits, up to the connection timeout, for the
 * other ranks to close too. */
int pg_close(void *pg_handle);

/* As the pg_group_ calls of the same names, below. */
int pg_all_reduce(void *sendbuf, void *recvbuf, int count, DATATYPE datatype, OPERATION op,
                  void *pg_handle);
int pg_reduce_scatter(void *sendbuf, void *recvbuf, int count, DATATYPE datatype, OPERATION op,
                      void *pg_handle);
int pg_all_gather(void *sendbuf, void *recvbuf, int count, DATATYPE datatype, void *pg_handle);

/* Coordinators: who the ranks are, and small exchanges between them */

typedef struct pg_coord pg_coord;

/* As a rank or a size: leave it to the environment, the launcher or rank 0. */
#define PG_AUTO (-1)

#define PG_HOST_NAME_BYTES 256
#define PG_NCCL_ID_BYTES 128

/*
 * Collective. `address` is rank 0's "host", "host:port" or ":port"; what it leaves out (all, if
 * NULL) comes from MASTER_ADDR and MASTER_PORT.
 *
 *   "local"      one process
 *   "mpi"        the ranks of MPI_COMM_WORLD, between the program's MPI_Init and MPI_Finalize
 *   "socket"     one process passes rank 0 and the size, and numbers the others as they arrive
 *   "bootstrap"  each process passes its rank and the size, or has them in its environment
 */
int pg_coord_init(const char *mode, const char *address, int rank, int size, pg_coord **out_coord);
int pg_coord_finalize(pg_coord *coord);

int pg_coord_rank(const pg_coord *coord, int *out_rank);
int pg_coord_size(const pg_coord *coord, int *out_size);

/* This rank's place among the ranks with its host name, and their number. */
int pg_coord_local_rank(const pg_coord *coord, int *out_rank);
int pg_coord_local_size(const pg_coord *coord, int *out_size);

/* Local. The name of any rank's host, valid as long as the coordinator. */
int pg_coord_host_name(const pg_coord *coord, int rank, const char **out_name);

/* Collective, with the same sizes and root on all ranks. */
int pg_coord_barrier(pg_coord *coord);
int pg_coord_broadcast(pg_coord *coord, void *buffer, size_t bytes, int root);

/* Gives every rank the ncclUniqueId of rank 0. */
int pg_coord_broadcast_nccl_id(pg_coord *coord, void *id);

/* Replaces each value by its sum over the ranks, added in rank order. */
int pg_coord_sum(pg_coord *coord, double *values, size_t count);

/* The root's `all` gets `bytes` from each rank, in rank order. Elsewhere `all` may be NULL. */
int pg_coord_gather(pg_coord *coord, const void *mine, void *all, size_t bytes, int root);

/* Groups */

typedef struct pg_group pg_group;

/* The backends are "auto", "rdma", "gloo", "mpi", "nccl" and "rccl". Gives PG_OK if this process
 * can use the one named, and otherwise PG_ERR_UNAVAILABLE with the reason. Needs no group. */
int pg_backend_check(const char *backend);

/* Collective. Makes this process's default group. `method` is "env" or "tcp://host:port". NULL
 * means "auto" and "env". */
int pg_init(const char *backend, const char *method, int rank, int size);

/* Closes the default group, if there is one. */
int pg_destroy(void);

/* NULL while there is none. */
pg_group *pg_default_group(void);

/* Collective. A group of the coordinator's ranks, to be freed by pg_close, before or after
 * pg_coord_finalize. A coordinator serves one group at a time. */
int pg_group_create(pg_coord *coord, const char *backend, pg_group **out_group);

int pg_group_rank(const pg_group *group, int *out_rank);
int pg_group_size(const pg_group *group, int *out_size);

/* The backend in use, never "auto"; and what moves its data, such as "shm" or "shm+tcp". Once
 * the group has had GPU buffers, the engine is that of the last such call. */
int pg_group_backend(const pg_group *group, const char **out_backend);
int pg_group_engine(const pg_group *group, const char **out_engine);

/*
 * Collectives. All ranks make the same calls, in the same order. Counts are in elements.
 * `sendbuf == recvbuf` means in place. After any failure but PG_ERR_ARGUMENT for a rank's own
 * arguments, the group can only be closed.
 */

int pg_group_all_reduce(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                        DATATYPE datatype, OPERATION op);
int pg_group_broadcast(pg_group *group, void *buffer, size_t count, DATATYPE datatype, int root);
int pg_group_barrier(pg_group *group);

/* `count` is the whole input. This rank's share of the result lands at the start of `recvbuf`. In
 * place it lands at its own offset, and the rest of the buffer is left undefined. */
int pg_group_reduce_scatter(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                            DATATYPE datatype, OPERATION op);

/* `count` is one rank's share, and rank r's lands at r * count. In place, this rank's is read from
 * there. */
int pg_group_all_gather(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                        DATATYPE datatype);

/* Local. The share that `rank` gets in a reduce-scatter of `count` elements: the first
 * count % size ranks get one more than the others. */
int pg_group_share(const pg_group *group, size_t count, int rank, size_t *out_offset,
                   size_t *out_count);

/*
 * The next six move one block between each pair of ranks that they join, and both must give it the
 * same count, which may be 0. In the even forms `count` is that of one block, and rank r's lies at
 * r * count. In the `v` forms it has counts[r] elements and lies at offsets[r], in any order; NULL
 * offsets put the blocks back to back. What lies between the blocks is left alone.
 */

/* `recvbuf` and the lists count only at the root. In place there, its own block stays put. */
int pg_group_gather(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                    DATATYPE datatype, int root);
int pg_group_gatherv(pg_group *group, const void *sendbuf, size_t count, void *recvbuf,
                     const size_t *counts, const size_t *offsets, DATATYPE datatype, int root);

/* `sendbuf` and the lists count only at the root. In place there, its own block stays put. */
int pg_group_scatter(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                     DATATYPE datatype, int root);
int pg_group_scatterv(pg_group *group, const void *sendbuf, const size_t *counts,
                      const size_t *offsets, void *recvbuf, size_t count, DATATYPE datatype,
                      int root);

/* Block r goes to rank r, and comes from it. In place, both sides' lists must agree. */
int pg_group_all_to_all(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                        DATATYPE datatype);
int pg_group_all_to_allv(pg_group *group, const void *sendbuf, const size_t *send_counts,
                         const size_t *send_offsets, void *recvbuf, const size_t *recv_counts,
                         const size_t *recv_offsets, DATATYPE datatype);

/*
 * The same, returning at once. A group's calls run one after another, in the order of issue, so one
 * may take the result of the last as its input. Leave the buffers alone until the request is done.
 * Lists of counts and offsets are copied, and may be freed at once.
 */

typedef struct pg_request pg_request;

int pg_group_all_reduce_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                              DATATYPE datatype, OPERATION op, pg_request **out_request);
int pg_group_broadcast_async(pg_group *group, void *buffer, size_t count, DATATYPE datatype,
                             int root, pg_request **out_request);
int pg_group_barrier_async(pg_group *group, pg_request **out_request);
int pg_group_reduce_scatter_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                                  DATATYPE datatype, OPERATION op, pg_request **out_request);
int pg_group_all_gather_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                              DATATYPE datatype, pg_request **out_request);
int pg_group_gather_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                          DATATYPE datatype, int root, pg_request **out_request);
int pg_group_gatherv_async(pg_group *group, const void *sendbuf, size_t count, void *recvbuf,
                           const size_t *counts, const size_t *offsets, DATATYPE datatype, int root,
                           pg_request **out_request);
int pg_group_scatter_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                           DATATYPE datatype, int root, pg_request **out_request);
int pg_group_scatterv_async(pg_group *group, const void *sendbuf, const size_t *counts,
                            const size_t *offsets, void *recvbuf, size_t count, DATATYPE datatype,
                            int root, pg_request **out_request);
int pg_group_all_to_all_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                              DATATYPE datatype, pg_request **out_request);
int pg_group_all_to_allv_async(pg_group *group, const void *sendbuf, const size_t *send_counts,
                               const size_t *send_offsets, void *recvbuf, const size_t *recv_counts,
                               const size_t *recv_offsets, DATATYPE datatype,
                               pg_request **out_request);

/* Once the request is done, both return its status, free it and set it to NULL. A NULL request
 * counts as done. A request may outlive its group. */
int pg_request_wait(pg_request **request);
int pg_request_test(pg_request **request, int *out_done);

/*
 * GPUs. Any collective above takes device, managed or stream-ordered buffers, on every backend but
 * "mpi". It starts after the work of the default stream, and its result is complete when it is
 * done.
 *
 * The "nccl" backend keeps the calling thread's GPU or, if that has none yet, gives it the GPU of
 * its local rank. Under the "local" coordinator it has all of the host's.
 *
 * The "rccl" backend is the same for AMD's GPUs, with HIP's numbers and streams. It takes a thread
 * to have no GPU if libpg started HIP and the thread is on GPU 0. Its OP_AVG always waits for the
 * stream. Other backends take AMD's buffers only under PGSHIM_ENGINE=rccl.
 */

/* This process's GPUs in a group of the "nccl" backend, by CUDA's numbers. */
int pg_group_gpus(const pg_group *group, int *out_first, int *out_count);

/*
 * The collectives in the order of a cudaStream_t, for the "nccl" backend and GPU buffers on all
 * ranks. They only enqueue, except that the first call, a call whose reduction NCCL lacks, and any
 * call of ranks that share a GPU wait for the stream and for their own end. The first call of each
 * type, op and size may also wait for the other ranks, while NCCL connects or a kernel loads.
 * Synchronise the streams before closing the group, which then waits for all ranks.
 */
int pg_group_all_reduce_stream(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                               DATATYPE datatype, OPERATION op, void *stream);
int pg_group_broadcast_stream(pg_group *group, void *buffer, size_t count, DATATYPE datatype,
                              int root, void *stream);
int pg_group_reduce_scatter_stream(pg_group *group, const void *sendbuf, void *recvbuf,
                                   size_t count, DATATYPE datatype, OPERATION op, void *stream);
int pg_group_all_gather_stream(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                               DATATYPE datatype, void *stream);

/*
 * The collectives between the GPUs of one process, for the "local" coordinator and the "nccl"
 * backend. GPU i acts as rank i, with entry i of each list. They block if `streams` is NULL, and
 * otherwise only enqueue.
 */
int pg_group_all_reduce_gpus(pg_group *group, const void *const *sendbufs, void *const *recvbufs,
                             size_t count, DATATYPE datatype, OPERATION op, void *const *streams);
int pg_group_broadcast_gpus(pg_group *group, void *const *buffers, size_t count, DATATYPE datatype,
                            int root, void *const *streams);
int pg_group_reduce_scatter_gpus(pg_group *group, const void *const *sendbufs,
                                 void *const *recvbufs, size_t count, DATATYPE datatype,
                                 OPERATION op, void *const *streams);
int pg_group_all_gather_gpus(pg_group *group, const void *const *sendbufs, void *const *recvbufs,
                             size_t count, DATATYPE datatype, void *const *streams);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
