#include "shim/requests/begin.h"

#include "core/clock.h"
#include "group/device/device.h"
#include "mpi/gpu.h"
#include "shim/abi/fortran.h"
#include "shim/report/lateness.h"
#include "shim/report/stopwatch.h"
#include "shim/requests/ordered.h"
#include "shim/requests/route.h"
#include "shim/requests/shelf.h"
#include "shim/requests/table.h"
#include "shim/requests/wrapper.h"

#include <stdlib.h>

struct call {
    struct shim_request_name name;
    shim_function *next;
    uintptr_t *words;
    uintptr_t *request; /* the word with its address; Fortran's error follows */
    struct shim_args args;
    MPI_Datatype *lists[2]; /* Fortran's types, converted */
    struct shim_comm *comm;
    struct shim_call described;
    enum shim_verdict verdict;
    struct core_route route;
    bool is_outvoted;
    struct shim_shadows *shadows;
    uint64_t start_ns;
};

static bool is_fortran(const struct call *call)
{
    return call->name.binding >= SHIM_BINDING_FORTRAN;
}

#define READ_INT(field) args->field = (SHIM_INT_TYPE(field)) * word++
#define READ_LARGE(field) args->field = (SHIM_LARGE_TYPE(field)) * word++

/* Returns the word after the collective's own. */
CORE_INLINE uintptr_t *collect(uintptr_t *word, struct shim_args *args)
{
    switch (args->coll) {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...)                        \
    case coll:                                                                             \
        SHIM_IF(large, if (args->is_large) return SHIM_EACH(READ_LARGE, arguments), word;) \
        return SHIM_EACH(READ_INT, arguments), word;
#include "core/collectives.def"
#undef COLLECTIVE
    default:
        __builtin_unreachable();
    }
}

static MPI_Request handle_given(const struct call *call)
{
    return is_fortran(call) ? shim_fortran_request((const int *)*call->request)
                            : *(const MPI_Request *)*call->request;
}

static void give_handle(const struct call *call, MPI_Request handle)
{
    if (is_fortran(call))
        shim_fortran_give_request(handle, (int *)*call->request);
    else
        *(MPI_Request *)*call->request = handle;
}

/* Gives MPI's code, also for Fortran. */
static int pass(struct call *call)
{
    int64_t error = MPI_SUCCESS;
    uintptr_t theirs = is_fortran(call) ? call->request[1] : 0;

    if (!is_fortran(call))
        return shim_requests_pass(call->name, call->next, call->words);
    call->request[1] = (uintptr_t)&error;
    shim_requests_pass(call->name, call->next, call->words);
    call->request[1] = theirs;
    return (int)error;
}

CORE_INLINE bool may_have_device_buffers(void)
{
#ifdef HAVE_GPU
    return CORE_UNLIKELY(shim_world.has_gpu) && gpu_is_started();
#else
    return false;
#endif
}

#ifdef HAVE_GPU
/* Open MPI's non-blocking reductions run on the host, even if it is CUDA-aware. */
static bool is_plain_move(const struct call *call)
{
    return !core_coll_reduces(call->args.coll) && call->verdict == SHIM_FIT &&
           !call->described.packs && !core_settings.reproducible;
}

static bool stock_takes_device(const struct call *call)
{
    bool is_by_choice =
        core_reason_is_forced(call->route.reason) || call->route.reason == CORE_REASON_DESELECTED;

    return core_route_is_stock(call->route) && mpi_gpu_is_aware() &&
           (is_by_choice || is_plain_move(call));
}

/* A CUDA-aware MPI may move device buffers far faster than staging does. The first rank to come
 * decides, so if that has none there, this one stages. */
static void offer_to_stock(struct call *call)
{
    const struct group *group = &call->comm->group;

    if (!is_plain_move(call) || !core_coll_has_data(call->args.coll) || group->size == 1 ||
        group->rules || !group_may_leave_gpu(group) || !mpi_gpu_is_aware() ||
        !group_device_has_buffer(group, &call->described.call))
        return;
    shim_lock_take();
    call->is_outvoted = !shim_request_object(call->comm, &call->args, &call->described);
    shim_lock_give();
    if (!call->is_outvoted)
        call->route = core_route_stock(CORE_REASON_GPU_AWARE);
}

