/* The values at the edges of each type. */
#include "tests/mpi/calls.h"

#include <complex.h>
#include <fenv.h>
#include <limits.h>

/* Below, at and above a vector's width, and enough for the algorithms of large calls. */
static const int counts[] = {1, 3, 17, 67, 1031, 40009};
#define MAX_COUNT 40009

static void every_type_and_op(void)
{
    uint64_t seed = 0;

    for (const struct type *type = types; type < types + CORE_LENGTH(types); type++)
        for (enum op op = 0; op < OP_COUNT; op++)
            for (enum coll coll = ALLREDUCE; is_legal(type, op) && coll < BCAST; coll++)
                for (int count = 1; count < 5000; count *= 67, seed++)
                    check_call(&(struct plan){MPI_COMM_WORLD, coll, type, op, count,
                                              (int)(seed % (uint64_t)world_size), .seed = seed});
}

/* Rank `odd` gives `rare` in every element, and the others `common`. */
static void require_reduction(MPI_Datatype handle, enum op op, struct value rare,
                              struct value common, struct value want)
{
    const struct type *type = type_of(handle);
    char *data = allocate(MAX_COUNT * type->extent);

    for (size_t i = 0; i < CORE_LENGTH(counts); i++) {
        int odd = (int)i % world_size;

        DOING("%s of %d %s", ops[op].name, counts[i], type->name);
        for (size_t j = 0; j < (size_t)counts[i]; j++)
            store(type, data + j * type->extent, world_rank == odd ? rare : common);
        MPI_Allreduce(MPI_IN_PLACE, data, counts[i], handle, ops[op].handle, MPI_COMM_WORLD);
        for (size_t j = 0; j < (size_t)counts[i]; j++) {
            struct value got = load(type, data + j * type->extent);

            REQUIRE_THAT(got.first == want.first && got.second == want.second,
                         "element %zu is (%Lg, %Lg), not (%Lg, %Lg)", j, got.first, got.second,
                         want.first, want.second);
        }
    }
    free(data);
}

static void require_scalar(MPI_Datatype type, enum op op, long double rare, long double common,
                           long double want)
{
    require_reduction(type, op, (struct value){rare, 0}, (struct value){common, 0},
                      (struct value){want, 0});
}

static void integer_limits(void)
{
    require_scalar(MPI_UNSIGNED_LONG, MIN, 0, ULONG_MAX, 0);
    require_scalar(MPI_UNSIGNED_LONG, MAX, ULONG_MAX, 0, ULONG_MAX);
    require_scalar(MPI_UNSIGNED, MAX, 1U << 31, 1, 1U << 31);
    require_scalar(MPI_UNSIGNED_SHORT, MIN, 1, 0x8000, 1);
    require_scalar(MPI_UNSIGNED_CHAR, MAX, 0x80, 0x7f, 0x80);
    require_scalar(MPI_LONG, MIN, LONG_MIN, -1, LONG_MIN);
    require_scalar(MPI_LONG, MAX, 1, -1, 1);
    require_scalar(MPI_LONG, SUM, LONG_MAX, -1, LONG_MAX - (world_size - 1));
    require_scalar(MPI_INT8_T, SUM, 127, 1, -128 + (world_size - 2));
    require_scalar(MPI_UINT8_T, SUM, 255, 1, world_size - 2);
    require_scalar(MPI_INT16_T, SUM, -32768, -1, 32767 - (world_size - 2));
    require_scalar(MPI_UINT16_T, SUM, 65535, 1, world_size - 2);
    require_scalar(MPI_UINT16_T, PROD, 65535, 65535, world_size % 2 ? 65535 : 1);
}

static void logical_ops_give_0_or_1(void)
{
    require_scalar(MPI_INT, LAND, 2, 4, 1);
    require_scalar(MPI_INT, LAND, 0, 4, 0);
    require_scalar(MPI_LONG, LOR, 1L << 40, 0, 1);
    require_scalar(MPI_SHORT, LXOR, 256, 0, 1);
    require_scalar(MPI_SIGNED_CHAR, LXOR, -2, 4, world_size % 2);
}

static void ties_take_the_lowest_index(void)
{
    for (const struct type *type = types; type < types + CORE_LENGTH(types); type++)
        for (enum op op = MINLOC; op <= MAXLOC && is_legal(type, op); op++)
            require_reduction(type->handle, op, (struct value){-5, -2}, (struct value){-5, 9},
                              (struct value){-5, -2});
}

static void subnormals_stay_exact(void)
{
    require_scalar(MPI_FLOAT, SUM, 3 * FLT_TRUE_MIN, FLT_TRUE_MIN,
                   (long double)FLT_TRUE_MIN * (world_size + 2));
    require_scalar(MPI_DOUBLE, SUM, 3 * DBL_TRUE_MIN, DBL_TRUE_MIN,
                   (long double)DBL_TRUE_MIN * (world_size + 2));
    require_scalar(MPI_DOUBLE, MAX, DBL_TRUE_MIN, 0, DBL_TRUE_MIN);
    require_scalar(MPI_FLOAT, PROD, FLT_TRUE_MIN, 1, FLT_TRUE_MIN);
}

