/* The names that feed shim/traffic/traffic.h. Each goes on to its next definition. */

#include "shim/comm/life.h"
#include "shim/names/name.h"
#include "shim/requests/requests.h"
#include "shim/traffic/traffic.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_REQUESTS = 16, SOME_REQUESTS = 256 };

/* Fortran passes integers by address, and its handles are integers on every MPI. */
CORE_INLINE int int_of(bool is_fortran, uintptr_t word)
{
    return is_fortran ? *(const int *)word : (int)word;
}

/* A null pointer is for MPI to refuse. */
CORE_INLINE struct shim_requests requests_at(bool is_fortran, uintptr_t array, int count)
{
    return (struct shim_requests){(const void *)array, array ? count : 0,
                                  !is_fortran && shim_traffic.has_wide_handles};
}

CORE_INLINE shim_request request_at(bool is_fortran, uintptr_t address)
{
    return address ? shim_request_at(requests_at(is_fortran, address, 1), 0) : 0;
}

CORE_INLINE enum shim_role role_with(enum shim_role role, int peer)
{
    return peer == shim_traffic.proc_null ? SHIM_ROLE_NONE : role;
}

/* A probe of MPI_PROC_NULL gives a message too. Its handle is as wide as a request's. */
CORE_INLINE enum shim_role role_of_message(bool is_fortran, uintptr_t address)
{
    uintptr_t no_proc =
        is_fortran ? shim_traffic.fortran_no_proc_message : shim_traffic.no_proc_message;

    return request_at(is_fortran, address) == no_proc ? SHIM_ROLE_NONE : SHIM_ROLE_RECEIVE;
}

/* A send that is in its receiver's queue needs no record. */
CORE_INLINE void begin_send(bool is_fortran, enum shim_role role, shim_request request)
{
    uintptr_t queued = is_fortran ? shim_traffic.fortran_queued_send : shim_traffic.queued_send;

    if (role == SHIM_ROLE_SEND && request == queued && queued)
        shim_traffic_begin(SHIM_ROLE_QUEUED_SEND, 0);
    else
        shim_traffic_begin(role, request);
}

CORE_INLINE void expose(void)
{
    if (!SHIM_TRAFFIC(is_exposed))
        shim_traffic.is_exposed = true;
}

CORE_INLINE void catch_up(void)
{
    if (CORE_UNLIKELY(SHIM_TRAFFIC(polls)))
        shim_traffic_catch_up();
}

CORE_INLINE void complete_one(shim_request request)
{
    if (SHIM_TRAFFIC(open) > 0)
        shim_traffic_complete_one(request);
}

/* How a call says which of its requests have completed. */
enum answer { BY_FLAG, BY_INDEX, BY_INDICES };

struct completion {
    enum answer answer;
    bool is_fortran;
    enum shim_request_use use;
    struct shim_requests requests;
    const int *result, *indices; /* the flag, the index or the number of indices */
};

CORE_INLINE void take_answer(const struct completion *call, struct shim_requests requests)
{
    if (call->answer == BY_FLAG) {
        if (*call->result)
            shim_traffic_complete(requests);
        return;
    }

    const int *indices = call->answer == BY_INDEX ? call->result : call->indices;
    int index_count = call->answer == BY_INDEX ? 1 : *call->result;

    for (int i = 0; indices && i < index_count && i < requests.count; i++) {
        unsigned index = (unsigned)indices[i] - call->is_fortran;

        if (index < (unsigned)requests.count)
            shim_traffic_complete((struct shim_requests){
                &(shim_request){shim_request_at(requests, (int)index)}, 1, true});
    }
}

/* Such a call has at most six arguments, and registers that it does not use may hold anything. */
CORE_INLINE int pass_on(const struct completion *call, shim_function *next,
                        const uintptr_t words[static 6])
{
    return !call->is_fortran && shim_requests_concern(call->use)
               ? shim_requests_use(call->use, next, words)
               : ((int (*)(SHIM_WORDS_6(uintptr_t)))next)(words[0], words[1], words[2], words[3],
                                                          words[4], words[5]);
}

static __attribute__((noinline)) int complete_many(struct completion call, shim_function *next,
                                                   const uintptr_t words[static 6], size_t bytes)
{
    struct shim_requests requests = call.requests;
    uintptr_t some[SOME_REQUESTS];
    void *copy = bytes <= sizeof some ? some : malloc(bytes);

    if (copy)
        requests.handles = memcpy(copy, requests.handles, bytes);

    int code = pass_on(&call, next, words);
    if (copy)
        take_answer(&call, requests);
    if (copy != some)
        free(copy);
    return code;
}

