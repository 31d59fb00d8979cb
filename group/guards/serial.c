#include "group/guards/serial.h"

#include "core/status.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* The parts of the types from CORE_FLOAT_COMPLEX on. */
static const enum core_type parts[CORE_TYPE_COUNT][2] = {
    [CORE_FLOAT_COMPLEX] = {CORE_FLOAT, CORE_FLOAT},
    [CORE_DOUBLE_COMPLEX] = {CORE_DOUBLE, CORE_DOUBLE},
    [CORE_LONG_DOUBLE_COMPLEX] = {CORE_LONG_DOUBLE, CORE_LONG_DOUBLE},
    [CORE_INT16_INT] = {CORE_INT16, CORE_INT32},
    [CORE_INT32_INT] = {CORE_INT32, CORE_INT32},
    [CORE_INT64_INT] = {CORE_INT64, CORE_INT32},
    [CORE_FLOAT_INT] = {CORE_FLOAT, CORE_INT32},
    [CORE_DOUBLE_INT] = {CORE_DOUBLE, CORE_INT32},
    [CORE_LONG_DOUBLE_INT] = {CORE_LONG_DOUBLE, CORE_INT32},
    [CORE_FLOAT_FLOAT] = {CORE_FLOAT, CORE_FLOAT},
    [CORE_DOUBLE_DOUBLE] = {CORE_DOUBLE, CORE_DOUBLE},
};

static const struct scalar {
    size_t bytes;
    long double epsilon, smallest, largest;
} scalars[] = {
    [CORE_INT8] = {.bytes = 1},
    [CORE_INT16] = {.bytes = 2},
    [CORE_INT32] = {.bytes = 4},
    [CORE_INT64] = {.bytes = 8},
    [CORE_UINT8] = {.bytes = 1},
    [CORE_UINT16] = {.bytes = 2},
    [CORE_UINT32] = {.bytes = 4},
    [CORE_UINT64] = {.bytes = 8},
    [CORE_FLOAT16] = {2, 0x1p-10L, 0x1p-14L, 65504},
    [CORE_BFLOAT16] = {2, 0x1p-7L, FLT_MIN, 0x1.fep127L},
    [CORE_FLOAT] = {sizeof(float), FLT_EPSILON, FLT_MIN, FLT_MAX},
    [CORE_DOUBLE] = {sizeof(double), DBL_EPSILON, DBL_MIN, DBL_MAX},
    [CORE_LONG_DOUBLE] = {sizeof(long double), LDBL_EPSILON, LDBL_MIN, LDBL_MAX},
};

/* One element of every rank. */
struct column {
    enum core_type type;
    enum core_op op;
    const char *result, *inputs;
    size_t stride_bytes;
    int ranks;
    struct group_mismatch *mismatch;
};

static const char *input_of(const struct column *column, int rank)
{
    return column->inputs + (size_t)rank * column->stride_bytes;
}

/* Extends the sign of signed types. Little-endian, as every CPU that we run on. */
static uint64_t load_integer(enum core_type type, const char *at)
{
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * scalars[type].bytes - 1);

    memcpy(&bits, at, scalars[type].bytes);
    return type <= CORE_INT64 ? (bits ^ sign) - sign : bits;
}

