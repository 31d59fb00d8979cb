/* usage: lifetime CASE [NUMBER]
 * One rank of a job that tries how groups begin, fail and end. BACKEND defaults to gloo. */
#include "tests/pg/check.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

static int rank, size;
static atomic_bool clock_is_slow;

/*
 * With SLOW_CLOCK=1, libpg's clock creeps until the group's first sum is done. A short time limit
 * is then a long one while the ranks meet, and has its true length afterwards.
 */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *out)
{
    enum { SLOWDOWN = 100, NS_PER_S = 1000000000 };
    int status = (int)syscall(SYS_clock_gettime, clock, out);

    if (status == 0 && clock == CLOCK_MONOTONIC && clock_is_slow) {
        int64_t ns = ((int64_t)out->tv_sec * NS_PER_S + out->tv_nsec) / SLOWDOWN;

        *out = (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
    }
    return status;
}

static pg_group *begin(void)
{
    or_report(pg_init(getenv("BACKEND") ? getenv("BACKEND") : "gloo", "env", PG_AUTO, PG_AUTO));
    OK(pg_group_rank(pg_default_group(), &rank));
    OK(pg_group_size(pg_default_group(), &size));
    return pg_default_group();
}

static void count_ranks(pg_group *group)
{
    pg_request *request;
    int value = 1;

    OK(pg_group_all_reduce_async(group, &value, &value, 1, DT_INT32, OP_SUM, &request));
    OK(pg_request_wait(&request));
    REQUIRE(value == size);
    clock_is_slow = false;
}

static void join(int unused)
{
    (void)unused;
    count_ranks(begin());
    printf("rank %d of %d\n", rank, size);
}

static void before_init(void)
{
    void *handle = &handle;
    pg_coord *coord;

    REQUIRE(!pg_default_group() && pg_version()[0]);
    REFUSED(pg_group_barrier(pg_default_group()), PG_ERR_STATE, "pg_init");
    OK(pg_destroy());
    OK(pg_backend_check(" Gloo "));
    OK(pg_backend_check("auto"));
    REFUSED(pg_backend_check("rccl"), PG_ERR_UNAVAILABLE, "rccl");
    REFUSED(pg_backend_check("mpi"), PG_ERR_UNAVAILABLE, "MPI");
    REFUSED(pg_backend_check("ucc"), PG_ERR_ARGUMENT, "not a backend");
    REFUSED(pg_init("rccl", "env", 0, 1), PG_ERR_UNAVAILABLE, "not available");
    REFUSED(pg_init("gloo", "file:///x", 0, 1), PG_ERR_ARGUMENT, "not a method");
    REFUSED(pg_init("gloo", "tcp://localhost:0", 0, 1), PG_ERR_ARGUMENT, "port");
    REFUSED(pg_init("gloo", "env", 0, 0), PG_ERR_SETTING, "at least 1");
    REFUSED(pg_init("gloo", "env", 2, 2), PG_ERR_SETTING, "out of range");
    REFUSED(pg_coord_init("star", NULL, 0, 1, &coord), PG_ERR_ARGUMENT, "not a coordinator");
    REFUSED(connect_process_group(NULL, &handle), PG_ERR_ARGUMENT, "NULL");
    REQUIRE(!handle);
    REFUSED(connect_process_group(" \r\n", &handle), PG_ERR_ARGUMENT, "empty");
}

static void arguments(int unused)
{
    int data[8] = {0};
    pg_request *request;

    (void)unused;
    before_init();

    pg_group *group = begin();
    REFUSED(pg_init("gloo", "env", PG_AUTO, PG_AUTO), PG_ERR_STATE, "pg_destroy");
    REFUSED(pg_all_reduce(data, data, -1, DT_INT32, OP_SUM, group), PG_ERR_ARGUMENT, "negative");
    REFUSED(pg_all_reduce(NULL, data, 1, DT_INT32, OP_SUM, group), PG_ERR_ARGUMENT, "NULL");
    REFUSED(pg_reduce_scatter(data, NULL, 8, DT_INT32, OP_SUM, group), PG_ERR_ARGUMENT, "NULL");
    REFUSED(pg_all_reduce(data, data + 1, 4, DT_INT32, OP_SUM, group), PG_ERR_ARGUMENT, "overlap");
    REFUSED(pg_all_gather(data + 1, data, 2, DT_INT32, group), PG_ERR_ARGUMENT, "overlap");
    REFUSED(pg_all_reduce(data, data, 1, 12, OP_SUM, group), PG_ERR_ARGUMENT, "DATATYPE");
    REFUSED(pg_all_reduce(data, data, 1, DT_INT32, 8, group), PG_ERR_ARGUMENT, "OPERATION");
    REFUSED(pg_all_reduce(data, data, 1, DT_FLOAT, OP_BOR, group), PG_ERR_ARGUMENT, "integer");
    REFUSED(pg_all_reduce(data, data, 1, DT_INT32, OP_SUM, data), PG_ERR_STATE, "handle");
    REFUSED(pg_group_broadcast(group, data, 1, DT_INT8, size), PG_ERR_ARGUMENT, "root");
    REFUSED(pg_group_all_gather_async(group, data, data, SIZE_MAX / 2, DT_INT32, &request),
            PG_ERR_ARGUMENT, "limit");
    REQUIRE(!request);
    REFUSED(pg_group_barrier_async(group, NULL), PG_ERR_ARGUMENT, "NULL");
    REFUSED(pg_op_free(OP_SUM), PG_ERR_ARGUMENT, "pg_op_create");
    count_ranks(group);
    OK(pg_destroy());
    OK(pg_destroy());
    REFUSED(pg_close(group), PG_ERR_STATE, "handle");
    count_ranks(begin());
}

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;

    REQUIRE(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static size_t count_shared_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[1024];
    size_t count = 0;

    REQUIRE(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, " rw-s ") != NULL;
    fclose(maps);
    return count;
}

struct holdings {
    size_t descriptors, mappings, heap_bytes;
};

#ifdef __SANITIZE_THREAD__
enum { THREADS = 2 }; /* it has one of its own */
#else
enum { THREADS = 1 };
#endif

/* NOLINTNEXTLINE: not our choice */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

/* A sanitizer has a heap of its own, and mallinfo then says 0. */
static size_t heap_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

static struct holdings take_stock(void)
{
    /* A joined thread may stay listed for a moment; a leaked one hangs the test. */
    while (count_entries("/proc/self/task") > 2 + THREADS)
        usleep(1000);
    return (struct holdings){count_entries("/proc/self/fd"), count_shared_mappings(), heap_bytes()};
}

/* The smallest leak, 32 bytes a cycle, is twice what is allowed for the allocator's caches. */
static void cycles(int count)
{
    struct holdings before = {0};

    for (int cycle = -20; cycle < count; cycle++) {
        if (cycle == 0)
            before = take_stock();
        count_ranks(begin());
        OK(pg_destroy());
    }

    struct holdings after = take_stock();
    printf("heap: %zu bytes, then %zu\n", before.heap_bytes, after.heap_bytes);
    REQUIRE(after.descriptors == before.descriptors && after.mappings == before.mappings);
    REQUIRE(after.heap_bytes < before.heap_bytes + 16 * (size_t)count);
}

/* Returns on the victim only when no other rank is still in a call that is meant to succeed. */
static void let_others_arrive(int victim)
{
    char flag[32];

    for (int other = 0; other < size; other++) {
        snprintf(flag, sizeof flag, "arrived.%d", other);
        if (other == rank)
            raise_flag(flag);
        else if (rank == victim)
            await_flag(flag);
    }
}

/* The victim is killed amid large calls. Each other rank reports, and finds the group failed. */
static void death(int victim)
{
    enum { COUNT = 1 << 18 };
    static double values[COUNT];
    pg_group *group = begin();
    pg_request *request;
    int status = PG_OK;

    count_ranks(group);
    let_others_arrive(victim);
    if (rank == victim)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30000}, NULL);
    while (status == PG_OK) {
        status = pg_group_all_reduce(group, values, values, COUNT, DT_DOUBLE, OP_SUM);
        if (status == PG_OK && (status = pg_group_barrier_async(group, &request)) == PG_OK)
            status = pg_request_wait(&request);
    }
    printf("rank %d saw: %s\n", rank, pg_last_error());
    REQUIRE(status == PG_ERR_PEER);
    REFUSED(pg_group_barrier(group), PG_ERR_PEER, "earlier");
}

