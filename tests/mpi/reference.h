/* Every predefined type and op, inputs for them, and a serial reduction that shares nothing with
 * pgshim or with the MPI. */
#pragma once

#include "tests/mpi/harness.h"

#include <float.h>
#include <math.h>

enum op { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC, OP_COUNT };

static const struct {
    const char *name;
    MPI_Op handle;
} ops[OP_COUNT] = {
    {"SUM", MPI_SUM},   {"PROD", MPI_PROD}, {"MIN", MPI_MIN},       {"MAX", MPI_MAX},
    {"LAND", MPI_LAND}, {"LOR", MPI_LOR},   {"LXOR", MPI_LXOR},     {"BAND", MPI_BAND},
    {"BOR", MPI_BOR},   {"BXOR", MPI_BXOR}, {"MINLOC", MPI_MINLOC}, {"MAXLOC", MPI_MAXLOC},
};

/* The groups of ops in the standard's section "Predefined Reduction Operations". */
enum {
    FIELD_OPS = 1 << SUM | 1 << PROD,
    REAL_OPS = FIELD_OPS | 1 << MIN | 1 << MAX,
    LOGICAL_OPS = 1 << LAND | 1 << LOR | 1 << LXOR,
    BIT_OPS = 1 << BAND | 1 << BOR | 1 << BXOR,
    INTEGER_OPS = REAL_OPS | BIT_OPS,
    C_INTEGER_OPS = INTEGER_OPS | LOGICAL_OPS,
    PAIR_OPS = 1 << MINLOC | 1 << MAXLOC,
};

enum kind { NONE, SIGNED, UNSIGNED, TRUTH, REAL };

struct field {
    enum kind kind;
    size_t bytes, offset;
};

struct type {
    const char *name;
    MPI_Datatype handle;
    int ops;
    size_t extent;
    struct field first, second; /* the second is an imaginary part or an index */
};

/* clang-format off */
#define ONE(name, ops, kind, c) {#name, MPI_##name, ops, sizeof(c), {kind, sizeof(c), 0}, {NONE, 0, 0}}
#define TWO(name, ops, kind, c, kind2, c2) \
    {#name, MPI_##name, ops, sizeof(struct { c a; c2 b; }), {kind, sizeof(c), 0}, \
     {kind2, sizeof(c2), (sizeof(c) + _Alignof(c2) - 1) / _Alignof(c2) * _Alignof(c2)}}
/* clang-format on */
#define C_INTEGER(name, c) ONE(name, C_INTEGER_OPS, (c)-1 > 0 ? UNSIGNED : SIGNED, c)
#define COMPLEX_OF(name, c) TWO(name, FIELD_OPS, REAL, c, REAL, c)