static long double from_float16(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    long double size = exponent ? ldexpl(1024 + fraction, exponent - 25) : ldexpl(fraction, -24);

    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* A long double holds every value of every signed type exactly. */
static long double load(enum core_type type, const char *at)
{
    union {
        uint16_t half;
        uint32_t word;
        float single;
        double twice;
        long double wide;
    } as = {.wide = 0};

    memcpy(&as, at, scalars[type].bytes);
    switch (type) {
    case CORE_FLOAT16:
        return from_float16(as.half);
    case CORE_BFLOAT16:
        as.word = (uint32_t)as.half << 16;
        return as.single;
    case CORE_FLOAT:
        return as.single;
    case CORE_DOUBLE:
        return as.twice;
    case CORE_LONG_DOUBLE:
        return as.wide;
    default:
        return (long double)(int64_t)load_integer(type, at);
    }
}

struct pair {
    long double first, second;
};

static struct pair load_pair(enum core_type type, const char *at)
{
    return (struct pair){load(parts[type][0], at),
                         load(parts[type][1], at + scalars[parts[type][0]].bytes)};
}

static uint64_t combine(enum core_op op, bool is_signed, uint64_t a, uint64_t b)
{
    bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;

    switch (op) {
    case CORE_SUM:
        return a + b;
    case CORE_PROD:
        return a * b;
    case CORE_MIN:
        return is_less ? a : b;
    case CORE_MAX:
        return is_less ? b : a;
    case CORE_LAND:
        return a && b;
    case CORE_LOR:
        return a || b;
    case CORE_LXOR:
        return !a != !b;
    case CORE_BAND:
        return a & b;
    case CORE_BOR:
        return a | b;
    default:
        return a ^ b;
    }
}

static bool check_integer(const struct column *column)
{
    bool is_signed = column->type <= CORE_INT64;
    const char *format = is_signed ? "%" PRId64 : "%" PRIu64;
    uint64_t serial = load_integer(column->type, column->inputs);
    uint64_t found = load_integer(column->type, column->result);

    for (int rank = 1; rank < column->ranks; rank++)
        serial = combine(column->op, is_signed, serial,
                         load_integer(column->type, input_of(column, rank)));
    serial = load_integer(column->type, (const char *)&serial);
    if (found == serial)
        return true;
    snprintf(column->mismatch->found, sizeof column->mismatch->found, format, found);
    snprintf(column->mismatch->expected, sizeof column->mismatch->expected, format, serial);
    return false;
}

static void print_value(char *out, size_t bytes, enum core_type type, struct pair value)
{
    bool is_pair = type >= CORE_FLOAT_COMPLEX;
    enum core_type part = is_pair ? parts[type][0] : type;
    int digits = part == CORE_LONG_DOUBLE || part == CORE_INT64 ? 21 : 17;

    if (is_pair)
        snprintf(out, bytes, "(%.*Lg, %.*Lg)", digits, value.first, digits, value.second);
    else
        snprintf(out, bytes, "%.*Lg", digits, value.first);
}

static struct pair load_any(enum core_type type, const char *at)
{
    return type >= CORE_FLOAT_COMPLEX ? load_pair(type, at) : (struct pair){load(type, at), 0};
}

static bool is_near(long double found, long double serial, long double bound)
{
    return found == serial || (isnan(found) && isnan(serial)) || fabsl(found - serial) <= bound;
}

/* Each part has its own bound. An infinite one lets anything pass. */
static bool judge(const struct column *column, struct pair serial, struct pair bound)
{
    struct pair found = load_any(column->type, column->result);
    struct group_mismatch *out = column->mismatch;

    if ((isinf(bound.first) || is_near(found.first, serial.first, bound.first)) &&
        (isinf(bound.second) || is_near(found.second, serial.second, bound.second)))
        return true;
    print_value(out->found, sizeof out->found, column->type, found);
    print_value(out->expected, sizeof out->expected, column->type, serial);
    size_t used = strlen(out->expected);

    if (bound.first > 0)
        snprintf(out->expected + used, sizeof out->expected - used, " to within %.2Lg",
                 fmaxl(bound.first, bound.second));
    return false;
}

static const struct scalar *scalar_of(enum core_type type)
{
    return &scalars[type >= CORE_FLOAT_COMPLEX ? parts[type][0] : type];
}

/* A program built with -ffast-math has the CPU compare subnormals as zeros. */
static bool is_taken_for_zero(enum core_type type, long double value)
{
    volatile float subnormal = FLT_MIN / 2;

    return value != 0 && fabsl(value) < scalar_of(type)->smallest && subnormal == 0;
}

/* MIN, MAX, MINLOC and MAXLOC. Of equal values the lowest index wins. */
static bool check_extreme(const struct column *column)
{
    bool wants_min = column->op == CORE_MIN || column->op == CORE_MINLOC;
    struct pair best = load_any(column->type, column->inputs);

    for (int rank = 0; rank < column->ranks; rank++) {
        struct pair value = load_any(column->type, input_of(column, rank));

        if (isnan(value.first) || isnan(value.second) ||
            is_taken_for_zero(column->type, value.first))
            return true;
        if (value.first == best.first ? value.second < best.second
                                      : (value.first < best.first) == wants_min)
            best = value;
    }
    return judge(column, best, (struct pair){0, 0});
}

static long double finite_size(long double value)
{
    return isfinite(value) ? fabsl(value) : 0;
}

static long double bound_for(const struct column *column, long double size)
{
    const struct scalar *scalar = scalar_of(column->type);
    long double bound = column->ranks * (scalar->epsilon * size + scalar->smallest);

    return size + bound < scalar->largest ? bound : INFINITY;
}

static bool check_sum(const struct column *column)
{
    struct pair sum = {0, 0}, size = {0, 0};

    for (int rank = 0; rank < column->ranks; rank++) {
        struct pair value = load_any(column->type, input_of(column, rank));

        sum = (struct pair){sum.first + value.first, sum.second + value.second};
        size.first += finite_size(value.first);
        size.second += finite_size(value.second);
    }
    return judge(column, sum,
                 (struct pair){bound_for(column, size.first), bound_for(column, size.second)});
}

static bool check_product(const struct column *column)
{
    const struct scalar *scalar = scalar_of(column->type);
    long double highest = 1, lowest = 1; /* that a partial product can be, in any order */
    struct pair product = {1, 0};

    for (int rank = 0; rank < column->ranks; rank++) {
        struct pair value = load_any(column->type, input_of(column, rank));
        long double size = hypotl(value.first, value.second);

        if (!isfinite(size))
            return true;
        highest *= fmaxl(size, 1);
        lowest *= size > 0 ? fminl(size, 1) : 1;
        product = (struct pair){product.first * value.first - product.second * value.second,
                                product.first * value.second + product.second * value.first};
    }
    if (highest > scalar->largest / 4 || lowest < scalar->smallest / scalar->epsilon)
        return true;
    long double bound = bound_for(column, hypotl(product.first, product.second) *
                                              (column->type >= CORE_FLOAT_COMPLEX ? 4 : 1));

    return judge(column, product, (struct pair){bound, bound});
}

bool group_serial_check(const struct core_reduction *reduction, const void *result,
                        const void *inputs, size_t stride_bytes, int ranks,
                        struct group_mismatch *out_mismatch)
{
    struct column column = {reduction->type, reduction->op, result,      inputs,
                            stride_bytes,    ranks,         out_mismatch};

    if (column.type <= CORE_UINT64)
        return check_integer(&column);
    if (column.op == CORE_SUM)
        return check_sum(&column);
    return column.op == CORE_PROD ? check_product(&column) : check_extreme(&column);
}

int group_serial_check_all(const struct core_reduction *reduction, const char *result,
                           const char *inputs, size_t stride_bytes, int ranks, size_t start,
                           size_t end)
{
    struct group_mismatch mismatch;
    fenv_t environment;
    size_t at = start;

    /* The program may trap exceptions, or read their flags. */
    feholdexcept(&environment);
    while (at < end && group_serial_check(reduction, result + at, inputs + (at - start),
                                          stride_bytes, ranks, &mismatch))
        at += reduction->element_bytes;
    fesetenv(&environment);
    if (at >= end)
        return CORE_OK;
    return core_fail(CORE_ERR_STATE,
                     "element %zu of the result is %s, but the serial %s of %s is %s",
                     at / reduction->element_bytes, mismatch.found, core_op_names[reduction->op],
                     core_type_names[reduction->type], mismatch.expected);
}

int group_serial_check_moved(const char *block, const char *sent, int from, size_t start,
                             size_t end)
{
    size_t at = start;

    if (start == end || memcmp(block + start, sent, end - start) == 0)
        return CORE_OK;
    while (at + 1 < end && block[at] == sent[at - start])
        at++;
    return core_fail(CORE_ERR_STATE,
                     "byte %zu of the data from the communicator's rank %d is 0x%02x, but that "
                     "rank sent 0x%02x",
                     at, from, (unsigned char)block[at], (unsigned char)sent[at - start]);
}
