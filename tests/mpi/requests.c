/* Non-blocking and persistent collectives: what a program may do with their requests, and what it
 * gets from them. */
#include "tests/mpi/job.h"

/* An array with a request of every kind. */
enum {
    SUM_AT,
    NULL_AT,
    RECEIVE_AT,
    KEPT_GATHER_AT,
    IDLE_RECEIVE_AT,
    SEND_AT,
    IDLE_BCAST_AT,
    STOCK_BARRIER_AT,
    KEPT_RECEIVE_AT,
    KEPT_SEND_AT,
    EXCHANGE_AT,
    MIXED_COUNT
};

struct mixture {
    MPI_Request requests[MIXED_COUNT], kept[MIXED_COUNT];
    struct call *calls[MIXED_COUNT];
    bool is_active[MIXED_COUNT];
    int active_count, sent, got[MIXED_COUNT];
};

static void mixture_start(struct mixture *m, MPI_Comm ring, uint64_t seed)
{
    static const struct {
        int at;
        enum coll coll;
        enum form form;
    } ours[] = {{SUM_AT, ALLREDUCE, NONBLOCKING},
                {KEPT_GATHER_AT, ALLGATHER, PERSISTENT},
                {IDLE_BCAST_AT, BCAST, PERSISTENT},
                {EXCHANGE_AT, ALLTOALLV, NONBLOCKING}};
    MPI_Request *requests = m->requests;

    *m = (struct mixture){.sent = 100 + world_rank};
    for (size_t i = 0; i < CORE_LENGTH(ours); i++) {
        struct plan plan = plan_of(ring, ours[i].coll, (seed + i) % 2 ? 8 : 70000, seed + i);

        m->calls[ours[i].at] = call_new(&plan);
        requests[ours[i].at] = call_request(m->calls[ours[i].at], ours[i].form, false);
    }
    requests[NULL_AT] = MPI_REQUEST_NULL;
    MPI_Irecv(&m->got[RECEIVE_AT], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, ring,
              &requests[RECEIVE_AT]);
    MPI_Isend(&m->sent, 1, MPI_INT, right(), MESSAGE_TAG, ring, &requests[SEND_AT]);
    PMPI_Ibarrier(ring, &requests[STOCK_BARRIER_AT]);
    for (int at = IDLE_RECEIVE_AT; at <= KEPT_RECEIVE_AT; at += KEPT_RECEIVE_AT - IDLE_RECEIVE_AT)
        MPI_Recv_init(&m->got[at], 1, MPI_INT, left(), MESSAGE_TAG, WORLD, &requests[at]);
    MPI_Send_init(&m->sent, 1, MPI_INT, right(), MESSAGE_TAG, WORLD, &requests[KEPT_SEND_AT]);

    MPI_Request started[] = {requests[KEPT_RECEIVE_AT], requests[KEPT_GATHER_AT],
                             requests[KEPT_SEND_AT]};
    SUCCEEDS((seed % 3 ? MPI_Startall : PMPI_Startall)(3, started));
    call_started(m->calls[KEPT_GATHER_AT]);
    requests[KEPT_RECEIVE_AT] = started[0];
    requests[KEPT_GATHER_AT] = started[1];
    requests[KEPT_SEND_AT] = started[2];

    for (int at = 0; at < MIXED_COUNT; at++) {
        bool is_idle = at == NULL_AT || at == IDLE_RECEIVE_AT || at == IDLE_BCAST_AT;
        bool is_kept = at == KEPT_GATHER_AT || at == KEPT_RECEIVE_AT || at == KEPT_SEND_AT;

        m->kept[at] = is_idle || is_kept ? requests[at] : MPI_REQUEST_NULL;
        m->is_active[at] = !is_idle;
        m->active_count += !is_idle;
    }
}

