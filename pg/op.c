/* Element types, operations, and users' reductions. */
#include "pg/api.h"

#include <stdlib.h>
#include <string.h>

static const enum core_type types[] = {
    [DT_INT8] = CORE_INT8,     [DT_INT16] = CORE_INT16,     [DT_INT32] = CORE_INT32,
    [DT_INT64] = CORE_INT64,   [DT_UINT8] = CORE_UINT8,     [DT_UINT16] = CORE_UINT16,
    [DT_UINT32] = CORE_UINT32, [DT_UINT64] = CORE_UINT64,   [DT_FLOAT] = CORE_FLOAT,
    [DT_DOUBLE] = CORE_DOUBLE, [DT_FLOAT16] = CORE_FLOAT16, [DT_BFLOAT16] = CORE_BFLOAT16,
};

static const enum core_op ops[] = {
    [OP_SUM] = CORE_SUM, [OP_PROD] = CORE_PROD, [OP_MIN] = CORE_MIN, [OP_MAX] = CORE_MAX,
    [OP_AVG] = CORE_SUM, [OP_BAND] = CORE_BAND, [OP_BOR] = CORE_BOR, [OP_BXOR] = CORE_BXOR,
};

struct user_op {
    struct user_op *next;
    OPERATION op;
    pg_reduce_fn *function;
    void *context;
};

/* Numbers are never reused, so that a freed op is an error and not some other reduction. */
static pthread_mutex_t user_ops_lock = PTHREAD_MUTEX_INITIALIZER;
static struct user_op *user_ops;
static OPERATION next_op = PG_OP_USER_FIRST;

int api_type_find(DATATYPE datatype, enum core_type *out_type)
{
    if ((size_t)datatype >= CORE_LENGTH(types))
        return core_fail(CORE_ERR_ARGUMENT, "%d is not a DATATYPE", (int)datatype);
    *out_type = types[datatype];
    return CORE_OK;
}

int pg_type_size(DATATYPE datatype, size_t *out_bytes)
{
    enum core_type type;
    int status = api_require(out_bytes, "out_bytes");

    if (status == CORE_OK && (status = api_type_find(datatype, &type)) == CORE_OK)
        *out_bytes = core_type_bytes[type];
    return status;
}

int pg_op_create(pg_reduce_fn *function, void *context, OPERATION *out_op)
{
    if (!function || !out_op)
        return core_fail(CORE_ERR_ARGUMENT, "the function or out_op is NULL");

    struct user_op *entry = malloc(sizeof *entry);
    if (!entry)
        return core_fail(CORE_ERR_MEMORY, "out of memory for an op");
    pthread_mutex_lock(&user_ops_lock);
    bool has_number = next_op < PG_OP_USER_LAST;
    if (has_number) {
        *entry = (struct user_op){user_ops, next_op++, function, context};
        *out_op = entry->op;
        user_ops = entry;
    }
    pthread_mutex_unlock(&user_ops_lock);
    if (has_number)
        return CORE_OK;
    free(entry);
    return core_fail(CORE_ERR_STATE, "this process has made its limit of 2^31 ops");
}

static struct user_op **place_of(OPERATION op)
{
    struct user_op **place = &user_ops;

    while (*place && (*place)->op != op)
        place = &(*place)->next;
    return place;
}

int pg_op_free(OPERATION op)
{
    pthread_mutex_lock(&user_ops_lock);
    struct user_op **place = place_of(op), *entry = *place;
    if (entry)
        *place = entry->next;
    pthread_mutex_unlock(&user_ops_lock);
    if (!entry)
        return core_fail(CORE_ERR_ARGUMENT, "%d is not an op from pg_op_create", (int)op);
    free(entry);
    return CORE_OK;
}

/* The user's function sees aligned elements, and always has the left operand in `inout`. */
static void user_kernel(void *out, const void *left, const void *right, size_t bytes,
                        const struct core_reduction *reduction)
{
    const struct api_reduction *self = (const struct api_reduction *)reduction;
    size_t element_bytes = reduction->element_bytes;
    _Alignas(64) char inout[2048], in[sizeof inout];

    if (bytes > 0 && out != right && ((uintptr_t)out | (uintptr_t)right) % element_bytes == 0) {
        if (out != left)
            memcpy(out, left, bytes);
        self->function(out, right, bytes / element_bytes, self->datatype, self->context);
        return;
    }
    for (size_t at = 0; at < bytes; at += sizeof inout) {
        size_t piece_bytes = core_min(bytes - at, sizeof inout);

        memcpy(inout, (const char *)left + at, piece_bytes);
        memcpy(in, (const char *)right + at, piece_bytes);
        self->function(inout, in, piece_bytes / element_bytes, self->datatype, self->context);
        memcpy((char *)out + at, inout, piece_bytes);
    }
}

int api_reduction_find(DATATYPE datatype, OPERATION op, struct api_reduction *room,
                       const struct core_reduction **out_reduction)
{
    enum core_type type = types[datatype];

    if ((size_t)op < CORE_LENGTH(ops)) {
        *out_reduction = core_reduction_find(type, ops[op]);
        return *out_reduction ? CORE_OK
                              : core_fail(CORE_ERR_ARGUMENT, "a bitwise op needs an integer type");
    }
    pthread_mutex_lock(&user_ops_lock);
    const struct user_op *entry = *place_of(op);
    if (entry)
        *room = (struct api_reduction){.core = {.kernel = user_kernel,
                                                .element_bytes = core_type_bytes[type],
                                                .type = CORE_TYPE_COUNT,
                                                .op = CORE_OP_COUNT},
                                       .function = entry->function,
                                       .context = entry->context,
                                       .datatype = datatype};
    pthread_mutex_unlock(&user_ops_lock);
    *out_reduction = &room->core;
    return entry ? CORE_OK
                 : core_fail(CORE_ERR_ARGUMENT, "%d is not an OPERATION, or was freed", (int)op);
}
