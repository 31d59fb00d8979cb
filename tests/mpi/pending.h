/* Starts any planned call in its non-blocking or persistent form, and ends requests in every way.
 */
#pragma once

#include "tests/mpi/calls.h"
#include "tests/mpi/persistent.h"

enum form { NONBLOCKING, PERSISTENT, FORM_COUNT };

/* The report's names. */
static char form_names[FORM_COUNT][ALL_COLL_COUNT][32];

static __attribute__((constructor)) void name_forms(void)
{
    for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
        snprintf(form_names[NONBLOCKING][coll], sizeof **form_names, "i%s", coll_names[coll]);
        snprintf(form_names[PERSISTENT][coll], sizeof **form_names, "%s_init", coll_names[coll]);
    }
}

#define EITHER_CALL(name, iname, ...)                                     \
    (form == NONBLOCKING ? MPI_##iname(__VA_ARGS__, a->comm, out_request) \
                         : MPI_##name##_init(__VA_ARGS__, a->comm, MPI_INFO_NULL, out_request))

static inline int make_request(const struct arguments *a, enum form form, MPI_Request *out_request)
{
    if (a->coll == BARRIER)
        return form == NONBLOCKING ? MPI_Ibarrier(a->comm, out_request)
                                   : MPI_Barrier_init(a->comm, MPI_INFO_NULL, out_request);
    RETURN_CALL(EITHER_CALL, a, a->send, a->recv)
}

/* One side's arguments for a `_c` form. */
struct large_given {
    void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Count counts[MAX_RANKS];
    MPI_Aint displacements[MAX_RANKS];
    const MPI_Aint *addresses;
    const MPI_Datatype *types;
};

#if MPI_VERSION >= 4
static inline void widen(const struct given *given, struct large_given *out)
{
    *out = (struct large_given){given->buffer, given->count, given->type,
                                .addresses = given->addresses, .types = given->types};
    for (int i = 0; given->count >= 0 && i < MAX_RANKS; i++) {
        out->counts[i] = given->counts ? given->counts[i] : 0;
        out->displacements[i] = given->displacements ? given->displacements[i] : 0;
    }
}

#define EITHER_LARGE_CALL(name, iname, ...)                                   \
    (form == NONBLOCKING ? MPI_##iname##_c(__VA_ARGS__, a->comm, out_request) \
                         : MPI_##name##_init_c(__VA_ARGS__, a->comm, MPI_INFO_NULL, out_request))

static inline int make_large_request(const struct arguments *a, enum form form,
                                     struct large_given *sides, MPI_Request *out_request)
{
    widen(&a->send, &sides[0]);
    widen(&a->recv, &sides[1]);
    RETURN_CALL(EITHER_LARGE_CALL, a, sides[0], sides[1])
}
#endif

/* Starts a non-blocking call, or makes a persistent one's request. `is_large` asks for the `_c`
 * form, if there is one. */
static inline MPI_Request call_request(struct call *call, enum form form, bool is_large)
{
    const struct arguments *a = &call->arguments;
    char *end = doing_also(&call->plan);
    MPI_Request request = MPI_REQUEST_NULL;

#if MPI_VERSION >= 4
    if (is_large && a->coll != BARRIER) {
        call->memory[2] = allocate(2 * sizeof(struct large_given));
        REQUIRE_EQUAL(make_large_request(a, form, call->memory[2], &request), MPI_SUCCESS);
    }
#endif
    (void)is_large;
    if (!call->memory[2])
        REQUIRE_EQUAL(make_request(a, form, &request), MPI_SUCCESS);
    REQUIRE(request != MPI_REQUEST_NULL);
    if (form == NONBLOCKING)
        tally(form_names[form][a->coll], a->comm, 0);
    *end = '\0';
    return request;
}

/* Counts a persistent call that has just been started. */
static inline void call_started(const struct call *call)
{
    tally(form_names[PERSISTENT][call->plan.coll], call->arguments.comm, 0);
}

static inline void call_start(const struct call *call, MPI_Request *request)
{
    REQUIRE_EQUAL(MPI_Start(request), MPI_SUCCESS);
    call_started(call);
}

static inline void buffer_copy(const struct buffer *to, const struct buffer *from)
{
    if (to->memory) {
        memcpy(to->data, from->data, to->bytes);
        memcpy(to->want, from->want, to->bytes);
    }
}

/* Puts other data in the same buffers, for a persistent call's next start. */
static inline void call_renew(struct call *call)
{
    call->plan.round++;

    struct call *next = call_new(&call->plan);
    buffer_copy(&call->send, &next->send);
    buffer_copy(&call->recv, &next->recv);
    call_free(next);
}

/* As call_check(), and a failure names the call. */
static inline uint64_t check_finished(const struct call *call)
{
    char *end = doing_also(&call->plan);
    uint64_t hash = call_check(call);

    *end = '\0';
    return hash;
}

enum ending { WAIT, WAITALL, WAITANY, WAITSOME, TEST, TESTALL, TESTANY, TESTSOME, ENDING_COUNT };

/*
 * Makes one call of that kind, by its MPI or PMPI name; a Wait or a Test takes the first request.
 * Returns how many it says are done, or MPI_UNDEFINED. `out_statuses` may be NULL, and otherwise
 * gets one for each of `out_indices`.
 */
static inline int end_some(enum ending ending, bool is_direct, int count, MPI_Request *requests,
                           int *out_indices, MPI_Status *out_statuses)
{
#define NAMED(name) (is_direct ? PMPI_##name : MPI_##name)
    MPI_Status *one = out_statuses ? out_statuses : MPI_STATUS_IGNORE;
    /* Volatile, or GCC takes MPICH's constant for an array of no length. */
    MPI_Status *volatile all = out_statuses ? out_statuses : MPI_STATUSES_IGNORE;
    int flag = 1, done = ending == WAITALL || ending == TESTALL ? count : 1, code;

    for (int i = 0; i < count; i++)
        out_indices[i] = i;
    switch (ending) {
    case WAIT:
        code = NAMED(Wait)(requests, one);
        break;
    case WAITALL:
        code = NAMED(Waitall)(count, requests, all);
        break;
    case WAITANY:
        code = NAMED(Waitany)(count, requests, out_indices, one);
        break;
    case TEST:
        code = NAMED(Test)(requests, &flag, one);
        break;
    case TESTALL:
        code = NAMED(Testall)(count, requests, &flag, all);
        break;
    case TESTANY:
        code = NAMED(Testany)(count, requests, out_indices, &flag, one);
        break;
    default:
        code = (ending == WAITSOME ? NAMED(Waitsome) : NAMED(Testsome))(count, requests, &done,
                                                                        out_indices, all);
    }
    REQUIRE_EQUAL(code, MPI_SUCCESS);
    return !flag ? 0 : *out_indices == MPI_UNDEFINED ? MPI_UNDEFINED : done;
}