/* Rank 1 must hear of rank 2's death, while rank 0 stays out of the library and a child of rank 2
 * lives on. */
static void death_unseen(int unused)
{
    pg_group *group = begin();

    (void)unused;
    let_others_arrive(2);
    if (rank == 2 && fork() != 0)
        raise(SIGALRM);
    if (rank == 2) {
        alarm(300);
        await_flag("heard");
        raise_flag("orphan_ends");
        _exit(0);
    } else if (rank == 0) {
        await_flag("heard");
    } else {
        REFUSED(pg_group_barrier(group), PG_ERR_PEER, "rank 2");
        raise_flag("heard");
    }
}

static void early_close(int leaver)
{
    pg_group *group = begin();

    count_ranks(group);
    if (rank != leaver) {
        REQUIRE(pg_group_barrier(group) == PG_ERR_PEER);
        printf("rank %d saw: %s\n", rank, pg_last_error());
    }
}

/* Neither a rank that is later than the timeout, nor one that has finished and left, is an error.
 */
static void slow_peer(int delay_ms)
{
    pg_group *group = begin();
    int value = rank == 0 ? 42 : 0;

    if (rank == 1)
        usleep((unsigned)delay_ms * 1000);
    count_ranks(group);
    if (rank == 1)
        usleep((unsigned)delay_ms * 1000);
    OK(pg_group_broadcast(group, &value, 1, DT_INT32, 0));
    REQUIRE(value == 42);
}

static int count_sockets(void)
{
    DIR *fds = opendir("/proc/self/fd");
    int count = 0;

    REQUIRE(fds);
    for (struct dirent *entry; (entry = readdir(fds));) {
        char target[64] = "";

        if (readlinkat(dirfd(fds), entry->d_name, target, sizeof target - 1) > 0)
            count += strstr(target, "socket:") || strstr(target, "eventpoll");
    }
    closedir(fds);
    return count;
}