/* MPI has said that this request is done. */
static void mixture_check(const struct mixture *m, int at, const MPI_Status *status)
{
    bool receives = at == RECEIVE_AT || (at == KEPT_RECEIVE_AT && m->is_active[at]);
    int count, is_cancelled;

    if (receives)
        REQUIRE_EQUAL(m->got[at], 100 + left());
    if (m->calls[at] && m->is_active[at])
        check_finished(m->calls[at]);
    if (status && (receives || m->calls[at])) {
        MPI_Test_cancelled(status, &is_cancelled);
        REQUIRE(!is_cancelled);
    }
    if (status && (receives || at == NULL_AT || at == IDLE_RECEIVE_AT || at == IDLE_BCAST_AT)) {
        MPI_Get_count(status, MPI_INT, &count);
        REQUIRE_EQUAL(count, receives);
        REQUIRE_EQUAL(status->MPI_SOURCE, receives ? left() : MPI_ANY_SOURCE);
        REQUIRE_EQUAL(status->MPI_TAG, receives ? MESSAGE_TAG : MPI_ANY_TAG);
    }
}

static void mixture_free(struct mixture *m)
{
    for (int at = 0; at < MIXED_COUNT; at++) {
        REQUIRE(m->requests[at] == m->kept[at]);
        if (m->requests[at] != MPI_REQUEST_NULL)
            SUCCEEDS(MPI_Request_free(&m->requests[at]));
        REQUIRE(m->requests[at] == MPI_REQUEST_NULL);
        if (m->calls[at])
            call_free(m->calls[at]);
    }
}

static void end_mixture(struct mixture *m, enum ending ending, bool is_direct, bool has_statuses)
{
    bool is_single = ending == WAIT || ending == TEST;
    bool skips_idle = !is_single && ending != WAITALL && ending != TESTALL;
    MPI_Status statuses[MIXED_COUNT];
    int indices[MIXED_COUNT];

    for (int turn = 0; m->active_count > 0; turn++) {
        int first = is_single ? turn % MIXED_COUNT : 0;
        int done = end_some(ending, is_direct, MIXED_COUNT - first, m->requests + first, indices,
                            has_statuses ? memset(statuses, FILLER, sizeof statuses) : NULL);

        REQUIRE(done != MPI_UNDEFINED && (done > 0 || ending >= TEST));
        for (int i = 0; i < done; i++) {
            int at = first + indices[i];

            REQUIRE(m->is_active[at] || !skips_idle);
            REQUIRE(m->requests[at] == m->kept[at]);
            if (m->is_active[at] || turn < MIXED_COUNT || !is_single)
                mixture_check(m, at, has_statuses ? &statuses[i] : NULL);
            m->active_count -= m->is_active[at];
            m->is_active[at] = false;
        }
    }
    if (skips_idle)
        REQUIRE_EQUAL(end_some(ending, is_direct, MIXED_COUNT, m->requests, indices, NULL),
                      MPI_UNDEFINED);
}

static void mixed_in_every_ending(void)
{
    MPI_Comm ring = new_ring();
    struct mixture mixture;

    for (enum ending ending = 0; ending < ENDING_COUNT; ending++) {
        for (int way = 0; way < 4; way++) {
            DOING("ending %d, way %d", ending, way);
            mixture_start(&mixture, ring, ending + (uint64_t)way);
            end_mixture(&mixture, ending, way / 2, way % 2);
            mixture_free(&mixture);
        }
    }
    MPI_Comm_free(&ring);
}

