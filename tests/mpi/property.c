/*
 * A seeded random sequence of collectives, each checked against a serial reference.
 *
 *   property SEED CALLS MAX_BYTES [WORD...]
 *
 * MAX_BYTES bounds a call's whole buffer. The words:
 *
 *   world       use MPI_COMM_WORLD only, not also MPI_COMM_SELF, duplicates, splits and topologies
 *   tame        make only calls that stock MPIs get right, for runs in which some fall back
 *   soak        mostly small calls, amid stops and continues; memory and descriptors must stay flat
 *   kill        one rank gets SIGKILL at a random moment
 *   nine        only what a forced link serves: nine collectives, and predefined ops
 *   requests    two calls in three are non-blocking or persistent, and several are pending at once
 *   allreduce   and so on: only the named collectives, with predefined ops unless `user` is given
 *
 * Rank 0 ends with "checked N calls, digest D". N is summed over ranks, as in the report. D covers
 * the bits of every sum that rounds, so it is equal in runs that reduce in the same order.
 */
#include "tests/mpi/disturb.h"
#include "tests/mpi/pending.h"
#include "tests/mpi/process.h"
#include "tests/mpi/topology.h"

#include <inttypes.h>
#include <malloc.h>

#define CALLS_PER_NEW_COMM 500
#define SLOT_COUNT 6
/* Up to here shm takes a call that does not block: of a rank's buffer, and of all ranks' input to a
 * user's op. Both leave room for rounding up. */
#define MOST_PENDING_BYTES (2 * CORE_MIB - CORE_KIB)
#define MOST_PENDING_USER_BYTES (60 * CORE_KIB)

enum { WORLD, SELF, DUPLICATE, SHUFFLED, PART, GRID, GRAPH, DIRECTED_GRAPH, COMM_COUNT };

static struct {
    size_t max_bytes;
    bool world, tame, soak, kill, user, requests;
    unsigned collectives;
} options;

static struct {
    MPI_Comm comm;
    uint64_t digest; /* of what all its ranks must have got alike */
} comms[COMM_COUNT];

/* Every rank draws the same numbers from `shared`, whatever communicator it is in. */
static uint64_t shared, calls_made, digest;
static bool is_warm;

/* All ranks fill the same slot with the same call. Each ends the call when and how it likes. */
static struct slot {
    struct call *call;
    enum form form;
    int which;
    bool is_active;
} slots[SLOT_COUNT];
static MPI_Request requests[SLOT_COUNT];
static uint64_t own;

/* A sum, since calls end in any order. */
static void count_call(int which, const struct plan *plan, uint64_t hash)
{
    hash = mix(plan_data_seed(plan), hash);
    digest += hash;
    if (plan->coll == ALLREDUCE)
        comms[which].digest += hash;
    calls_made++;
}

/* One Wait or Test call of any kind, on a random stretch of the slots around this one. */
static void end_around(int index)
{
    enum ending ending = (enum ending)draw(&own, ENDING_COUNT);
    int first = ending == WAIT || ending == TEST ? index : draw(&own, (size_t)index + 1);
    int count = index - first + 1 + draw(&own, (size_t)(SLOT_COUNT - index)), indices[SLOT_COUNT];
    MPI_Status statuses[SLOT_COUNT];
    bool is_direct = one_in(&own, 8);
    int done = end_some(ending, is_direct, count, requests + first, indices,
                        one_in(&own, 2) ? statuses : NULL);

    for (int i = 0; i < done; i++) {
        struct slot *slot = &slots[first + indices[i]];

        if (!slot->is_active)
            continue;
        REQUIRE_EQUAL(requests[slot - slots] == MPI_REQUEST_NULL, slot->form == NONBLOCKING);
        slot->is_active = false;
        count_call(slot->which, &slot->call->plan, check_finished(slot->call));
    }
}

static void end_call(int index)
{
    while (slots[index].is_active)
        end_around(index);
}

