#include "core/reduce/mean.h"

#include "core/reduce/half.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define SIGN_BIT ((uint64_t)1 << 63)

enum { VECTOR_BYTES = 16 };

enum core_type core_mean_word(enum core_type type)
{
    if (type >= CORE_FLOAT16)
        return type == CORE_DOUBLE ? CORE_DOUBLE : CORE_FLOAT;
    return core_type_bytes[type] == 1 ? CORE_INT32 : CORE_INT64;
}

size_t core_mean_wide_bytes(enum core_type type)
{
    size_t word_bytes = core_type_bytes[core_mean_word(type)];

    return word_bytes == core_type_bytes[type] ? 2 * word_bytes : word_bytes;
}

size_t core_mean_in_bytes(enum core_type type, enum core_mean_step step)
{
    return step == CORE_MEAN_NARROW ? core_mean_wide_bytes(type) : core_type_bytes[type];
}

size_t core_mean_out_bytes(enum core_type type, enum core_mean_step step)
{
    if (step == CORE_MEAN_MARK)
        return 1;
    return step == CORE_MEAN_WIDEN ? core_mean_wide_bytes(type) : core_type_bytes[type];
}

double core_mean_scale(int ranks)
{
    double scale = 1;

    while (scale * ranks > 1)
        scale /= 2;
    return scale;
}

/* Sets each `to` of the job's output from `x`, the `from` at index `i` of its input. */
#define MAP(from, to, ...)                                             \
    do {                                                               \
        for (size_t i = 0; i < job.count; i++) {                       \
            from x;                                                    \
                                                                       \
            memcpy(&x, (const char *)job.in + i * sizeof x, sizeof x); \
            to y = (__VA_ARGS__);                                      \
            memcpy((char *)job.out + i * sizeof y, &y, sizeof y);      \
        }                                                              \
    } while (0)

typedef void step_fn(enum core_mean_step step, struct core_mean_job job);

#define DEFINE_INTEGER(name, element, word)                              \
    static void name(enum core_mean_step step, struct core_mean_job job) \
    {                                                                    \
        if (step == CORE_MEAN_WIDEN)                                     \
            MAP(element, word, (word)x);                                 \
        else                                                             \
            MAP(word, element, (element)(x / (word)job.ranks));          \
    }

DEFINE_INTEGER(run_int8, int8_t, int32_t)
DEFINE_INTEGER(run_uint8, uint8_t, int32_t)
DEFINE_INTEGER(run_int16, int16_t, int64_t)
DEFINE_INTEGER(run_uint16, uint16_t, int64_t)
DEFINE_INTEGER(run_int32, int32_t, int64_t)
DEFINE_INTEGER(run_uint32, uint32_t, int64_t)

struct halves {
    uint64_t high, low;
};

/* Long division, in digits of 32 bits. */
static uint64_t mean_of_halves(struct halves sum, uint64_t ranks, uint64_t bias)
{
    uint64_t rest = (sum.high % ranks << 32) + sum.low;
    uint64_t floor = ((sum.high / ranks << 32) + rest / ranks) ^ bias;

    return floor + ((floor & bias) && rest % ranks != 0);
}

/* `bias` makes signed values unsigned, in the same order. */
static void run_halves(enum core_mean_step step, struct core_mean_job job, uint64_t bias)
{
    if (step == CORE_MEAN_WIDEN)
        MAP(uint64_t, struct halves, (struct halves){(x ^ bias) >> 32, x & UINT32_MAX});
    else
        MAP(struct halves, uint64_t, mean_of_halves(x, job.ranks, bias));
}

static void run_int64(enum core_mean_step step, struct core_mean_job job)
{
    run_halves(step, job, SIGN_BIT);
}

static void run_uint64(enum core_mean_step step, struct core_mean_job job)
{
    run_halves(step, job, 0);
}

#define DEFINE_HALF(name, widen, narrow)                                    \
    static void name(enum core_mean_step step, struct core_mean_job job)    \
    {                                                                       \
        float scale = (float)job.scale, divisor = (float)job.ranks * scale; \
                                                                            \
        if (step == CORE_MEAN_WIDEN)                                        \
            MAP(uint16_t, float, scale *widen(x));                          \
        else                                                                \
            MAP(float, uint16_t, narrow(x / divisor));                      \
    }