/* The results are there once a status says so, and the requests stay. */
static void ask_until_done(struct mixture *m, int way)
{
    MPI_Status statuses[MIXED_COUNT];
    int flag;

    for (int at = 0; way < 2 && at < MIXED_COUNT; at++) {
        do
            SUCCEEDS((way ? PMPI_Request_get_status : MPI_Request_get_status)(m->requests[at],
                                                                              &flag, statuses));
        while (!flag);
        mixture_check(m, at, statuses);
    }
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    int count, indices[MIXED_COUNT];

    for (flag = 0; way == 2 && !flag;)
        SUCCEEDS(MPI_Request_get_status_all(MIXED_COUNT, m->requests, &flag, statuses));
    for (int at = 0; way == 2 && at < MIXED_COUNT; at++)
        mixture_check(m, at, &statuses[at]);
    for (count = 0; way == 3 && count < m->active_count;) {
        SUCCEEDS(MPI_Request_get_status_some(MIXED_COUNT, m->requests, &count, indices, statuses));
        for (int i = 0; i < count; i++) {
            REQUIRE(m->is_active[indices[i]]);
            mixture_check(m, indices[i], &statuses[i]);
        }
    }
    for (int at = 0; way == 4 && at < MIXED_COUNT; at++) {
        MPI_Request three[] = {m->requests[IDLE_BCAST_AT], MPI_REQUEST_NULL, m->requests[at]};

        do
            SUCCEEDS(MPI_Request_get_status_any(3, three, indices, &flag, statuses));
        while (!flag);
        REQUIRE_EQUAL(*indices, m->is_active[at] ? 2 : MPI_UNDEFINED);
        mixture_check(m, at, m->is_active[at] ? statuses : NULL);
    }
#endif
}

static void statuses_leave_requests(void)
{
    MPI_Comm ring = new_ring();
    struct mixture mixture;

    for (int way = 0; way < 5; way++) {
        DOING("asking in way %d", way);
        mixture_start(&mixture, ring, (uint64_t)way);
        /* MPICH 5 and Intel MPI make a persistent request of their own inactive when asked. */
        for (int at = KEPT_RECEIVE_AT; at <= KEPT_SEND_AT; at++, mixture.active_count--) {
            SUCCEEDS(MPI_Wait(&mixture.requests[at], MPI_STATUS_IGNORE));
            mixture.is_active[at] = false;
        }
        ask_until_done(&mixture, way);
        end_mixture(&mixture, WAITSOME, false, true);
        mixture_free(&mixture);
    }
    MPI_Comm_free(&ring);
}

/* Rank 0 has an Allreduce and a receive. One of them cannot end before it sends a token. */
static void only_one_can_end(MPI_Comm ring, enum form form, enum ending ending, int ready)
{
    struct job job = job_new(plan_of(ring, ALLREDUCE, 8, ending), form);
    MPI_Request requests[2];
    int indices[2], flag, done;

    DOING("form %d, ending %d, where request %d can end", form, ending, ready);
    if (world_rank > 0) {
        if (world_rank == 1 && ready == 1)
            send_token(0);
        if (ready == 0)
            job_start(&job);
        receive_token(0);
        if (ready == 1)
            job_start(&job);
        if (world_rank == 1 && ready == 0)
            send_token(0);
        job_finish(&job);
        return;
    }
    job_start(&job);
    requests[0] = job.request;
    MPI_Irecv(NULL, 0, MPI_INT, 1, TOKEN_TAG, WORLD, &requests[1]);
    for (int i = 0; i < 20; i++) {
        SUCCEEDS(MPI_Request_get_status(requests[!ready], &flag, MPI_STATUS_IGNORE));
        REQUIRE(!flag);
        REQUIRE_EQUAL(end_some(TEST, i % 2, 1, &requests[!ready], indices, NULL), 0);
        REQUIRE_EQUAL(end_some(TESTALL, i % 2, 2, requests, indices, NULL), 0);
        REQUIRE(requests[0] == job.request && requests[1] != MPI_REQUEST_NULL);
    }
    do
        done = end_some(ending, false, 2, requests, indices, NULL);
    while (done == 0);
    REQUIRE(done == 1 && *indices == ready);
    for (int rank = 1; rank < world_size; rank++)
        send_token(rank);
    end_some(WAITALL, false, 2, requests, indices, NULL);
    job.request = requests[0];
    check_finished(job.call);
    job_free(&job);
}

static void nothing_ends_early(void)
{
    static const enum ending endings[] = {WAITANY, WAITSOME, TESTANY, TESTSOME};
    MPI_Comm ring = new_ring();

    for (enum form form = 0; form < FORM_COUNT; form++)
        for (size_t i = 0; i < 2 * CORE_LENGTH(endings); i++)
            only_one_can_end(ring, form, endings[i / 2], (int)i % 2);
    MPI_Comm_free(&ring);
}