static const struct type types[] = {
    ONE(DOUBLE, REAL_OPS, REAL, double),
    ONE(FLOAT, REAL_OPS, REAL, float),
    C_INTEGER(INT, int),
    C_INTEGER(LONG, long),
#define COMMON_TYPES 4
    C_INTEGER(SIGNED_CHAR, signed char),
    C_INTEGER(UNSIGNED_CHAR, unsigned char),
    C_INTEGER(SHORT, short),
    C_INTEGER(UNSIGNED_SHORT, unsigned short),
    C_INTEGER(UNSIGNED, unsigned),
    C_INTEGER(UNSIGNED_LONG, unsigned long),
    C_INTEGER(LONG_LONG, long long),
    C_INTEGER(UNSIGNED_LONG_LONG, unsigned long long),
    C_INTEGER(INT8_T, int8_t),
    C_INTEGER(INT16_T, int16_t),
    C_INTEGER(INT32_T, int32_t),
    C_INTEGER(INT64_T, int64_t),
    C_INTEGER(UINT8_T, uint8_t),
    C_INTEGER(UINT16_T, uint16_t),
    C_INTEGER(UINT32_T, uint32_t),
    C_INTEGER(UINT64_T, uint64_t),
    ONE(AINT, INTEGER_OPS, SIGNED, MPI_Aint),
    ONE(OFFSET, INTEGER_OPS, SIGNED, MPI_Offset),
    ONE(COUNT, INTEGER_OPS, SIGNED, MPI_Count),
    ONE(BYTE, BIT_OPS, UNSIGNED, char),
    ONE(C_BOOL, LOGICAL_OPS, TRUTH, bool),
    ONE(CXX_BOOL, LOGICAL_OPS, TRUTH, bool),
    ONE(LONG_DOUBLE, REAL_OPS, REAL, long double),
    COMPLEX_OF(C_FLOAT_COMPLEX, float),
    COMPLEX_OF(C_DOUBLE_COMPLEX, double),
    COMPLEX_OF(C_LONG_DOUBLE_COMPLEX, long double),
    COMPLEX_OF(CXX_FLOAT_COMPLEX, float),
    COMPLEX_OF(CXX_DOUBLE_COMPLEX, double),
    COMPLEX_OF(CXX_LONG_DOUBLE_COMPLEX, long double),
    TWO(SHORT_INT, PAIR_OPS, SIGNED, short, SIGNED, int),
    TWO(2INT, PAIR_OPS, SIGNED, int, SIGNED, int),
    TWO(LONG_INT, PAIR_OPS, SIGNED, long, SIGNED, int),
    TWO(FLOAT_INT, PAIR_OPS, REAL, float, SIGNED, int),
    TWO(DOUBLE_INT, PAIR_OPS, REAL, double, SIGNED, int),
    TWO(LONG_DOUBLE_INT, PAIR_OPS, REAL, long double, SIGNED, int),
    /* Fortran */
    ONE(INTEGER, INTEGER_OPS, SIGNED, int),
    ONE(LOGICAL, LOGICAL_OPS, TRUTH, int),
    ONE(REAL, REAL_OPS, REAL, float),
    ONE(DOUBLE_PRECISION, REAL_OPS, REAL, double),
    COMPLEX_OF(COMPLEX, float),
    COMPLEX_OF(DOUBLE_COMPLEX, double),
    TWO(2INTEGER, PAIR_OPS, SIGNED, int, SIGNED, int),
    TWO(2REAL, PAIR_OPS, REAL, float, REAL, float),
    TWO(2DOUBLE_PRECISION, PAIR_OPS, REAL, double, REAL, double),
#ifdef MPI_INTEGER1
    ONE(INTEGER1, INTEGER_OPS, SIGNED, int8_t),
    ONE(INTEGER2, INTEGER_OPS, SIGNED, int16_t),
    ONE(INTEGER4, INTEGER_OPS, SIGNED, int32_t),
    ONE(INTEGER8, INTEGER_OPS, SIGNED, int64_t),
    ONE(REAL4, REAL_OPS, REAL, float),
    ONE(REAL8, REAL_OPS, REAL, double),
    COMPLEX_OF(COMPLEX8, float),
    COMPLEX_OF(COMPLEX16, double),
#endif
};

/* An MPI that was built without Fortran or C++ lacks those types. */
static inline bool is_legal(const struct type *type, enum op op)
{
    return type->handle != MPI_DATATYPE_NULL && (type->ops >> op & 1);
}

/* A long double holds every value of every field exactly. */
_Static_assert(LDBL_MANT_DIG >= 64, "the reference keeps 64-bit integers in long doubles");

struct value {
    long double first, second;
};

static inline uint64_t bits_of(long double integer)
{
    return integer < 0 ? (uint64_t)(int64_t)integer : (uint64_t)integer;
}

/* The low bytes of `bits`, read as this field. */
static inline long double wrap(const struct field *field, uint64_t bits)
{
    unsigned spare = (unsigned)(64 - 8 * field->bytes);

    if (field->kind == SIGNED)
        return (long double)((int64_t)(bits << spare) >> spare);
    return (long double)(bits << spare >> spare);
}

union scalar {
    uint64_t bits;
    float f;
    double d;
    long double l;
};

static inline void store_field(const struct field *field, char *element, long double value)
{
    union scalar scalar;

    memset(&scalar, 0, sizeof(scalar));
    if (field->kind != REAL)
        scalar.bits = bits_of(value);
    else if (field->bytes == sizeof(float))
        scalar.f = (float)value;
    else if (field->bytes == sizeof(double))
        scalar.d = (double)value;
    else
        scalar.l = value;
    memcpy(element + field->offset, &scalar, field->bytes);
}

