/* For reading the rows of core/collectives.def. Free of mpi.h. */
#pragma once

/* SHIM_IF(large, ...) keeps the rest only for a row that has a `_c` form. */
#define SHIM_IF(large, ...) SHIM_IF_##large(__VA_ARGS__)
#define SHIM_IF_LARGE(...) __VA_ARGS__
#define SHIM_IF_NO_LARGE(...)

/* SHIM_BARE (a, b) is a, b */
#define SHIM_BARE(...) __VA_ARGS__

#define SHIM_COUNT(...) SHIM_THIRTEENTH(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define SHIM_THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, ...) m

/* SHIM_EACH(F, (a, b)) is F(a), F(b) */
#define SHIM_EACH(F, list) SHIM_EACH_OF(SHIM_COUNT list, F, SHIM_BARE list)
#define SHIM_EACH_OF(n, ...) SHIM_EACH_PASTED(n, __VA_ARGS__)
#define SHIM_EACH_PASTED(n, ...) SHIM_EACH_##n(__VA_ARGS__)
#define SHIM_EACH_1(F, a) F(a)
#define SHIM_EACH_2(F, a, ...) F(a), SHIM_EACH_1(F, __VA_ARGS__)
#define SHIM_EACH_3(F, a, ...) F(a), SHIM_EACH_2(F, __VA_ARGS__)
#define SHIM_EACH_4(F, a, ...) F(a), SHIM_EACH_3(F, __VA_ARGS__)
#define SHIM_EACH_5(F, a, ...) F(a), SHIM_EACH_4(F, __VA_ARGS__)
#define SHIM_EACH_6(F, a, ...) F(a), SHIM_EACH_5(F, __VA_ARGS__)
#define SHIM_EACH_7(F, a, ...) F(a), SHIM_EACH_6(F, __VA_ARGS__)
#define SHIM_EACH_8(F, a, ...) F(a), SHIM_EACH_7(F, __VA_ARGS__)
#define SHIM_EACH_9(F, a, ...) F(a), SHIM_EACH_8(F, __VA_ARGS__)
#define SHIM_EACH_10(F, a, ...) F(a), SHIM_EACH_9(F, __VA_ARGS__)
