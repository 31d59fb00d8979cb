#include "shim/unserved.h"

#include "core/log.h"
#include "core/settings.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Atomic bool shim_has_started, shim_missed_calls;

/* We cannot ask an MPI that we do not know, or that has ended, so we ask its launcher. */
static bool is_first_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                            "PALS_RANKID", "SLURM_PROCID"};

    for (size_t i = 0; i < CORE_LENGTH(variables); i++) {
        const char *rank = getenv(variables[i]);

        if (rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}

void shim_unserved_warn(const char *format, ...)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    char text[512];
    va_list args;

    if (atomic_flag_test_and_set(&warned) || !is_first_rank())
        return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!shim_has_started)
        (void)core_settings_load();
    core_log(CORE_LOG_WARN, "%s", text);
}

void shim_unserved_library(struct mpi_library library)
{
    shim_unserved_warn("%s %s, so every call goes to stock MPI",
                       *library.soname ? library.soname : "the MPI inside this program",
                       library.abi == MPI_LIBRARY_UNKNOWN
                           ? "is an MPI that pgshim does not know"
                           : "is not served by this build (see configure --with-mpi)");
}

static __attribute__((destructor)) void warn_at_exit(void)
{
    if (shim_has_started)
        return;

    struct mpi_library library = mpi_library_finalized();
    if (library.abi == MPI_LIBRARY_UNKNOWN)
        shim_unserved_library(library);
    else if (shim_missed_calls || library.abi != MPI_LIBRARY_NONE)
        shim_unserved_warn("every call went to stock MPI, as MPI_Init never reached pgshim: the "
                           "program uses MPI sessions alone, or another tool in LD_PRELOAD took "
                           "it (put libpgshim.so first)");
}