static inline long double load_field(const struct field *field, const char *element)
{
    union scalar scalar = {0};

    if (field->kind == NONE)
        return 0;
    memcpy(&scalar, element + field->offset, field->bytes);
    if (field->kind != REAL)
        return wrap(field, scalar.bits);
    if (field->bytes == sizeof(float))
        return scalar.f;
    return field->bytes == sizeof(double) ? scalar.d : scalar.l;
}

static inline void store(const struct type *type, char *element, struct value value)
{
    store_field(&type->first, element, value.first);
    store_field(&type->second, element, value.second);
}

static inline struct value load(const struct type *type, const char *element)
{
    return (struct value){load_field(&type->first, element), load_field(&type->second, element)};
}

/*
 * An input, from random bits, such that every rank's share shows in the result. Floats are chosen
 * to give exact results in any order, up to 120 ranks. `tame` avoids what stock MPIs get wrong:
 * overflow and unsigned values with the top bit set.
 */
static inline struct value input(const struct type *type, enum op op, int ranks, bool tame,
                                 uint64_t bits)
{
    static const float factors[] = {1, -1, 2, -2, 0.5F, -0.5F, 1, -1};
    const struct field *field = &type->first;
    bool rare = (bits >> 32) % (unsigned)(ranks + 1) == 0;
    int small = (int)(bits % 2001) - 1000, other = (int)((bits >> 16) % 2001) - 1000;

    if (op == MINLOC || op == MAXLOC)
        return (struct value){small % 3, other};
    if (op == LAND || op == LOR || op == LXOR) {
        bool truth = op == LAND ? !rare : op == LOR ? rare : bits >> 40 & 1;
        /* One bit anywhere: true values need have no bit in common. */
        uint64_t one = field->kind == TRUTH ? 1 : (uint64_t)1 << bits % (8 * field->bytes);

        return (struct value){wrap(field, truth ? one : 0), 0};
    }
    if (field->kind == REAL && op == PROD) {
        if (type->second.kind == NONE)
            return (struct value){factors[bits % 8], 0};
        return (struct value){factors[bits % 2], factors[bits / 2 % 2]};
    }
    if (field->kind == REAL)
        return (struct value){small / 8.0, type->second.kind == NONE ? 0 : other / 8.0};
    if (op == BAND || op == BOR) {
        for (int i = 1; i < ranks; i *= 2)
            bits &= mix(bits, 0);
        return (struct value){wrap(field, op == BOR ? bits : ~bits), 0};
    }
    if (tame)
        return (struct value){op == PROD ? 1 + rare : (int)(bits % 2) + rare, 0};
    return (struct value){wrap(field, op == PROD ? bits | 1 : bits), 0};
}

static inline struct value combine(const struct type *type, enum op op, struct value a,
                                   struct value b)
{
    const struct field *field = &type->first;

    if (field->kind == REAL && op == SUM)
        return (struct value){a.first + b.first, a.second + b.second};
    if (field->kind == REAL && op == PROD)
        return (struct value){a.first * b.first - a.second * b.second,
                              a.first * b.second + a.second * b.first};
    switch (op) {
    case SUM:
        return (struct value){wrap(field, bits_of(a.first) + bits_of(b.first)), 0};
    case PROD:
        return (struct value){wrap(field, bits_of(a.first) * bits_of(b.first)), 0};
    case BAND:
        return (struct value){wrap(field, bits_of(a.first) & bits_of(b.first)), 0};
    case BOR:
        return (struct value){wrap(field, bits_of(a.first) | bits_of(b.first)), 0};
    case BXOR:
        return (struct value){wrap(field, bits_of(a.first) ^ bits_of(b.first)), 0};
    case LAND:
        return (struct value){a.first != 0 && b.first != 0, 0};
    case LOR:
        return (struct value){a.first != 0 || b.first != 0, 0};
    case LXOR:
        return (struct value){(a.first != 0) != (b.first != 0), 0};
    default:
        if (a.first == b.first)
            return a.second < b.second ? a : b;
        return (a.first < b.first) == (op == MIN || op == MINLOC) ? a : b;
    }
}