static bool is_child;

/* A child leaves the parent's group as it is, and so leaks it. NOLINTNEXTLINE: not our choice */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
    return is_child;
}

/* A child has none of the group's sockets, and is told that it cannot use the group. */
static void forking(int unused)
{
    int status, sockets = count_sockets(), value = 1;
    pg_request *request = NULL;
    pg_group *group = begin();
    pg_coord *coord;

    (void)unused;
    OK(pg_coord_init("bootstrap", NULL, PG_AUTO, PG_AUTO, &coord));
    count_ranks(group);
    REQUIRE(count_sockets() > sockets);
    if (rank == 0)
        OK(pg_group_all_reduce_async(group, &value, &value, 1, DT_INT32, OP_SUM, &request));
    if (fork() == 0) {
        is_child = true;
        REQUIRE(count_sockets() == sockets);
        REFUSED(pg_group_barrier(group), PG_ERR_STATE, "forked child");
        REFUSED(pg_coord_barrier(coord), PG_ERR_STATE, "forked child");
        if (rank == 0) {
            REFUSED(pg_request_wait(&request), PG_ERR_STATE, "forked child");
            raise_flag("forked");
        }
        exit(pg_destroy());
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    await_flag("forked");
    if (rank != 0)
        OK(pg_group_all_reduce_async(group, &value, &value, 1, DT_INT32, OP_SUM, &request));
    OK(pg_request_wait(&request));
    REQUIRE(value == size);
    OK(pg_coord_finalize(coord));
    if (rank == 1)
        usleep(200000);
    count_ranks(group);
}

static void *use_group(void *group)
{
    for (int i = 0; i < 300; i++)
        count_ranks(group);
    return NULL;
}

/* Two groups from one port, used by two threads. */
static void two_groups(int unused)
{
    pg_group *first = begin(), *second;
    pthread_t thread;
    pg_coord *coord;

    (void)unused;
    OK(pg_coord_init("bootstrap", NULL, PG_AUTO, PG_AUTO, &coord));
    OK(pg_group_create(coord, "gloo", &second));
    REQUIRE(pthread_create(&thread, NULL, use_group, second) == 0);
    use_group(first);
    pthread_join(thread, NULL);
    OK(pg_close(second));
    OK(pg_coord_finalize(coord));
}

static int make_mistake(pg_group *group, int mistake)
{
    int in[2] = {0}, out[8];

    switch (mistake) {
    case 0:
        return pg_all_reduce(in, out, rank + 1, DT_INT32, OP_SUM, group);
    case 1:
        return pg_all_reduce(in, out, 1, DT_INT32, rank ? OP_AVG : OP_SUM, group);
    case 2:
        return pg_all_gather(in, out, rank + 1, DT_INT32, group);
    case 3:
        return pg_group_broadcast(group, in, 1, DT_INT32, 1 - rank);
    default:
        OK(rank ? PG_OK : pg_group_broadcast(group, in, 2, DT_INT32, 0));
        return rank ? pg_group_broadcast(group, in, 1, DT_INT32, 0) : pg_group_barrier(group);
    }
}

/* Of 2 ranks. More room than a broadcast needs is no mistake. */
static void mistaken(int mistake)
{
    pg_group *group = begin();
    int values[2] = {rank ? 0 : 5, 6};

    OK(pg_group_broadcast(group, values, (size_t)rank + 1, DT_INT32, 0));
    REQUIRE(values[0] == 5 && values[1] == 6);
    or_report(make_mistake(group, mistake));
}

static void unequal_exchanges(int unused)
{
    pg_coord *coord;

    (void)unused;
    OK(pg_coord_init("bootstrap", NULL, PG_AUTO, PG_AUTO, &coord));
    OK(pg_coord_rank(coord, &rank));
    REFUSED(pg_coord_broadcast(coord, &size, sizeof size, rank), PG_ERR_PEER, "different");
    OK(pg_coord_finalize(coord));
}

/* Holds a group until the script has looked at the host. */
static void hold(int unused)
{
    pg_group *group = begin();

    (void)unused;
    count_ranks(group);
    raise_flag("formed");
    await_flag("released");
    or_report(pg_group_barrier(group));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(int number);
    } cases[] = {{"join", join},
                 {"arguments", arguments},
                 {"cycles", cycles},
                 {"death", death},
                 {"death_unseen", death_unseen},
                 {"early_close", early_close},
                 {"slow_peer", slow_peer},
                 {"forking", forking},
                 {"two_groups", two_groups},
                 {"mistaken", mistaken},
                 {"unequal_exchanges", unequal_exchanges},
                 {"hold", hold}};

    clock_is_slow = getenv("SLOW_CLOCK") != NULL;
    begin_program();
    for (size_t i = 0; argc > 1 && i < LENGTH(cases); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run(argc > 2 ? atoi(argv[2]) : 0);
            OK(pg_destroy());
            return end_program();
        }
    }
    REQUIRE(!"the case is known");
}
