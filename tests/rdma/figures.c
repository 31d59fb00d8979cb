/*
 * usage: figures RANKS wire|eager. Counts what calls cost over real verbs; see scripts/bench-rdma.
 * The linker routes the engines' calls of memcpy, malloc and the like through this file.
 */
#include "core/wait.h"
#include "tests/rdma/ranks.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WIRE_BYTES = 16 << 20, EAGER_BYTES = 1024, WARM_UP_CALLS = 20, EAGER_CALLS = 100 };
enum { MAX_COUNTERS = 8 };
enum shared { FETCHED, COPIED, REGISTRATIONS, ALLOCATIONS, SYSTEM_CALLS };

static size_t copied_bytes, allocations;
static volatile sig_atomic_t system_calls;

#define WRAP(name, counting, parameters, arguments) \
    void *__real_##name parameters;                 \
    void *__wrap_##name parameters;                 \
    void *__wrap_##name parameters                  \
    {                                               \
        counting;                                   \
        return __real_##name arguments;             \
    }

WRAP(memcpy, copied_bytes += bytes, (void *to, const void *from, size_t bytes), (to, from, bytes))
WRAP(memmove, copied_bytes += bytes, (void *to, const void *from, size_t bytes), (to, from, bytes))
WRAP(malloc, allocations++, (size_t bytes), (bytes))
WRAP(calloc, allocations++, (size_t count, size_t bytes), (count, bytes))
WRAP(realloc, allocations++, (void *old, size_t bytes), (old, bytes))

static void allreduce(const void *input, void *output, size_t bytes)
{
    struct core_call call = {.coll = CORE_ALLREDUCE,
                             .send = input,
                             .recv = output,
                             .bytes = bytes,
                             .reduction = core_reduction_find(CORE_UINT8, CORE_SUM)};

    REQUIRE(core_engine_run(me.engine, &call) == CORE_OK);
}

static size_t number_in(const char *path)
{
    char line[32];
    FILE *file = fopen(path, "r");

    REQUIRE(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtoul(line, NULL, 10);
}

/* [COUNTER-FILE...]: the bytes that each device has sent so far, for two hosts, rail by rail. */
static void wire(char **counters)
{
    char *input = malloc(WIRE_BYTES), *output = malloc(WIRE_BYTES);
    double optimum_bytes = 2.0 * (me.size - 1) * WIRE_BYTES;
    size_t sent_bytes[MAX_COUNTERS], host_bytes[2] = {0}, count = 0;

    REQUIRE(input && output);
    memset(input, 1, WIRE_BYTES);
    ranks_open();
    REQUIRE(ranks_try(CORE_BARRIER, 0, 0) == CORE_OK); /* connects */
    for (; counters[count] && count < MAX_COUNTERS; count++)
        sent_bytes[count] = number_in(counters[count]);
    board_barrier();
    me.verbs.read_bytes = copied_bytes = 0;
    allreduce(input, output, WIRE_BYTES);
    me.shared[FETCHED] += me.verbs.read_bytes;
    me.shared[COPIED] += copied_bytes;
    REQUIRE(output[0] == me.size && memcmp(output, output + 1, WIRE_BYTES - 1) == 0);
    ranks_close();
    board_barrier();
    for (size_t i = 0; i < count; i++)
        host_bytes[i % 2] += sent_bytes[i] = number_in(counters[i]) - sent_bytes[i];
    if (me.rank == 0) {
        printf("16 MiB Allreduce, %d ranks%s\n", me.size, count > 2 ? ", two devices each" : "");
        for (size_t i = 0; count > 2 && i < count; i++)
            printf("  host %zu, device %zu: %.1f%% of the host's bytes\n", i % 2, i / 2,
                   100.0 * (double)sent_bytes[i] / (double)host_bytes[i % 2]);
        if (count > 0)
            printf("  bytes on the wire / optimum: %.4f\n",
                   (double)(host_bytes[0] + host_bytes[1]) / optimum_bytes);
        printf("  bytes fetched by READ / optimum: %.4f\n",
               (double)me.shared[FETCHED] / optimum_bytes);
        printf("  bytes copied by the CPU: %zu\n", (size_t)me.shared[COPIED]);
    }
    free(input);
    free(output);
}

static void count_system_call(int signal_number)
{
    (void)signal_number;
    system_calls++;
}

/* From here on, a system call is counted and not made. Soft-RoCE rings its doorbell by `write`. */
static void trap_system_calls(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {CORE_LENGTH(steps), steps};

    sigaction(SIGSYS, &(struct sigaction){.sa_handler = count_system_call}, NULL);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    getppid();
    REQUIRE(system_calls == 1);
    system_calls = 0;
}

static void eager(char **arguments)
{
    static char input[EAGER_BYTES], output[EAGER_BYTES];
    enum { FINISHED = SYSTEM_CALLS + 1 };

    (void)arguments;
    ranks_open();
    for (int round = 0; round < WARM_UP_CALLS; round++)
        allreduce(input, output, EAGER_BYTES);
    REQUIRE(allocations > 0 && copied_bytes > 0 && me.verbs.registrations > 0);

    /* A rank yields when its peer is 20 us late, which under emulation is always. */
    core_wait_spins = UINT_MAX / 2;
    trap_system_calls();
    me.verbs.registrations = allocations = 0;
    for (int round = 0; round < EAGER_CALLS; round++)
        allreduce(input, output, round % 2 ? EAGER_BYTES : 8);
    me.shared[REGISTRATIONS] += me.verbs.registrations;
    me.shared[ALLOCATIONS] += allocations;
    me.shared[SYSTEM_CALLS] += (size_t)system_calls;
    for (me.shared[FINISHED]++; me.shared[FINISHED] < (size_t)me.size;)
        continue;
    if (me.rank == 0) {
        char text[256];
        int bytes = snprintf(text, sizeof text,
                             "%d warm eager Allreduces, %d ranks\n  registrations: %zu\n"
                             "  allocations: %zu\n  system calls: %zu\n",
                             EAGER_CALLS, me.size, (size_t)me.shared[REGISTRATIONS],
                             (size_t)me.shared[ALLOCATIONS], (size_t)me.shared[SYSTEM_CALLS]);

        REQUIRE(write(STDOUT_FILENO, text, (size_t)bytes) == bytes);
    }
    syscall(SYS_exit_group, 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    return ranks_run((int)strtol(argv[1], NULL, 10), strcmp(argv[2], "wire") == 0 ? wire : eager,
                     argv + 3);
}