static void each_run_ends_once(void)
{
    struct job job = job_new(plan_of(WORLD, ALLREDUCE, 8, 1), PERSISTENT);

    for (int run = 0, index; run < 200; run++) {
        int done = 0;

        job_start(&job);
        while (done == 0)
            done = end_some(run % 2 ? TESTANY : TESTSOME, false, 1, &job.request, &index, NULL);
        REQUIRE_EQUAL(done, 1);
        check_finished(job.call);
    }
    job_free(&job);
}

#ifdef MPI_ABI_VERSION
#define MPI_Request_c2f MPI_Request_toint
#define MPI_Request_f2c MPI_Request_fromint
#endif

static void through_fortran_handles(void)
{
    for (enum form form = 0; form < FORM_COUNT; form++) {
        struct job job = job_new(plan_of(WORLD, ALLREDUCE, 8, form), form);

        for (int round = 0; round < 3; round++) {
            if (form == PERSISTENT)
                job.request = MPI_Request_f2c(MPI_Request_c2f(job.request));
            call_renew(job.call);
            job_start(&job);
            job.request = MPI_Request_f2c(MPI_Request_c2f(job.request));
            job_wait(&job);
        }
        job_free(&job);
    }
}

/* MPI gives a freed request's handle to the next one, which may be of another kind. */
static void handles_are_reused(void)
{
    for (int turn = 0; turn < 200; turn++) {
        struct job job = job_new(plan_of(WORLD, ALLREDUCE, 8, (uint64_t)turn), PERSISTENT);
        MPI_Request requests[2];
        int sent = turn, got = GAP, indices[2];

        if (turn % 3) {
            job_start(&job);
            job_wait(&job);
        }
        SUCCEEDS((turn % 2 ? MPI_Request_free : PMPI_Request_free)(&job.request));
        call_free(job.call);

        MPI_Recv_init(&got, 1, MPI_INT, left(), MESSAGE_TAG, WORLD, &requests[0]);
        MPI_Send_init(&sent, 1, MPI_INT, right(), MESSAGE_TAG, WORLD, &requests[1]);
        SUCCEEDS(MPI_Startall(2, requests));
        end_some(WAITALL, false, 2, requests, indices, NULL);
        REQUIRE_EQUAL(got, turn);
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void never_called(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    REQUIRE_THAT(false, "a later op ran in place of the freed one");
}

/* Each call has a communicator of its own, derived types, and a user's op if it reduces. Rank 0
 * frees them before the others start; a persistent call also runs again. */
static void freed_while_pending(void)
{
    MPI_Comm ring = new_ring();

    for (uint64_t turn = 0; turn < 3 * ALL_COLL_COUNT; turn++) {
        struct plan plan = user_plan(ring, (enum coll)(turn / 3), turn % 2 ? 48 : 24000, turn);
        bool is_early = turn % 3 == 2;
        MPI_Datatype other_type;
        MPI_Op other_op;

        plan.tame = false;
        struct call *call = call_new(&plan);
        call->arguments.comm = new_ring();

        struct job job = job_for(call, turn % 3 ? PERSISTENT : NONBLOCKING);
        if (world_rank > 0)
            receive_token(world_rank - 1);
        if (!is_early)
            job_start(&job);
        if (world_rank < last())
            send_token(world_rank + 1);
        call_free_handles(call);
        SUCCEEDS(MPI_Comm_free(&call->arguments.comm));
        /* These would get the handles, if nothing held them. */
        MPI_Type_vector(2, 1, 9, MPI_CHAR, &other_type);
        MPI_Type_commit(&other_type);
        MPI_Op_create(never_called, 1, &other_op);
        call->arguments.comm = new_ring();
        if (!is_early)
            job_wait(&job);
        if (job.form == PERSISTENT) {
            call_renew(call);
            SUCCEEDS(MPI_Start(&job.request));
            job_wait(&job);
        }
        MPI_Comm_free(&call->arguments.comm);
        MPI_Type_free(&other_type);
        MPI_Op_free(&other_op);
        job_free(&job);
    }
    MPI_Comm_free(&ring);
}

/* Neither is associative, so the bits show how the operands were grouped. */
/* NOLINTBEGIN(readability-non-const-parameter) */
static void add_reals(void *in, void *inout, int *count, MPI_Datatype *type)
{
    REQUIRE(*type == MPI_DOUBLE);
    for (int i = 0; i < *count; i++)
        ((double *)inout)[i] += ((double *)in)[i];
}

static void add_a_third(void *in, void *inout, int *count, MPI_Datatype *type)
{
    REQUIRE(*type == MPI_DOUBLE);
    for (int i = 0; i < *count; i++)
        ((double *)inout)[i] += ((double *)in)[i] / 3;
}
/* NOLINTEND(readability-non-const-parameter) */

static void compare_bits(const struct plan *plan, MPI_Op op)
{
    struct call *blocking = call_new(plan);
    size_t bytes = blocking->result_count * plan->type->extent;

    blocking->arguments.op = op;
    SUCCEEDS(call_blocking(&blocking->arguments));
    if (op == MPI_SUM)
        check_finished(blocking);
    for (enum form form = 0; form < FORM_COUNT; form++) {
        struct call *call = call_new(plan);

        call->arguments.op = op;

        struct job job = job_for(call, form);
        job_start(&job);
        SUCCEEDS(MPI_Wait(&job.request, MPI_STATUS_IGNORE));
        REQUIRE_THAT(memcmp(call->recv.data, blocking->recv.data, bytes) == 0,
                     "%s of %d %s with %s has other bits than the blocking call",
                     form_names[form][plan->coll], plan->count, plan->type->name,
                     op == MPI_SUM ? "MPI_SUM" : "a user's op");
        job_free(&job);
    }
    call_free(blocking);
}

static void same_bits_as_blocking(void)
{
    static const enum coll colls[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK,
                                      SCAN,      EXSCAN};
    const size_t sizes[] = {24, 200, 4000, 13000, 100000, world_size > 8 ? 250000 : 2000000};
    MPI_Op user_ops[2];

    MPI_Op_create(add_reals, 1, &user_ops[0]);
    MPI_Op_create(add_a_third, 0, &user_ops[1]);
    for (size_t turn = 0; turn < CORE_LENGTH(colls) * CORE_LENGTH(sizes); turn++) {
        size_t bytes = sizes[turn / CORE_LENGTH(colls)];
        struct plan plan = plan_of(WORLD, colls[turn % CORE_LENGTH(colls)], bytes, turn);

        plan.rough = true;
        plan.root = (int)(turn / CORE_LENGTH(colls)) % world_size;
        plan.type = type_of(MPI_FLOAT);
        compare_bits(&plan, MPI_SUM);
        plan.type = type_of(MPI_DOUBLE);
        compare_bits(&plan, MPI_SUM);
        for (int i = 0; i < 2 && (world_size == 2 || bytes * (size_t)world_size <= 128000); i++)
            compare_bits(&plan, user_ops[i]);
    }
    MPI_Op_free(&user_ops[0]);
    MPI_Op_free(&user_ops[1]);
}

static int make_stock_request(const struct arguments *a, enum form form, MPI_Request *out_request)
{
#define STOCK_CALL(name, iname, ...)                                       \
    (form == NONBLOCKING ? PMPI_##iname(__VA_ARGS__, a->comm, out_request) \
                         : STOCK_INIT(name)(__VA_ARGS__, a->comm, MPI_INFO_NULL, out_request))
    RETURN_CALL(STOCK_CALL, a, a->send, a->recv)
}

/* Each block has a length of its own, and room to spare. */
static void compare_with_stock(MPI_Comm comm, enum coll coll, enum form form)
{
    enum { BLOCKS = 6, ROOM = 8 };
    int send[BLOCKS * ROOM], got[2][BLOCKS * ROOM], counts[BLOCKS], rooms[BLOCKS], places[BLOCKS];
    MPI_Aint addresses[BLOCKS];
    MPI_Datatype ints[BLOCKS];
    MPI_Request requests[2];

    for (int block = 0; block < BLOCKS; block++) {
        counts[block] = 1 + (block + world_rank) % ROOM;
        rooms[block] = ROOM;
        places[block] = block * ROOM;
        addresses[block] = places[block] * (MPI_Aint)sizeof(int);
        ints[block] = MPI_INT;
    }
    for (int i = 0; i < BLOCKS * ROOM; i++) {
        send[i] = i * MAX_RANKS + world_rank;
        got[0][i] = got[1][i] = GAP;
    }

    struct arguments a = {coll,
                          {send, ROOM, MPI_INT, counts, places, addresses, ints},
                          {got[0], ROOM, MPI_INT, rooms, places, addresses, ints},
                          .comm = comm};
    SUCCEEDS(make_request(&a, form, &requests[0]));
    if (form == PERSISTENT)
        SUCCEEDS(MPI_Start(&requests[0]));
    tally(form_names[form][coll], comm, 0);
    SUCCEEDS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));

    a.recv.buffer = got[1];
    SUCCEEDS(make_stock_request(&a, form, &requests[1]));
    if (form == PERSISTENT)
        SUCCEEDS(MPI_Start(&requests[1]));
    SUCCEEDS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));

    DOING("%s on a grid", form_names[form][coll]);
    for (int i = 0; i < BLOCKS * ROOM; i++)
        REQUIRE_EQUAL(got[0][i], got[1][i]);
    for (int i = 0; i < 2 && form == PERSISTENT; i++)
        MPI_Request_free(&requests[i]);
}

