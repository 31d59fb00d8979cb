/* The names that feed shim/requests/requests.h. */
#include "shim/requests/requests.h"

#include "shim/names/name.h"
#include "shim/traffic/traffic.h"

static bool is_counted(enum shim_binding binding)
{
    if (binding == SHIM_BINDING_F08)
        return shim_traffic.counts_f08;
    return binding == SHIM_BINDING_FORTRAN ? shim_traffic.counts_old_fortran
                                           : shim_traffic.is_counting;
}

/* The request comes after `count` arguments. The bindings that are not counted call the C names. */
static __attribute__((noinline)) int begin(struct shim_request_name name, int count,
                                           shim_function *next, uintptr_t *words)
{
    const struct shim_request_calls *calls = shim_request_state.calls;
    bool is_fortran = name.binding >= SHIM_BINDING_FORTRAN, is_ours = false;

    if (!calls || !is_counted(name.binding) || shim_fortran_is_passing)
        return ((int (*)(SHIM_WORDS_12(uintptr_t)))next)(SHIM_TWELVE_OF(words));

    struct shim_requests given = {(const void *)words[count], 1,
                                  !is_fortran && shim_traffic.has_wide_handles};
    int code = calls->begin(name, next, words, &is_ours);

    if (code == 0 && given.handles && name.form == CORE_PERSISTENT)
        shim_traffic_prepare(is_ours ? SHIM_ROLE_NONE : SHIM_ROLE_COLLECTIVE,
                             shim_request_at(given, 0));
    else if (code == 0 && given.handles && !is_ours)
        shim_traffic_begin(SHIM_ROLE_COLLECTIVE, shim_request_at(given, 0));
    return code;
}

#define DEFINE(name, n, count, coll, form, binding)                                               \
    SHIM_DEFINE_PASS(name, n,                                                                     \
                     return begin((struct shim_request_name){coll, form, SHIM_BINDING_##binding}, \
                                  count, next, (uintptr_t[SHIM_MOST_WORDS]){SHIM_WORDS_##n()}))

/* `arguments` are those before the request. */
#define DEFINE_C(name, coll, form, binding, ...)                                                \
    EXPAND(DEFINE, name, SHIM_COUNT(__VA_ARGS__, request), SHIM_COUNT(__VA_ARGS__), coll, form, \
           binding)
#define DEFINE_FORTRAN(name, coll, form, binding, ...)                                           \
    EXPAND(DEFINE, name, SHIM_COUNT(__VA_ARGS__, request, error), SHIM_COUNT(__VA_ARGS__), coll, \
           form, binding)
#define EXPAND(macro, ...) macro(__VA_ARGS__)

#define DEFINE_FORM(c_name, name, NAME, large, coll, form, ...)          \
    DEFINE_C(c_name, coll, form, C, __VA_ARGS__)                         \
    SHIM_IF(large, DEFINE_C(c_name##_c, coll, form, LARGE, __VA_ARGS__)) \
    DEFINE_FORTRAN(name, coll, form, FORTRAN, __VA_ARGS__)               \
    DEFINE_FORTRAN(name##_, coll, form, FORTRAN, __VA_ARGS__)            \
    DEFINE_FORTRAN(name##__, coll, form, FORTRAN, __VA_ARGS__)           \
    DEFINE_FORTRAN(NAME, coll, form, FORTRAN, __VA_ARGS__)               \
    DEFINE_FORTRAN(name##_f08_, coll, form, F08, __VA_ARGS__)

/* FORM(its three names, ...) for each of a row's. */
#define APPLY(...) FORM(__VA_ARGS__)
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits, nonblocking, \
                   mpix)                                                                       \
    APPLY(SHIM_BARE nonblocking, large, coll, CORE_NONBLOCKING, SHIM_BARE arguments)           \
    APPLY(c_name##_init, name##_init, NAME##_INIT, large, coll, CORE_PERSISTENT,               \
          SHIM_BARE arguments, info)                                                           \
    APPLY(SHIM_BARE mpix, NO_LARGE, coll, CORE_PERSISTENT, SHIM_BARE arguments, info)
#define FORM DEFINE_FORM
#include "core/collectives.def"
#undef FORM

#define DEFINE_USE(name, use, n)                                                                 \
    SHIM_DEFINE_PASS(name, n,                                                                    \
                     return shim_requests_concern(use)                                           \
                                ? shim_requests_use(use, next, (uintptr_t[5]){SHIM_WORDS_##n()}) \
                                : SHIM_JUMP(next, n))
#define COUNTED(name, n, ...) DEFINE_USE(PMPI_##name, SHIM_USE_##name, n)
#define UNCOUNTED(name, n, ...) COUNTED(name, n, ) DEFINE_USE(MPI_##name, SHIM_USE_##name, n)
#include "shim/requests/calls.def"
#undef COUNTED
#undef UNCOUNTED

/* No spelling of an `MPIX_` name is exported. */
/* clang-format off */
#define STAND_INS(name) SHIM_STAND_IN(name) SHIM_STAND_IN(name##_) SHIM_STAND_IN(name##__)
#define FORM(c_name, name, NAME, large, ...) \
    SHIM_STAND_IN(c_name) SHIM_IF(large, SHIM_STAND_IN(c_name##_c)) \
    STAND_INS(name) SHIM_STAND_IN(NAME) SHIM_STAND_IN(name##_f08_)
/* clang-format on */
#define COUNTED(name, ...) SHIM_STAND_IN(PMPI_##name)
#define UNCOUNTED(name, ...) SHIM_STAND_IN(PMPI_##name) SHIM_STAND_IN(MPI_##name)

const struct shim_stand_in shim_request_stand_ins[] = {
#include "core/collectives.def"
#include "shim/requests/calls.def"
    {0}};