/* From here on the call is one on host copies, if it has device buffers. */
static void stage(struct call *call)
{
    struct shim_shadows shadows;

    if (!core_coll_has_data(call->args.coll) || call->verdict == SHIM_INVALID ||
        call->verdict == SHIM_EMPTY || stock_takes_device(call))
        return;
    if (shim_shadows_open(call->comm, &call->args, &shadows) != CORE_OK)
        shim_world_stop(true);
    if (!shadows.lane)
        return;
    *(call->shadows = shim_allocate(sizeof shadows)) = shadows;
    call->args = shadows.args;
    shim_describe_any(call->comm, &call->args, &call->described);
}

#define WRITE(field) *word++ = (uintptr_t)args->field

/* The reverse of `collect`. */
static void scatter(const struct shim_args *args, uintptr_t *word)
{
    switch (args->coll) {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...) \
    case coll:                                                      \
        SHIM_EACH(WRITE, arguments);                                \
        break;
#include "core/collectives.def"
#undef COLLECTIVE
    default:
        __builtin_unreachable();
    }
}

/* False if MPI cannot run the call on them. It may then still make the request of a persistent call
 * that `may_be_ours`, which never runs, and so needs nothing of the program's type. Of Fortran's
 * words, only the buffers can be replaced. */
static bool pass_shadows(struct call *call, bool may_be_ours)
{
    struct shim_shadows *shadows = call->shadows;
    const struct core_traits *traits = &core_traits[call->args.coll];
    int recv_word = call->args.coll == CORE_BCAST        ? 0
                    : core_coll_reduces(call->args.coll) ? 1
                                                         : 3 + (traits->send >= CORE_BLOCKS_UNEVEN);
    bool suits = shim_shadows_suit_stock(call->comm, shadows, !is_fortran(call)) == CORE_OK;

    if (!suits && (!may_be_ours || call->name.form != CORE_PERSISTENT || is_fortran(call)))
        shim_world_stop(true);
    if (!suits)
        shadows->args.type = pmpi.byte;
    if (!is_fortran(call))
        scatter(&shadows->args, call->words);
    if (is_fortran(call) && shadows->send.is_device)
        call->words[0] = (uintptr_t)call->args.send;
    if (is_fortran(call) && shadows->recv.is_device)
        call->words[recv_word] = (uintptr_t)call->args.recv;
    return suits;
}
#endif

static struct shim_pending *take(const struct call *call, bool needs_handle)
{
    struct shim_pending *pending = shim_table_take(needs_handle);

    pending->form = call->name.form;
    pending->coll = call->name.coll;
    pending->comm = call->comm;
    pending->comm_serial = call->comm->serial;
    pending->bytes = call->described.call.bytes;
    return pending;
}

static void start_counting(const struct call *call, struct shim_pending *pending)
{
    pending->visit = shim_lateness_visit(call->comm, &call->args, call->verdict, call->start_ns);
    if (call->name.form == CORE_PERSISTENT)
        pending->track = (struct shim_track){~pending->visit.key, call->start_ns};
    else
        pending->time_ns = shim_stopwatch_claim(call->start_ns);
}

/* Under the lock. */
CORE_INLINE void add(const struct call *call, struct shim_pending *pending, MPI_Request handle)
{
    pending->route = call->route;
    if (CORE_UNLIKELY(pending->shadows = call->shadows))
        pending->route = core_route_on(CORE_ENGINE_CUDA_STAGED);
    call->comm->last_route = pending->route;
    if (pending->shadows || (pending->has_plan && shim_plan_is_indirect(&pending->plan)))
        pending->hold = shim_hold_make(&call->args);
    shim_table_add(pending, handle);
    if (call->name.form != CORE_PERSISTENT)
        shim_table_activate(pending);
    if (CORE_UNLIKELY(shim_counters.is_on))
        start_counting(call, pending);
}