/* MPIs differ in which block lands where, also between the forms of one call. */
static void parallel_edges_pair_as_in_stock(void)
{
    MPI_Comm grid;

    MPI_Cart_create(WORLD, 3, (int[]){1, world_size, 1}, (int[]){1, 1, 1}, 0, &grid);
    for (enum form form = 0; form < FORM_COUNT; form++)
        for (enum coll coll = NEIGHBOR_ALLTOALL; coll <= NEIGHBOR_ALLTOALLW; coll++)
            compare_with_stock(grid, coll, form);
    MPI_Comm_free(&grid);
}

/* Against the standard, but stock MPIs let it pass. It must be a job's last case. */
static void left_at_finalize(void)
{
    static struct job jobs[5];

    jobs[0] = job_new(plan_of(WORLD, ALLGATHER, 8, 0), PERSISTENT);
    jobs[1] = job_new(plan_of(WORLD, ALLREDUCE, 8, 1), PERSISTENT);
    jobs[2] = job_new(plan_of(WORLD, BARRIER, 8, 2), NONBLOCKING);
    jobs[3] = job_new(plan_of(WORLD, ALLTOALL, 8, 3), NONBLOCKING);
    jobs[4] = job_new(plan_of(WORLD, BCAST, 8, 4), NONBLOCKING);
    for (size_t i = 1; i < CORE_LENGTH(jobs); i++)
        job_start(&jobs[i]);
    if (world_rank > 0)
        job_wait(&jobs[4]);
}