/* For `width` bytes, and up to twice as many. */
CORE_INLINE void copy_ends(void *out, const void *in, size_t bytes, size_t width)
{
    memcpy(out, in, width);
    memcpy((char *)out + bytes - width, (const char *)in + bytes - width, width);
}

/* MPI overwrites the handles of the requests that complete, so we look at a copy. The usual case
 * has no loop and no other call: a crowded MPI yields in each poll, and either is then
 * mispredicted. */
CORE_INLINE int run_completion(const struct completion *call, shim_function *next,
                               const uintptr_t words[static 6])
{
    struct shim_requests requests = call->requests;
    size_t bytes = (size_t)requests.count * (requests.is_wide ? sizeof(void *) : sizeof(int));
    uintptr_t few[FEW_REQUESTS];

    if (SHIM_TRAFFIC(open) == 0 || requests.count <= 0 || !call->result)
        return pass_on(call, next, words);
    if (CORE_UNLIKELY(bytes > sizeof few))
        return complete_many(*call, next, words, bytes);
    if (bytes >= 64)
        copy_ends(few, requests.handles, bytes, 64);
    else if (bytes >= 32)
        copy_ends(few, requests.handles, bytes, 32);
    else if (bytes >= 16)
        copy_ends(few, requests.handles, bytes, 16);
    else if (bytes >= 8)
        copy_ends(few, requests.handles, bytes, 8);
    else
        copy_ends(few, requests.handles, bytes, 4);
    requests.handles = few;

    int code = pass_on(call, next, words);
    take_answer(call, requests);
    return code;
}

