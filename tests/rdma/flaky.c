/*
 * flaky.h for the ranks of mpirun; see flaky_preload in lib.sh. pgshim asks libibverbs's own handle
 * for its functions, so it gets this library's, behind which the real one stands.
 */
#include "tests/rdma/flaky.h"

#include <dlfcn.h>
#include <string.h>

static const char verbs[] = "libibverbs.so.1";

static void *open_really(const char *name, int flags)
{
    __typeof__(dlopen) *real = dlsym(RTLD_NEXT, "dlopen");

    return real(name, flags);
}

void *dlopen(const char *name, int flags)
{
    Dl_info own;

    return open_really(
        name && strcmp(name, verbs) == 0 && dladdr(verbs, &own) ? own.dli_fname : name, flags);
}

/* For the program to read. */
int flaky_registrations;

#define REAL(name) ((__typeof__(name) *)dlsym(open_really(verbs, RTLD_NOW), #name))
#undef ibv_reg_mr

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t bytes, int access)
{
    flaky_registrations++;
    return REAL(ibv_reg_mr)(pd, start, bytes, access);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t bytes, uint64_t address,
                                unsigned access)
{
    flaky_registrations++;
    return REAL(ibv_reg_mr_iova2)(pd, start, bytes, address, access);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK") ?: "0";

    return flaky_modify_qp((int)strtol(rank, NULL, 10), REAL(ibv_modify_qp), qp, attr, mask);
}