/* For each collective, a rank makes one non-blocking call, and three starts of one request. A
 * second request is never started. */
static void each_four_times(void)
{
    MPI_Comm ring = new_ring();

    for (enum coll coll = 0; coll < ALL_COLL_COUNT; coll++) {
        struct job idle = job_new(plan_of(ring, coll, 8, 0), PERSISTENT);

        for (enum form form = 0; form < FORM_COUNT; form++) {
            struct job job = job_new(plan_of(ring, coll, 80, coll), form);

            for (int round = 0; round < (form == PERSISTENT ? 3 : 1); round++) {
                call_renew(job.call);
                job_start(&job);
                job_wait(&job);
            }
            job_free(&job);
        }
        job_free(&idle);
    }
    MPI_Comm_free(&ring);
}

/* Makes the call in that form, to its end. Returns the class of the first error. */
static int outcome(const struct arguments *a, enum form form, enum ending ending)
{
    MPI_Request request;
    MPI_Status status;
    int code, class, flag = 0, index;

    SUCCEEDS(make_request(a, form, &request));
    if (form == PERSISTENT)
        SUCCEEDS(MPI_Start(&request));
    do {
        code = ending == WAIT       ? MPI_Wait(&request, &status)
               : ending == WAITALL  ? MPI_Waitall(1, &request, &status)
               : ending == WAITANY  ? MPI_Waitany(1, &request, &index, &status)
               : ending == WAITSOME ? MPI_Waitsome(1, &request, &flag, &index, &status)
               : ending == TEST     ? MPI_Test(&request, &flag, &status)
               : ending == TESTALL  ? MPI_Testall(1, &request, &flag, &status)
               : ending == TESTANY  ? MPI_Testany(1, &request, &index, &flag, &status)
                                    : MPI_Testsome(1, &request, &flag, &index, &status);
    } while (ending >= TEST && !flag && code == MPI_SUCCESS);
    MPI_Error_class(code, &class);
    if (code != MPI_SUCCESS && ending % 2 == WAITALL % 2) {
        REQUIRE_EQUAL(class, MPI_ERR_IN_STATUS);
        MPI_Error_class(status.MPI_ERROR, &class);
    }
    if (request != MPI_REQUEST_NULL) {
        REQUIRE(form == PERSISTENT);
        SUCCEEDS(MPI_Request_free(&request));
    }
    return class;
}

