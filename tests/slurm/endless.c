/* Runs Allreduce until it is killed. Each rank says once which engine has taken over. */
#include "core/pcontrol.h"
#include "tests/mpi/harness.h"

int main(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    const char *engine = "stock";

    start_mpi(MPI_THREAD_SINGLE);
    for (long call = 0;; call++) {
        check_sum(comm, call);
        if (call == 200) {
            MPI_Pcontrol(CORE_PCONTROL_ROUTE, &comm, &engine);
            printf("busy on %s\n", engine);
            fflush(stdout);
        }
    }
}