static void empty_slot(int index)
{
    end_call(index);
    if (requests[index] != MPI_REQUEST_NULL)
        REQUIRE_EQUAL(MPI_Request_free(&requests[index]), MPI_SUCCESS);
    if (slots[index].call)
        call_free(slots[index].call);
    slots[index] = (struct slot){0};
}

static void start_persistent(int index)
{
    int way = draw(&own, 3);

    REQUIRE_EQUAL(way == 0 ? MPI_Startall(1, &requests[index])
                           : (way == 1 ? MPI_Start : PMPI_Start)(&requests[index]),
                  MPI_SUCCESS);
    call_started(slots[index].call);
    slots[index].is_active = true;
}

static void start_call(int which, const struct plan *plan, enum form form, int index)
{
    empty_slot(index);
    slots[index] = (struct slot){call_new(plan), form, which, true};
    requests[index] = call_request(slots[index].call, form, !plan->tame && one_in(&own, 4));
    if (!plan->tame && one_in(&own, 3))
        call_free_handles(slots[index].call);
    if (form == PERSISTENT)
        start_persistent(index);
}

/* Between two calls, a persistent one may start again, and any may end. */
static void tend_slots(void)
{
    int index = draw(&shared, SLOT_COUNT);

    if (one_in(&shared, 2) && slots[index].form == PERSISTENT) {
        end_call(index);
        call_renew(slots[index].call);
        start_persistent(index);
    }
    if (one_in(&own, 4))
        end_around(draw(&own, SLOT_COUNT));
}

static void open_comm(int which)
{
    uint64_t seed = (uint64_t)draw(&shared, INT32_MAX), mine = mix(seed, (uint64_t)world_rank);
    MPI_Comm *comm = &comms[which].comm;

    if (which == WORLD || which == SELF)
        *comm = which == WORLD ? MPI_COMM_WORLD : MPI_COMM_SELF;
    else if (which == DUPLICATE)
        MPI_Comm_dup(MPI_COMM_WORLD, comm);
    else if (which >= GRID)
        *comm = (which == GRID    ? random_grid
                 : which == GRAPH ? random_graph
                                  : random_directed_graph)(seed);
    else
        MPI_Comm_split(MPI_COMM_WORLD, which == PART && one_in(&mine, 3), draw(&mine, 1000), comm);
}

static void close_comm(int which)
{
    for (int index = 0; index < SLOT_COUNT; index++)
        if (slots[index].which == which)
            empty_slot(index);

    uint64_t of_first = comms[which].digest;
    PMPI_Bcast(&of_first, 1, MPI_UINT64_T, 0, comms[which].comm);
    REQUIRE_THAT(comms[which].digest == of_first, "an Allreduce gave ranks different bits");
    comms[which].digest = 0;
    if (which >= DUPLICATE)
        MPI_Comm_free(&comms[which].comm);
}

static size_t most_pending_bytes(const struct plan *plan)
{
    size_t size = (size_t)size_of(plan->comm);

    if (plan->user && size > 2)
        return MOST_PENDING_USER_BYTES / size;
    /* A rank may have 6 edges in a grid, and 2 for each rank in a graph. */
    if (plan->coll >= NEIGHBOR_ALLGATHER)
        return MOST_PENDING_BYTES * size / core_max(6, 2 * size);
    return MOST_PENDING_BYTES;
}

/* Aims at the sizes where a protocol may change: small ones, and the neighbours of powers of two,
 * also less a header, and multiplied or divided by the number of ranks. */