/* Under the lock. NULL if the call is not to be ours. */
CORE_INLINE struct shim_pending *enter(struct call *call)
{
    bool starts = call->name.form == CORE_NONBLOCKING;
    struct shim_pending *pending = call->verdict == SHIM_FIT ? take(call, starts) : NULL;

    if (pending) {
        shim_plan_make(&pending->plan, call->comm, &call->args, &call->described);
        pending->is_served = pending->has_plan = true;
    }
    call->route = shim_request_enter(call->comm, &call->args, &call->described, call->verdict,
                                     pending ? &pending->plan : NULL, call->is_outvoted);
    if (pending && !starts && !core_route_is_stock(call->route))
        call->route = shim_request_open_own(call->comm, &pending->plan, &pending->own_board);
    if (CORE_LIKELY(!core_route_is_stock(call->route)))
        return pending;
    if (pending)
        shim_table_put_back(pending);
    return NULL;
}

/* Returns whether it has found the call's route. */
CORE_INLINE bool serve_again(struct call *call)
{
    struct shim_pending **shelf = shim_shelf_of(&call->args);

    shim_lock_take();
    struct shim_pending *pending = *shelf;
    bool is_repeat = pending && shim_shelf_repeats(pending, call->comm, &call->args);

    if (is_repeat &&
        !core_route_is_stock(call->route = shim_request_repeat(call->comm, &pending->plan))) {
        *shelf = NULL;
        shim_pending_start(pending, &call->comm->news.told_by_task);
        shim_table_add(pending, pmpi.request_null);
        shim_table_activate(pending);
        give_handle(call, pending->handle);
    }
    shim_lock_give();
    return is_repeat;
}

CORE_INLINE bool serve_nonblocking(struct call *call)
{
    shim_lock_take();
    struct shim_pending *pending = enter(call);

    if (CORE_LIKELY(pending)) {
        if (shim_plan_is_indirect(&pending->plan))
            shim_plan_pack(&pending->plan);
        shim_pending_start(pending, &call->comm->news.told_by_task);
        add(call, pending, pmpi.request_null);
        shim_shelf_assign(pending, &call->args);
        give_handle(call, pending->handle);
    }
    shim_lock_give();
    return pending;
}

/* MPI has made its own request for the call, and so has checked the arguments. */
static bool serve_persistent(struct call *call, MPI_Datatype wrapper)
{
    shim_lock_take();
    struct shim_pending *pending = enter(call);

    if (pending) {
        pending->wrapper = wrapper;
        shm_task_prepare(&pending->plan.task, pending->own_board);
        add(call, pending, handle_given(call));
    }
    shim_lock_give();
    return pending;
}

static int pass_persistent(struct call *call, bool *out_is_ours)
{
    enum { RECV_TYPE_WORD = 5 };
    const struct shim_args *passed = call->shadows ? &call->shadows->args : &call->args;
    MPI_Datatype wrapper =
        call->verdict == SHIM_FIT && !is_fortran(call) ? shim_wrapper_make(passed) : 0;

    if (wrapper)
        call->words[RECV_TYPE_WORD] = (uintptr_t)wrapper;

    int code = pass(call);
    *out_is_ours = code == MPI_SUCCESS && serve_persistent(call, wrapper);
    if (wrapper && !*out_is_ours)
        pmpi.Type_free(&wrapper);
    return code;
}

static bool is_ordered(const struct call *call)
{
    return core_settings.reproducible && core_coll_reduces(call->args.coll) &&
           core_route_is_stock(call->route) && call->comm &&
           shim_ordered_applies(call->comm, &call->args, call->verdict);
}

static int run_ordered(struct call *call)
{
    MPI_Request handle;

    shim_lock_take();
    struct shim_pending *pending = take(call, false);
    shim_lock_give();

    shim_ordered_begin(&pending->plan, call->comm, &call->args, &call->described, &handle);
    pending->has_plan = true;
    call->route = core_route_on(CORE_ENGINE_ORDERED);
    give_handle(call, handle);
    shim_lock_take();
    add(call, pending, handle);
    shim_lock_give();
    return MPI_SUCCESS;
}

static void count_at_once(const struct call *call)
{
    struct shim_visit visit =
        shim_lateness_visit(call->comm, &call->args, call->verdict, call->start_ns);

    shim_visit_end(&visit,
                   shim_line_of(CORE_NONBLOCKING, call->name.coll, call->route, visit.is_alone),
                   call->described.call.bytes, shim_stopwatch_claim(call->start_ns), 0);
}