/* The statements of each kind of call. It has `n` arguments here, and `last` is C's last. */
#define WORD(index) words[index]
#define INT(index) int_of(is_fortran, WORD(index))
#define REQUEST(index) request_at(is_fortran, WORD(index))
#define ONE_REQUEST requests_at(is_fortran, WORD(0), 1)
#define REQUESTS requests_at(is_fortran, WORD(1), INT(0))
#define TO_PEER role_with(SHIM_ROLE_SEND, INT(3))
#define FROM_PEER(index) role_with(SHIM_ROLE_RECEIVE, INT(index))
/* clang-format off */
#define BEFORE(n, ...) __VA_ARGS__; return SHIM_JUMP(next, n)
#define AFTER(n, ...) int code = SHIM_JUMP(next, n); __VA_ARGS__; return code
/* Fortran's come by again, under a C name. */
#define USE(n, name) \
    (!is_fortran && shim_requests_concern(SHIM_USE_##name) \
         ? shim_requests_use(SHIM_USE_##name, next, words) : SHIM_JUMP(next, n))
#define COMPLETION(name, answer, requests, result) \
    return run_completion(&(struct completion){answer, is_fortran, SHIM_USE_##name, requests, \
                                               (const int *)WORD(result), (const int *)WORD(3)}, \
                          next, words)

#define SEND(n, last) BEFORE(n, shim_traffic_begin(TO_PEER, 0))
#define ISEND(n, last) AFTER(n, begin_send(is_fortran, TO_PEER, REQUEST(last)))
#define SEND_INIT(n, last) AFTER(n, shim_traffic_prepare(TO_PEER, REQUEST(last)))
#define BSEND(n, last) expose(); SEND(n, last)
#define IBSEND(n, last) expose(); ISEND(n, last)
#define BSEND_INIT(n, last) expose(); SEND_INIT(n, last)
#define RECV(n, last) BEFORE(n, shim_traffic_begin(FROM_PEER(3), 0))
#define IRECV(n, last) AFTER(n, shim_traffic_begin(FROM_PEER(3), REQUEST(last)))
#define RECV_INIT(n, last) AFTER(n, shim_traffic_prepare(FROM_PEER(3), REQUEST(last)))
#define MRECV(n, last) BEFORE(n, shim_traffic_begin(role_of_message(is_fortran, WORD(3)), 0))
#define IMRECV(n, last) \
    enum shim_role role = role_of_message(is_fortran, WORD(3)); \
    AFTER(n, shim_traffic_begin(role, REQUEST(last)))
#define BOTH(source, request) \
    shim_traffic_begin(TO_PEER, 0); shim_traffic_begin(FROM_PEER(source), request)
#define SENDRECV(n, last) BEFORE(n, BOTH(8, 0))
#define REPLACE(n, last) BEFORE(n, BOTH(5, 0))
#define ISENDRECV(n, last) AFTER(n, BOTH(8, REQUEST(last)))
#define IREPLACE(n, last) AFTER(n, BOTH(5, REQUEST(last)))
#define WINDOW(n, last) BEFORE(n, expose())
#define ONE_SIDED(n, last) BEFORE(n, shim_traffic_begin(SHIM_ROLE_ONE_SIDED, 0))
#define IDUP(n, last) \
    static _Atomic int known; \
    int code = shim_life_make(next, !is_fortran && shim_life_is_mpis_own(next, &known), words, \
                              (last)-1, SHIM_BIRTH_LATE_COPY); \
    shim_traffic_begin(SHIM_ROLE_COLLECTIVE, REQUEST(last)); \
    return code
#define START(n, last) int code = USE(n, Start); shim_traffic_restart(ONE_REQUEST); return code
#define STARTALL(n, last) int code = USE(n, Startall); shim_traffic_restart(REQUESTS); return code
#define WAIT(n, last) complete_one(REQUEST(0)); return USE(n, Wait)
#define WAITALL(n, last) shim_traffic_complete(REQUESTS); return USE(n, Waitall)
#define WAITANY(n, last) COMPLETION(Waitany, BY_INDEX, REQUESTS, 2)
#define WAITSOME(n, last) COMPLETION(Waitsome, BY_INDICES, REQUESTS, 2)
#define TEST(n, last) \
    catch_up(); \
    if (SHIM_TRAFFIC(open) == 0 || !WORD(1)) return USE(n, Test); \
    shim_request request = REQUEST(0); \
    int code = USE(n, Test); \
    if (*(const int *)WORD(1)) shim_traffic_complete_one(request); \
    return code
#define TESTALL(n, last) catch_up(); COMPLETION(Testall, BY_FLAG, REQUESTS, 2)
#define TESTANY(n, last) catch_up(); COMPLETION(Testany, BY_INDEX, REQUESTS, 2)
#define TESTSOME(n, last) catch_up(); COMPLETION(Testsome, BY_INDICES, REQUESTS, 2)
#define PEEK(n, last) catch_up(); return USE(n, Request_get_status)
#define CANCEL(n, last) BEFORE(n, catch_up(); shim_traffic_cancel(REQUEST(0)))
#define FREE(n, last) shim_traffic_free(REQUEST(0)); return USE(n, Request_free)
#define QUERY(n, last) BEFORE(n, catch_up())
/* clang-format on */

#define DEFINE(name, n, c_n, kind, fortran, counts)                                                \
    SHIM_DEFINE_PASS(name, n, if (!(counts)) return SHIM_JUMP(next, n);                            \
                     const bool is_fortran __attribute__((unused)) = fortran;                      \
                     const uintptr_t words[(n) + 10] __attribute__((unused)) = {SHIM_WORDS_##n()}; \
                     kind(n, (c_n)-1))

/* Fortran has one argument more. */
#define DEFINE_FORTRAN(name, NAME, n, c_n, kind)                          \
    DEFINE(name, n, c_n, kind, true, shim_traffic.counts_old_fortran)     \
    DEFINE(name##_, n, c_n, kind, true, shim_traffic.counts_old_fortran)  \
    DEFINE(name##__, n, c_n, kind, true, shim_traffic.counts_old_fortran) \
    DEFINE(NAME, n, c_n, kind, true, shim_traffic.counts_old_fortran)     \
    DEFINE(name##_f08_, n, c_n, kind, true, shim_traffic.counts_f08)
#define EXPAND_FORTRAN(...) DEFINE_FORTRAN(__VA_ARGS__)
#define ABOVE_1 2
#define ABOVE_2 3
#define ABOVE_3 4
#define ABOVE_4 5
#define ABOVE_5 6
#define ABOVE_6 7
#define ABOVE_7 8
#define ABOVE_8 9
#define ABOVE_9 10
#define ABOVE_10 11
#define ABOVE_12 13
#define ABOVE_13 14

#define PLAIN(c_name, name, NAME, n, kind)                      \
    DEFINE(c_name, n, n, kind, false, shim_traffic.is_counting) \
    EXPAND_FORTRAN(name, NAME, ABOVE_##n, n, kind)
#define LARGE(c_name, name, NAME, n, kind) \
    PLAIN(c_name, name, NAME, n, kind)     \
    DEFINE(c_name##_c, n, n, kind, false, shim_traffic.is_counting)
#include "shim/traffic/calls.def"
#undef PLAIN
#undef LARGE

const struct shim_stand_in shim_traffic_stand_ins[] = {
#define PLAIN(c_name, name, NAME, n, kind) \
    SHIM_STAND_IN(c_name) SHIM_STAND_IN(name) SHIM_STAND_IN(NAME)
#define LARGE(c_name, name, NAME, n, kind) \
    PLAIN(c_name, name, NAME, n, kind) SHIM_STAND_IN(c_name##_c)
#include "shim/traffic/calls.def"
#undef PLAIN
#undef LARGE
    {0}};
