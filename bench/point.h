/* One point of a benchmark, and who sends what to whom in it. No MPI. */
#pragma once

#include "core/call.h"

/* Both end with NULL, and follow the first entries of enum core_type and enum core_op. */
extern const char *const bench_type_names[];
extern const char *const bench_op_names[];

enum bench_form { BENCH_BLOCKING, BENCH_NONBLOCKING, BENCH_PERSISTENT };

struct bench_point {
    enum core_coll coll;
    enum bench_form form;
    enum core_type type;
    enum core_op op;
    bool is_user_op; /* the op is a sum that comes from MPI_Op_create */
    bool in_place;
    int peers;    /* of each rank in a sparse call: even, or at least all others. 0 if dense */
    size_t bytes; /* the buffer or, where a buffer has a block for each rank, one block */
};

enum { BENCH_ROOT = 0, BENCH_NOBODY = -1 };

struct bench_name {
    char text[32];
};

/* MPI's name for the call, in lower case: allreduce, iallreduce or allreduce_init. */
struct bench_name bench_point_name(const struct bench_point *point);

/* Whether the op is defined on the type. */
bool bench_op_is_legal(enum core_type type, enum core_op op);

/* Whether ranks may leave each other out. */
bool bench_coll_may_be_sparse(enum core_coll coll);

/* The neighbours' grid is a line, closed into a ring once that gives two different neighbours:
 * MPIs differ in where they put two blocks from one rank. */
bool bench_grid_is_periodic(int size);

/* How many blocks the larger buffer has. */
int bench_block_count(const struct bench_point *point, int size);

/* The rank that a block of `rank`'s goes to or comes from, or BENCH_NOBODY past the grid's end. */
int bench_block_peer(const struct bench_point *point, int rank, int size, int block);

/* The larger buffer of a point, which is the size that reports and route tables go by. */
size_t bench_call_bytes(const struct bench_point *point, int size);

/* The bytes that the busiest link must carry in one call, as nccl-tests count them. */
double bench_bus_bytes(const struct bench_point *point, int size);