static int errors_handled;

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    errors_handled += *code != MPI_SUCCESS;
}

/* The world's errors stay fatal, so only this handler may get them. */
static MPI_Comm forgiving_copy(void)
{
    MPI_Errhandler handler;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    errors_handled = 0;
    return comm;
}

/* Needs 2 ranks. Both take data in each of these, so both must find out. */
static void mismatches(void)
{
    enum { OP, COUNT, LARGE_COUNT, ROOT, CALL, KIND_COUNT };
    static int send[20000], got[CORE_LENGTH(send)];

    for (int turn = 0; turn < KIND_COUNT * ENDING_COUNT; turn++) {
        int kind = turn / ENDING_COUNT, count = kind == LARGE_COUNT ? 19999 : 2;
        struct arguments a = {
            kind == ROOT                 ? REDUCE
            : kind == CALL && world_rank ? ALLGATHER
                                         : ALLREDUCE,
            {send, count, MPI_INT},
            {got, count + (kind == COUNT || kind == LARGE_COUNT ? world_rank : 0), MPI_INT},
            kind == OP && world_rank ? MPI_MAX : MPI_SUM,
            world_rank,
            forgiving_copy()};

        DOING("mismatch %d, ending %d", kind, turn % ENDING_COUNT);
        REQUIRE_EQUAL(outcome(&a, (enum form)((kind + turn / 4) % FORM_COUNT),
                              (enum ending)(turn % ENDING_COUNT)),
                      MPI_ERR_TRUNCATE);
        REQUIRE_EQUAL(errors_handled, 1);
        MPI_Comm_free(&a.comm);
    }
}