/* One rank's value in an element: NaNs of its own, zeros of either sign, terms that cancel. */
static long double awkward(enum op op, uint64_t bits)
{
    const long double values[] = {0.0, -0.0, 1e16, -1e16, 1, 1 / 3.0, -1 / 7.0, INFINITY};
    uint64_t nan_bits = 0x7ff8000000000000U | (bits & 0x8007ffffe0000000U);
    double nan;

    memcpy(&nan, &nan_bits, sizeof(nan));
    if (bits % 5 == 0)
        return nan;
    return values[bits / 5 % (op == MIN || op == MAX ? 2 : CORE_LENGTH(values))];
}

static void require_same_bits(const struct type *type, enum op op, int count)
{
    size_t bytes = (size_t)count * type->extent;
    char *send = allocate(bytes), *recv = allocate(bytes + 64),
         *others = allocate(bytes * (size_t)world_size);
    /* Ranks differ in alignment and in being in place, which must not show. */
    char *result = recv + world_rank % 3 * (int)type->first.bytes;

    DOING("%s of %d %s", ops[op].name, count, type->name);
    for (size_t i = 0; i < (size_t)count; i++) {
        uint64_t bits = mix((uint64_t)world_rank, i);

        store(type, send + i * type->extent,
              (struct value){awkward(op, bits), awkward(op, mix(bits, 0))});
    }
    memcpy(result, send, bytes);
    MPI_Allreduce(world_rank % 2 ? MPI_IN_PLACE : send, result, count, type->handle, ops[op].handle,
                  MPI_COMM_WORLD);
    MPI_Allgather(result, (int)bytes, MPI_BYTE, others, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
    for (size_t rank = 0; rank < (size_t)world_size; rank++)
        REQUIRE_THAT(memcmp(result, others + rank * bytes, bytes) == 0, "rank %zu differs", rank);
    MPI_Allreduce(send, others, count, type->handle, ops[op].handle, MPI_COMM_WORLD);
    REQUIRE_THAT(memcmp(result, others, bytes) == 0, "a second call differs");
    free(send);
    free(recv);
    free(others);
}

static void same_bits_on_every_rank(void)
{
    MPI_Datatype handles[] = {MPI_FLOAT, MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
                              MPI_2REAL};

    for (size_t i = 0; i < CORE_LENGTH(handles); i++)
        for (enum op op = 0; op < OP_COUNT; op++)
            for (size_t j = 0; j < CORE_LENGTH(counts) && is_legal(type_of(handles[i]), op); j++)
                require_same_bits(type_of(handles[i]), op, counts[j]);
}

/* (1 + e)(1 - e) rounds to 1, so the real part is 0 unless the product is fused with the sum. */
static void complex_products_are_not_fused(void)
{
    static double complex data[MAX_COUNT];
    double e = 0x1p-30;

    for (size_t i = 0; i < CORE_LENGTH(counts); i++) {
        for (int j = 0; j < counts[i]; j++)
            data[j] = world_rank > 1 ? 1 : (world_rank == 0 ? 1 + e : 1 - e) * (1 + I);
        MPI_Allreduce(MPI_IN_PLACE, data, counts[i], MPI_C_DOUBLE_COMPLEX, MPI_PROD,
                      MPI_COMM_WORLD);
        for (int j = 0; j < counts[i]; j++)
            REQUIRE(creal(data[j]) == 0 && cimag(data[j]) == 2);
    }
}

/* Signalling NaNs lie in wait wherever a lane past the end could load from. */
static void no_exception_from_unused_lanes(void)
{
    static uint32_t poison[1024];
    MPI_Datatype handles[] = {MPI_FLOAT, MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};

    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
    for (int count = 1; count < 70; count++) {
        for (size_t i = 0; i < CORE_LENGTH(handles); i++) {
            struct plan plan = {MPI_COMM_WORLD, ALLREDUCE, type_of(handles[i]), .count = count};

            for (; plan.op <= MAX && is_legal(plan.type, plan.op); plan.op++) {
                /* A signalling NaN as a pair of floats, and as a double. */
                for (size_t j = 0; j < 1024; j++)
                    poison[j] = j % 2 ? 0x7ff40000 : 0x7fa00000;
                for (int root = 0; root < world_size; root++)
                    MPI_Bcast(poison, 1024, MPI_UINT32_T, root, MPI_COMM_WORLD);
                fill_input(&plan, (char *)poison, (size_t)count);
                call_reduction(&plan, MPI_IN_PLACE, poison, NULL);
                check_result(&plan, (char *)poison, 0, (size_t)count);
            }
        }
    }
    REQUIRE(!fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO));
    fedisableexcept(FE_ALL_EXCEPT);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(every_type_and_op),
        CASE(integer_limits),
        CASE(logical_ops_give_0_or_1),
        CASE(ties_take_the_lowest_index),
        CASE(subnormals_stay_exact),
        CASE(same_bits_on_every_rank),
        CASE(complex_products_are_not_fused),
        CASE(no_exception_from_unused_lanes),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