DEFINE_HALF(run_float16, core_float16_widen, core_float16_narrow)
DEFINE_HALF(run_bfloat16, core_bfloat16_widen, core_bfloat16_narrow)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_REAL(name, real, max, magnitude)                                                    \
    static void name(enum core_mean_step step, struct core_mean_job job)                           \
    {                                                                                              \
        typedef struct {                                                                           \
            real large, other;                                                                     \
        } pair;                                                                                    \
        real scale = (real)job.scale, ranks = (real)job.ranks, limit = max * scale;                \
                                                                                                   \
        if (step == CORE_MEAN_WIDEN)                                                               \
            MAP(real, pair, isgreater(magnitude(x), limit) ? (pair){x * scale, 0} : (pair){0, x}); \
        else if (step == CORE_MEAN_NARROW)                                                         \
            MAP(pair, real,                                                                        \
                x.large == 0 ? x.other / ranks : (x.large + x.other * scale) / (ranks * scale));   \
        else if (step == CORE_MEAN_MARK)                                                           \
            MAP(real, bool, isgreater(magnitude(x), limit));                                       \
        else if (step == CORE_MEAN_SHRINK)                                                         \
            MAP(real, real, job.marks[i] ? x *scale : x);                                          \
        else                                                                                       \
            MAP(real, real, x / (job.marks[i] ? ranks * scale : ranks));                           \
    }

DEFINE_REAL(run_float, float, FLT_MAX, fabsf)
DEFINE_REAL(run_double, double, DBL_MAX, fabs)

void core_mean_run(enum core_type type, enum core_mean_step step, const struct core_mean_job *job)
{
    static step_fn *const functions[] = {
        [CORE_INT8] = run_int8,       [CORE_INT16] = run_int16,       [CORE_INT32] = run_int32,
        [CORE_INT64] = run_int64,     [CORE_UINT8] = run_uint8,       [CORE_UINT16] = run_uint16,
        [CORE_UINT32] = run_uint32,   [CORE_UINT64] = run_uint64,     [CORE_FLOAT] = run_float,
        [CORE_FLOAT16] = run_float16, [CORE_BFLOAT16] = run_bfloat16, [CORE_DOUBLE] = run_double};

    functions[type](step, *job);
}

/* Magnitudes are in the order of their bits, so a difference of those has a sign that tells. */
#define DEFINE_QUICK(has_large, divide, real, bits, max)                         \
    static bool has_large(struct core_mean_job job)                              \
    {                                                                            \
        typedef bits vector __attribute__((vector_size(VECTOR_BYTES)));          \
        const bits magnitude = (bits)-1 >> 1;                                    \
        const char *at = job.in, *end = at + job.count * sizeof(real);           \
        real largest = max * (real)job.scale;                                    \
        vector signs = {0}, x;                                                   \
        bits limit, any = 0;                                                     \
                                                                                 \
        memcpy(&limit, &largest, sizeof limit);                                  \
        _Pragma("GCC unroll 4") for (; end - at >= VECTOR_BYTES; at += sizeof x) \
        {                                                                        \
            memcpy(&x, at, sizeof x);                                            \
            signs |= limit - (x & magnitude);                                    \
        }                                                                        \
        x = (vector){0};                                                         \
        memcpy(&x, at, (size_t)(end - at));                                      \
        signs |= limit - (x & magnitude);                                        \
        for (size_t lane = 0; lane < sizeof x / sizeof any; lane++)              \
            any |= signs[lane];                                                  \
        return any > magnitude;                                                  \
    }                                                                            \
                                                                                 \
    static void divide(struct core_mean_job job)                                 \
    {                                                                            \
        typedef real vector __attribute__((vector_size(VECTOR_BYTES)));          \
        size_t lanes = VECTOR_BYTES / sizeof(real), rest = job.count % lanes;    \
        real ranks = (real)job.ranks;                                            \
                                                                                 \
        job.count /= lanes;                                                      \
        MAP(vector, vector, x / ranks);                                          \
        job.in = (const char *)job.in + job.count * VECTOR_BYTES;                \
        job.out = (char *)job.out + job.count * VECTOR_BYTES;                    \
        job.count = rest;                                                        \
        MAP(real, real, x / ranks);                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_QUICK(has_large_float, divide_float, float, uint32_t, FLT_MAX)
DEFINE_QUICK(has_large_double, divide_double, double, uint64_t, DBL_MAX)

bool core_mean_has_large(enum core_type type, const struct core_mean_job *job)
{
    return type == CORE_FLOAT ? has_large_float(*job) : has_large_double(*job);
}

void core_mean_divide(enum core_type type, const struct core_mean_job *job)
{
    (type == CORE_FLOAT ? divide_float : divide_double)(*job);
}