/* For a request that MPI has made. */
static void follow(struct call *call, int code)
{
#ifdef HAVE_GPU
    if (call->shadows && code != MPI_SUCCESS) {
        (void)shim_shadows_close(call->shadows, false);
        free(call->shadows);
        call->shadows = NULL;
    }
#endif
    if (call->comm)
        call->comm->last_route = call->route;
    if (!call->shadows && !shim_counters.is_on)
        return;
    shim_lock_take();
    /* MPIs give one handle to all the calls that complete at once. */
    if (code == MPI_SUCCESS && call->comm &&
        (call->shadows || !shim_table_find(handle_given(call))))
        add(call, take(call, false), handle_given(call));
    else if (shim_counters.is_on && call->name.form == CORE_NONBLOCKING)
        count_at_once(call);
    shim_lock_give();
}

static __attribute__((noinline)) int run_afresh(struct call *call, bool *out_is_ours)
{
    bool is_persistent = call->name.form == CORE_PERSISTENT;

    call->shadows = NULL;
    call->is_outvoted = false;
    call->start_ns = CORE_UNLIKELY(shim_counters.is_on) ? core_clock_ns() : 0;
    call->route = call->comm ? shim_request_route(call->comm, &call->args)
                             : core_route_stock(CORE_REASON_ARGUMENT);

    bool may_be_ours = !core_route_is_stock(call->route);
    call->verdict = SHIM_INVALID;
    if (CORE_LIKELY(may_be_ours) || shim_world.mode != SHIM_PLAIN || may_have_device_buffers())
        call->verdict = shim_describe_any(call->comm, &call->args, &call->described);
#ifdef HAVE_GPU
    if (may_have_device_buffers()) {
        if (may_be_ours)
            offer_to_stock(call);
        may_be_ours = !core_route_is_stock(call->route);
        stage(call);
    }
#endif
    if (CORE_LIKELY(may_be_ours && !is_persistent) && (*out_is_ours = serve_nonblocking(call)))
        return MPI_SUCCESS;
    if (!(may_be_ours && is_persistent) && is_ordered(call))
        return run_ordered(call);
#ifdef HAVE_GPU
    bool suits_stock = !call->shadows || pass_shadows(call, may_be_ours);
#endif

    int code = may_be_ours && is_persistent ? pass_persistent(call, out_is_ours) : pass(call);
#ifdef HAVE_GPU
    if (call->shadows && *out_is_ours)
        shim_shadows_drop_dense(call->shadows);
#endif
    if (*out_is_ours)
        return code;
    if (code == MPI_SUCCESS && may_be_ours && is_persistent && is_ordered(call)) {
        pmpi.Request_free(&(MPI_Request){handle_given(call)});
        return run_ordered(call);
    }
#ifdef HAVE_GPU
    if (!suits_stock && code == MPI_SUCCESS) {
        (void)shim_shadows_suit_stock(call->comm, call->shadows, false); /* for its message */
        shim_world_stop(true);
    }
#endif
    follow(call, code);
    return code;
}

CORE_INLINE int run(struct call *call, bool *out_is_ours)
{
    call->comm = *call->request ? shim_comm_find(call->args.comm) : NULL;
    if (!call->comm || call->name.form != CORE_NONBLOCKING || may_have_device_buffers() ||
        !serve_again(call))
        return run_afresh(call, out_is_ours);
    call->comm->last_route = call->route;
    return (*out_is_ours = !core_route_is_stock(call->route)) ? MPI_SUCCESS : pass(call);
}

int shim_begin(struct shim_request_name name, shim_function *next, uintptr_t *words,
               bool *out_is_ours)
{
    struct call call;

    call.name = name;
    call.next = next;
    call.words = words;
    call.args =
        (struct shim_args){name.coll, .send = MPI_IN_PLACE,
                           .is_large = name.binding == SHIM_BINDING_LARGE, .form = name.form};
    if (CORE_LIKELY(!is_fortran(&call))) {
        call.request = collect(words, &call.args) + (name.form == CORE_PERSISTENT);
        return run(&call, out_is_ours);
    }
    call.lists[0] = call.lists[1] = NULL;
    call.request =
        shim_fortran_collect(words, &call.args, call.lists) + (name.form == CORE_PERSISTENT);

    int code = run(&call, out_is_ours);
    shim_fortran_give((int *)call.request[1], code);
    free(call.lists[0]);
    free(call.lists[1]);
    return code;
}