static int draw_count(uint64_t *random, const struct plan *plan, size_t max_bytes)
{
    size_t size = (size_t)size_of(plan->comm), element = plan->type->extent, bytes;
    size_t most =
        options.soak && !one_in(random, is_warm ? 64 : 4) ? core_min(max_bytes, 512) : max_bytes;
    size_t limit = most / (has_blocks(plan->coll) ? size : 1);
    size_t packed = plan->type->first.bytes + plan->type->second.bytes;
    size_t powers = (size_t)(64 - __builtin_clzl(most));
    size_t scales[][2] = {{1, 1},    {1, 1},        {1, 1}, {size, 1}, {1, size},
                          {1, size}, {1, 2 * size}, {3, 2}, {5, 4}};
    long count;

    do {
        const size_t *scale = scales[draw(random, CORE_LENGTH(scales))];

        bytes = (size_t)1 << draw(random, powers);
        if (one_in(random, 5))
            bytes = 1 + (size_t)draw(random, 260);
        else if (one_in(random, 6))
            bytes += (size_t)draw(random, bytes);
        else if (bytes > 64 && one_in(random, 5))
            bytes -= (size_t)8 << draw(random, 4);
        bytes = bytes * scale[0] / scale[1];
    } while (bytes > limit);
    count = (long)(bytes / (one_in(random, 2) ? packed : element)) + draw(random, 3) - 1;
    return count < 1 ? 1 : (int)count;
}

static void draw_type(uint64_t *random, struct plan *plan)
{
    plan->user = options.user && reduces(plan->coll) && one_in(random, 3);
    if (plan->user) {
        plan->type = type_of(MPI_UINT64_T);
        return;
    }

    do {
        plan->type = &types[draw(random, one_in(random, 2) ? COMMON_TYPES : CORE_LENGTH(types))];
        plan->op = one_in(random, 4) ? SUM : (enum op)draw(random, OP_COUNT);
    } while (!is_legal(plan->type, plan->op) ||
             /* Random bytes are moved, so the type must have no hole and no padding. */
             (!reduces(plan->coll) && (plan->type->second.kind != NONE || plan->type->extent > 8)));
    plan->rough = reduces(plan->coll) && plan->op == SUM && plan->type->first.kind == REAL &&
                  plan->type->first.bytes <= sizeof(double) && one_in(random, 2);
}

static void make_call(int which, enum coll coll, int root)
{
    uint64_t random = mix((uint64_t)draw(&shared, INT32_MAX), 0);
    int form = options.requests ? draw(&shared, FORM_COUNT + 1) : FORM_COUNT;
    struct plan plan = {comms[which].comm, coll, .seed = random, .tame = options.tame};

#ifndef OPEN_MPI
    /* MPICH's own persistent calls fail in MPI_Testall, and some go wrong when they start again. */
    form = options.tame && form == PERSISTENT ? NONBLOCKING : form;
#else
    /* Open MPI's own, in place, leaves a rank with no data out of step for the next MPI_Comm_split.
     */
    if ((coll == ALLTOALLV || coll == ALLTOALLW) && form == PERSISTENT && !options.world)
        form = NONBLOCKING;
    /* It also leaks a few hundred bytes for each `_init`, with or without pgshim. */
    if (options.soak && form == PERSISTENT && !one_in(&shared, 1000))
        form = NONBLOCKING;
#endif
    plan.root = root % size_of(plan.comm);
    draw_type(&random, &plan);
    plan.count = draw_count(
        &random, &plan,
        core_min(options.max_bytes, form == FORM_COUNT ? SIZE_MAX : most_pending_bytes(&plan)));
    /* A late rank lets the others run as far ahead as the protocol allows. */
    if (mix(random, (uint64_t)world_rank) % (100 * (uint64_t)world_size) == 0)
        usleep((unsigned)draw(&random, 400));
    if (form == FORM_COUNT)
        count_call(which, &plan, check_call(&plan));
    else
        start_call(which, &plan, (enum form)form, draw(&shared, SLOT_COUNT));
    if (options.requests)
        tend_slots();
}

