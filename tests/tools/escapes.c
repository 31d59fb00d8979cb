/* Error handlers and ops that never return: they throw, or with JUMP=1 longjmp. On two ranks. */
#include "tests/mpi/harness.h"

#include <malloc.h>
#include <setjmp.h>

#define WORLD MPI_COMM_WORLD

/* Of escapes.cpp. */
void throw_exception(void);
bool catches_exception(void (*call)(void));

static jmp_buf landing;

static void escape(void)
{
    if (getenv("JUMP"))
        longjmp(landing, 1);
    throw_exception();
}

static bool escapes(void (*call)(void))
{
    return setjmp(landing) ? true : catches_exception(call);
}

static void handler(MPI_Comm *comm, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    (void)comm, (void)code;
    escape();
}

static void op_function(void *in, void *inout, int *count, /* NOLINT(readability-non-const-*) */
                        MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    escape();
}

static void set_handler(void)
{
    MPI_Errhandler errhandler;

    MPI_Comm_create_errhandler(handler, &errhandler);
    MPI_Comm_set_errhandler(WORLD, errhandler);
    MPI_Errhandler_free(&errhandler);
}

static void overwrite_stack(void)
{
    volatile char bytes[1 << 16];

    for (size_t at = 0; at < sizeof bytes; at++)
        bytes[at] = 0x5a;
}

/* The last call waits until its guard has spoken, if one is on. */
static void go_on(void)
{
    char command[64];

    overwrite_stack();
    for (int call = 0; call < 20; call++)
        check_sum(WORLD, call);
    snprintf(command, sizeof command, "grep -q '%s.*has waited' output", doing);
    MPI_Comm_set_name(WORLD, doing);
    while (world_rank == 1 && getenv("PGSHIM_HANG_WARN") && system(command) != 0)
        usleep(20000);
    check_sum(WORLD, 1);
}

static void send_too_much(void)
{
    int sent[2] = {0}, received[2];

    MPI_Allgather(sent, 2, MPI_INT, received, 1, MPI_INT, WORLD);
}

static void from_our_error(void)
{
    for (int call = 0; call < 20; call++)
        check_sum(WORLD, call);
    set_handler();
    REQUIRE(escapes(send_too_much));
    go_on();
}

static void reduce_with_no_op(void)
{
    int sum;

    MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_OP_NULL, WORLD);
}

static void from_stock_error(void)
{
    set_handler();
    REQUIRE(escapes(reduce_with_no_op));
    go_on();
}

static void reduce_with_own_op(void)
{
    MPI_Op op;
    int sum;

    MPI_Op_create(op_function, 1, &op);
    MPI_Reduce(&world_rank, &sum, 1, MPI_INT, op, 0, WORLD);
}

static void from_own_op(void)
{
    REQUIRE_EQUAL(escapes(reduce_with_own_op), world_rank == 0);
    go_on();
}

/* NOLINTNEXTLINE(readability-redundant-declaration) */
__attribute__((weak)) int MPI_Allgatherv_c(const void *, MPI_Count, MPI_Datatype, void *,
                                           const MPI_Count[], const MPI_Aint[], MPI_Datatype,
                                           MPI_Comm);

static void gather_less_than_nothing(void)
{
    char byte = 0;

    MPI_Allgatherv_c("", -1, MPI_BYTE, &byte, (MPI_Count[]){0, 0}, (MPI_Aint[]){0, 0}, MPI_BYTE,
                     WORLD);
}

static size_t heap_bytes(void)
{
#if __GLIBC_PREREQ(2, 33)
    return mallinfo2().uordblks;
#else
    return (size_t)mallinfo().uordblks;
#endif
}

/* For an MPI with no large-count forms. */
static void from_narrowed_call(void)
{
    enum { CALLS = 300 };

    set_handler();
    REQUIRE(escapes(gather_less_than_nothing));

    size_t used_bytes = heap_bytes();
    for (int call = 0; call < CALLS; call++)
        REQUIRE(escapes(gather_less_than_nothing));
    REQUIRE(heap_bytes() < used_bytes + (size_t)CALLS * 16);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(from_our_error),
                                             CASE(from_stock_error),
                                             CASE(from_own_op),
                                             CASE(from_narrowed_call),
                                             {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
