#include "bench/sim/work.h"

#include "bench/sim/simgrid.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

#define COPY_BYTES_PER_S 20e9
#define REDUCE_BYTES_PER_S 10e9

enum { KEPT_BYTES = 256, HOLLOW_BYTES = 256 * CORE_MIB };

/* Ranks are coroutines of one thread. */
static struct account {
    bool is_open;
    double owed_s;
} accounts[SIM_MAX_RANKS + 1];
static int open_count;
static bool call_is_hollow;

/* NULL outside a timed call. */
static struct account *own_account(void)
{
    struct account *account = open_count > 0 ? &accounts[sg_actor_self_get_pid()] : NULL;

    return account && account->is_open ? account : NULL;
}

/* Whether the work is to be left undone. */
static bool charge(size_t bytes, double bytes_per_s)
{
    struct account *account = own_account();

    if (account)
        account->owed_s += (double)bytes / bytes_per_s;
    return account && call_is_hollow;
}

/* Before a rank next touches the network. To sleep at each copy would take far longer. */
static void pay(void)
{
    struct account *account = own_account();

    if (account && account->owed_s > 1e-8) {
        double owed_s = account->owed_s;

        account->owed_s = 0;
        sg_actor_sleep_for(owed_s);
    }
}

void sim_work_begin(bool is_hollow)
{
    accounts[sg_actor_self_get_pid()] = (struct account){.is_open = true};
    call_is_hollow = is_hollow;
    open_count++;
}

void sim_work_end(void)
{
    pay();
    accounts[sg_actor_self_get_pid()].is_open = false;
    open_count--;
}

void *sim_work_hollow(size_t bytes)
{
    static void *memory;

    if (bytes > HOLLOW_BYTES)
        sim_stop("the call is too large");
    return memory ? memory : (memory = smpi_shared_malloc(HOLLOW_BYTES, __FILE__, __LINE__));
}

void *__real_mmap(void *start, size_t bytes, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *start, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    return call_is_hollow ? sim_work_hollow(bytes)
                          : __real_mmap(start, bytes, protection, flags, fd, offset);
}

int __real_munmap(void *start, size_t bytes);
int __wrap_munmap(void *start, size_t bytes)
{
    return start == sim_work_hollow(0) ? 0 : __real_munmap(start, bytes);
}

static void sum(void *out, const void *left, const void *right, size_t bytes,
                const struct core_reduction *self)
{
    if (!charge(bytes, REDUCE_BYTES_PER_S))
        core_reduce(core_reduction_find(self->type, self->op), out, left, right, bytes);
}

const struct core_reduction sim_work_sum = {
    .kernel = sum, .element_bytes = sizeof(int32_t), .type = CORE_INT32, .op = CORE_SUM};

void *__real_memcpy(void *out, const void *in, size_t bytes);
void *__wrap_memcpy(void *out, const void *in, size_t bytes)
{
    return __real_memcpy(out, in,
                         charge(bytes, COPY_BYTES_PER_S) ? core_min(bytes, KEPT_BYTES) : bytes);
}

static size_t bytes_of(int count, MPI_Datatype type)
{
    int bytes;

    PMPI_Type_size(type, &bytes);
    return (size_t)count * (size_t)bytes;
}

/* Stands before a C++ method of SimGrid's, which `next` is then. */
#define INTERPOSE(type, name, symbol, ...)                                \
    type name(__VA_ARGS__) __asm__(symbol);                               \
    static type (*next_##name)(__VA_ARGS__);                              \
    __attribute__((constructor)) static void find_##name(void)            \
    {                                                                     \
        if (!(*(void **)&next_##name = dlsym(RTLD_NEXT, symbol)))         \
            sim_stop("this SimGrid has no " symbol "; use SimGrid 3.32"); \
    }                                                                     \
    type name(__VA_ARGS__)

INTERPOSE(int, sim_copy, "_ZN7simgrid4smpi8Datatype4copyEPKviPS1_PviS4_", const void *in, int count,
          MPI_Datatype type, void *out, int out_count, MPI_Datatype out_type)
{
    return charge(bytes_of(count, type), COPY_BYTES_PER_S)
               ? MPI_SUCCESS
               : next_sim_copy(in, count, type, out, out_count, out_type);
}

INTERPOSE(void, sim_pack, "_ZN7simgrid4smpi13Type_Hindexed9serializeEPKvPvi", MPI_Datatype type,
          const void *in, void *out, int count)
{
    if (!charge(bytes_of(count, type), COPY_BYTES_PER_S))
        next_sim_pack(type, in, out, count);
}

/* SMPI unpacks with MPI_REPLACE. */
INTERPOSE(void, sim_apply, "_ZNK7simgrid4smpi2Op5applyEPKvPvPKiPNS0_8DatatypeE", MPI_Op op,
          const void *in, void *inout, const int *count, MPI_Datatype type)
{
    if (!charge(bytes_of(*count, type), op == MPI_REPLACE ? COPY_BYTES_PER_S : REDUCE_BYTES_PER_S))
        next_sim_apply(op, in, inout, count, type);
}

INTERPOSE(void, sim_start, "_ZN7simgrid4smpi7Request5startEv", void *request)
{
    pay();
    next_sim_start(request);
}

INTERPOSE(int, sim_wait, "_ZN7simgrid4smpi7Request4waitEPPS1_P10MPI_Status", void *request,
          void *status)
{
    pay();
    return next_sim_wait(request, status);
}

INTERPOSE(int, sim_waitany, "_ZN7simgrid4smpi7Request7waitanyEiPPS1_P10MPI_Status", int count,
          void *requests, void *status)
{
    pay();
    return next_sim_waitany(count, requests, status);
}