/* Calls come in runs with one communicator, collective and root, as they do in programs. */
static void make_calls(const char *seed, long calls)
{
    int which = WORLD, root = 0;
    enum coll coll = ALL_COLL_COUNT;

    for (long call = 0; call < calls; call++) {
        DOING("seed %s, call %ld", seed, call);
        if (!options.world && call % CALLS_PER_NEW_COMM == CALLS_PER_NEW_COMM - 1) {
            which = DUPLICATE + draw(&shared, COMM_COUNT - DUPLICATE);
            close_comm(which);
            open_comm(which);
        }
        if (!options.world && one_in(&shared, which == SELF ? 2 : 10))
            which = draw(&shared, COMM_COUNT);
        if (one_in(&shared, one_in(&shared, 2) ? 1 : 4))
            root = draw(&shared, MAX_RANKS);
        if (call % 200 >= 20 && one_in(&shared, 2))
            coll = ALL_COLL_COUNT;
        if (!(options.collectives << (32 - COLL_COUNT)) && which < GRID)
            which = GRID + draw(&shared, COMM_COUNT - GRID);

        enum coll end = which >= GRID ? ALL_COLL_COUNT : COLL_COUNT;
        while (coll >= end || !(options.collectives >> coll & 1))
            coll = (enum coll)draw(&shared, end);
        make_call(which, coll, root);
    }
    for (int index = 0; index < SLOT_COUNT; index++)
        empty_slot(index);
}

/* The first tenth has more large calls than the rest, to fill caches and pools. Descriptors come
 * and go with the communicators. */
static void soak(const char *seed, long calls)
{
    long kib, descriptors;

    stop_now_and_then(mix(shared, (uint64_t)world_rank));
    make_calls(seed, calls / 10);
    malloc_trim(0);
    kib = private_kib();
    descriptors = open_descriptors();
    is_warm = true;
    make_calls(seed, calls - calls / 10);
    malloc_trim(0);
    printf("rank %d: memory %ld to %ld KiB, descriptors %ld to %ld\n", world_rank, kib,
           private_kib(), descriptors, open_descriptors());
    REQUIRE(private_kib() <= kib + 4096);
    REQUIRE(open_descriptors() <= descriptors + 2L * world_size);
}

static void read_word(const char *word)
{
    enum coll coll = 0;

    while (coll < ALL_COLL_COUNT && strcmp(word, coll_names[coll]) != 0)
        coll++;
    if (coll < ALL_COLL_COUNT)
        options.collectives |= 1U << coll;
    else if (strcmp(word, "nine") == 0)
        options.collectives = (1U << NINE_COUNT) - 1;
    else if (strcmp(word, "user") == 0)
        options.user = true;
    else if (strcmp(word, "world") == 0)
        options.world = true;
    else if (strcmp(word, "tame") == 0)
        options.tame = true;
    else if (strcmp(word, "requests") == 0)
        options.requests = true;
    else if (strcmp(word, "soak") == 0)
        options.soak = true;
    else if (strcmp(word, "kill") == 0)
        options.kill = true;
    else
        REQUIRE_THAT(false, "unknown word %s", word);
}

int main(int argc, char **argv)
{
    uint64_t totals[2];
    int used;

    start_mpi(MPI_THREAD_SINGLE);
    REQUIRE_THAT(argc >= 4, "usage: property SEED CALLS MAX_BYTES [WORD...]");
    shared = mix(strtoull(argv[1], NULL, 0), 0);
    own = mix(shared, (uint64_t)world_rank);
    for (int index = 0; index < SLOT_COUNT; index++)
        requests[index] = MPI_REQUEST_NULL;
    options.max_bytes = strtoull(argv[3], NULL, 0);
    REQUIRE(options.max_bytes >= (size_t)world_size);
    for (int i = 4; i < argc; i++)
        read_word(argv[i]);
    if (!options.collectives) {
        options.collectives = (1U << ALL_COLL_COUNT) - 1;
        options.user = true;
    }

    if (options.kill && draw(&shared, (size_t)world_size) == world_rank)
        be_killed_soon(shared);
    used = options.world ? 1 : COMM_COUNT;
    for (int which = 0; which < used; which++)
        open_comm(which);
    (options.soak ? soak : make_calls)(argv[1], strtol(argv[2], NULL, 0));
    for (int which = 0; which < used; which++)
        close_comm(which);

    PMPI_Reduce((uint64_t[]){calls_made, digest}, totals, 2, MPI_UINT64_T, MPI_SUM, 0,
                MPI_COMM_WORLD);
    if (world_rank == 0)
        printf("checked %" PRIu64 " calls, digest %016" PRIx64 "\n", totals[0], totals[1]);
    return MPI_Finalize();
}