/* Needs 2 ranks. Rank 0 sends `sent` ints, for which rank 1 has `room`. */
static void with_room(MPI_Comm comm, enum coll coll, enum form form, int sent, int room)
{
    int own = world_rank == 0 ? sent : room, back = room < sent ? room : sent;
    int *send = allocate(2 * (size_t)sent * sizeof *send);
    int *got = allocate((2 * (size_t)own + (size_t)sent) * sizeof *got);
    int count = world_rank == 0 ? sent : back, zeros[2] = {0};
    struct arguments a = {coll,
                          {send, count, MPI_INT, (int[]){back, count}, zeros},
                          {got, own, MPI_INT, (int[]){own, own}, (int[]){0, own}},
                          .root = is_gather(coll),
                          .comm = comm};
    int before = errors_handled;

    DOING("%s of %d into %d", form_names[form][coll], sent, room);
    for (int i = 0; i < 2 * sent; i++)
        send[i] = 1 + i % count;
    if (coll == BCAST && world_rank == 0)
        memcpy(got, send, (size_t)sent * sizeof *got);
    REQUIRE_EQUAL(outcome(&a, form, (enum ending)((coll + form) % ENDING_COUNT)),
                  world_rank == 1 && room < sent ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    REQUIRE_EQUAL(errors_handled - before, world_rank == 1 && room < sent);
    for (int i = 0; world_rank == 1 && room > sent && i < room && i < sent + 1000; i++)
        REQUIRE_EQUAL(got[i], i < sent ? 1 + i : 0);
    for (int i = 0; world_rank == 1 && i < sent; i++)
        REQUIRE_EQUAL(got[(coll == BCAST || is_scatter(coll) ? 1 : 2) * (size_t)own + (size_t)i],
                      0);
    free(send);
    free(got);
}

static void other_rooms(void)
{
    static const enum coll colls[] = {BCAST,  ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV,
                                      GATHER, GATHERV,   SCATTER,    SCATTERV};
    static const int sent_and_room[][2] = {{2, 3},         {4, 2},         {2, 16 << 20},
                                           {20000, 30000}, {30000, 20000}, {30000, 1}};

    /* One for each pair, since the calls after a huge room may be stock's. */
    for (size_t j = 0; j < CORE_LENGTH(sent_and_room); j++) {
        MPI_Comm comm = forgiving_copy();

        for (size_t i = 0; i < CORE_LENGTH(colls); i++)
            for (enum form form = 0; form < FORM_COUNT; form++)
                /* Open MPI's own check refuses these, on the rank with the other room. */
                if ((colls[i] != ALLTOALL && colls[i] != ALLTOALLV) || form != PERSISTENT)
                    with_room(comm, colls[i], form, sent_and_room[j][0], sent_and_room[j][1]);
        check_every_collective(comm, 3, 1);
        MPI_Comm_free(&comm);
    }
}

/* Needs 2 ranks. In each form, an empty Allreduce, one between two groups, and an invalid one that
 * a valid one follows. */
static void left_to_mpi(void)
{
    for (enum form form = 0; form < FORM_COUNT; form++) {
        int mine = 10 + world_rank, got = GAP;
        struct arguments a = {ALLREDUCE, {&mine}, {&got, 0, MPI_INT}, MPI_SUM, .comm = WORLD};
        MPI_Request request;

        SUCCEEDS(outcome(&a, form, WAIT));
        REQUIRE_EQUAL(got, GAP);

        a.recv.count = 1;
        MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - world_rank, 0, &a.comm);
        SUCCEEDS(outcome(&a, form, WAIT));
        REQUIRE_EQUAL(got, 11 - world_rank);
        MPI_Comm_free(&a.comm);

        a.comm = forgiving_copy();
        a.recv.count = -1;
        make_request(&a, form, &request); /* MPICH 5 returns success after a user's handler */
        REQUIRE_EQUAL(errors_handled, 1);
        a.recv.count = 1;
        SUCCEEDS(outcome(&a, form, WAIT));
        REQUIRE_EQUAL(got, 21);
        MPI_Comm_free(&a.comm);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(mixed_in_every_ending),
        CASE(statuses_leave_requests),
        CASE(nothing_ends_early),
        CASE(each_run_ends_once),
        CASE(through_fortran_handles),
        CASE(handles_are_reused),
        CASE(freed_while_pending),
        CASE(same_bits_as_blocking),
        CASE(parallel_edges_pair_as_in_stock),
        CASE(left_at_finalize),
        CASE(each_four_times),
        CASE(mismatches),
        CASE(other_rooms),
        CASE(left_to_mpi),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
