/*
 * Defines one of MPI's names, for shim/names/exports.map.in to export. On the 64-bit Linux ABIs
 * every argument of an MPI function takes one register or stack word, whether handles are integers
 * or pointers, so a count describes them.
 *
 * A library whose own definition of the name is not the MPI's does not come here:
 * shim/names/rebind.c has sent it there. So after its first call a name costs a load, a test and a
 * jump.
 */
#pragma once

#include "shim/names/entry.h"
#include "shim/report/stopwatch.h"
#include "shim/rows.h"

#include <stdatomic.h>

_Static_assert(sizeof(void *) == 8, "pgshim needs a 64-bit system");

struct shim_name {
    shim_function *_Atomic target;  /* the same as `served`, unless the report times the call */
    shim_function *_Atomic served;  /* set if the name belongs to the MPI that we serve */
    shim_function *_Atomic foreign; /* set if it belongs to something else, for good */
    const char *text;
    struct shim_entry entry;
    struct shim_timed_name timed;
    struct shim_name *earlier; /* among those that are served */
};

/* The function for this call. Sets `served` to it, if it is an adapter or the MPI's own. */
shim_function *shim_name_bind(struct shim_name *name, uintptr_t last_word);

/* The arguments, from 1 to 14, are called a to m, then o. */
#define SHIM_WORDS_1(type) type a
#define SHIM_WORDS_2(type) SHIM_WORDS_1(type), type b
#define SHIM_WORDS_3(type) SHIM_WORDS_2(type), type c
#define SHIM_WORDS_4(type) SHIM_WORDS_3(type), type d
#define SHIM_WORDS_5(type) SHIM_WORDS_4(type), type e
#define SHIM_WORDS_6(type) SHIM_WORDS_5(type), type f
#define SHIM_WORDS_7(type) SHIM_WORDS_6(type), type g
#define SHIM_WORDS_8(type) SHIM_WORDS_7(type), type h
#define SHIM_WORDS_9(type) SHIM_WORDS_8(type), type i
#define SHIM_WORDS_10(type) SHIM_WORDS_9(type), type j
#define SHIM_WORDS_11(type) SHIM_WORDS_10(type), type k
#define SHIM_WORDS_12(type) SHIM_WORDS_11(type), type l
#define SHIM_WORDS_13(type) SHIM_WORDS_12(type), type m
#define SHIM_WORDS_14(type) SHIM_WORDS_13(type), type o

#define SHIM_TWELVE_OF(w) w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11]

#define SHIM_JUMP(target, n) ((int (*)(SHIM_WORDS_##n(uintptr_t)))(target))(SHIM_WORDS_##n())

/* The same, and the registers that a foreign function of that name may have arguments in. */
#define SHIM_ALL(n, word, real)                                                               \
    SHIM_AT_LEAST_6_##n(word), real r0, real r1, real r2, real r3, real r4, real r5, real r6, \
        real r7
#define SHIM_AT_LEAST_6_1 SHIM_WORDS_6
#define SHIM_AT_LEAST_6_2 SHIM_WORDS_6
#define SHIM_AT_LEAST_6_3 SHIM_WORDS_6
#define SHIM_AT_LEAST_6_4 SHIM_WORDS_6
#define SHIM_AT_LEAST_6_5 SHIM_WORDS_6
#define SHIM_AT_LEAST_6_6 SHIM_WORDS_6
#define SHIM_AT_LEAST_6_7 SHIM_WORDS_7
#define SHIM_AT_LEAST_6_8 SHIM_WORDS_8
#define SHIM_AT_LEAST_6_9 SHIM_WORDS_9
#define SHIM_AT_LEAST_6_10 SHIM_WORDS_10
#define SHIM_AT_LEAST_6_11 SHIM_WORDS_11
#define SHIM_AT_LEAST_6_12 SHIM_WORDS_12
#define SHIM_AT_LEAST_6_13 SHIM_WORDS_13
#define SHIM_AT_LEAST_6_14 SHIM_WORDS_14

/* The first call has a function of its own, so that later ones save no register. A call that is
 * timed goes there every time. It must end in jumps, which leave a foreign function its whole
 * stack. `entry_` holds the fields of a struct shim_entry, in brackets. */
#define SHIM_DEFINE_UNNAMED(name, n, entry_, ...)                                                 \
    static struct shim_name name_##name = {.text = #name, .entry = {SHIM_BARE entry_}};           \
    CORE_INLINE int serve_##name(shim_function *next, SHIM_WORDS_##n(uintptr_t))                  \
    {                                                                                             \
        __VA_ARGS__;                                                                              \
    }                                                                                             \
    static __attribute__((noinline)) int timed_##name(SHIM_WORDS_##n(uintptr_t))                  \
    {                                                                                             \
        struct shim_lap lap;                                                                      \
                                                                                                  \
        shim_stopwatch_begin_call(&name_##name.timed, (const uintptr_t[]){SHIM_WORDS_##n()},      \
                                  &lap);                                                          \
        return shim_stopwatch_end_call(&lap, serve_##name(name_##name.served, SHIM_WORDS_##n())); \
    }                                                                                             \
    static __attribute__((noinline)) int first_##name(SHIM_ALL(n, uintptr_t, double))             \
    {                                                                                             \
        const uintptr_t words[] = {SHIM_WORDS_##n()};                                             \
        shim_function *next = shim_name_bind(&name_##name, words[(n)-1]);                         \
                                                                                                  \
        if (next == name_##name.served)                                                           \
            return timed_##name(SHIM_WORDS_##n());                                                \
        return ((int (*)(SHIM_ALL(n, uintptr_t, double)))next)(SHIM_ALL(n, , ));                  \
    }                                                                                             \
    static int own_##name(SHIM_ALL(n, uintptr_t, double))                                         \
    {                                                                                             \
        shim_function *next = atomic_load_explicit(&name_##name.target, memory_order_acquire);    \
                                                                                                  \
        return CORE_LIKELY(next) ? serve_##name(next, SHIM_WORDS_##n())                           \
                                 : first_##name(SHIM_ALL(n, , ));                                 \
    }

#define SHIM_DEFINE(name, ...)             \
    SHIM_DEFINE_UNNAMED(name, __VA_ARGS__) \
    __attribute__((visibility("default"), alias("own_" #name))) __typeof__(own_##name) name;

/* A row of a table of shim/names/entry.h. Unlike the name's address, no other library can change
 * it. */
#define SHIM_STAND_IN(name) {#name, (shim_function *)own_##name, false},

/*
 * A name of `n` arguments, C or Fortran, that no adapter serves. The statements run only for the
 * MPI that we serve, also before MPI_Init. They see the arguments and `next`, the next definition:
 *
 *     SHIM_DEFINE_PASS(MPI_Send, 6, note_a_send(); return SHIM_JUMP(next, 6))
 */
#define SHIM_DEFINE_PASS(name, n, ...) SHIM_DEFINE(name, n, (.kind = SHIM_ENTRY_NONE), __VA_ARGS__)
