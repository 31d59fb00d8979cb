#include "shim/names/unserved.h"

#include "core/log.h"
#include "core/settings.h"
#include "shim/report/write.h"
#include "shim/start/site.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

_Atomic bool shim_has_started, shim_missed_calls, shim_has_foreign_init;
const char *_Atomic shim_unserved_reason;

/* The first of the launcher's variables that is set, as a number. */
static long ask_launcher(const char *const *variables, long otherwise)
{
    for (; *variables; variables++) {
        const char *value = getenv(*variables);

        if (value)
            return strtol(value, NULL, 10);
    }
    return otherwise;
}

/* We cannot ask an MPI that we do not know, or that has ended, so we ask its launcher. */
static bool is_first_rank(void)
{
    return ask_launcher((const char *[]){"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                         "PALS_RANKID", "SLURM_PROCID", NULL},
                        0) == 0;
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
        shim_site_load();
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

void shim_unserved_layer(void)
{
    shim_unserved_reason = "a layer with its own handles is above the MPI";
    shim_unserved_warn(
        "every call goes to stock MPI: %s; for pgshim's speed, link the program to the MPI itself",
        shim_unserved_reason);
}

/* It has no calls, since we saw none. */
static void write_report(const char *mpi)
{
    long ranks =
        ask_launcher((const char *[]){"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS", NULL}, 1);
    struct shim_report report = {(int)ranks, .mpi = mpi, .unserved = shim_unserved_reason};

    shim_report_label(&report);
    if (shim_report_kind() != SHIM_REPORT_OFF &&
        (shim_report_prepare(false) != CORE_OK || shim_report_write(&report) != CORE_OK))
        core_log(CORE_LOG_ERROR, "%s", core_error_text());
}

static __attribute__((destructor)) void warn_at_exit(void)
{
    if (shim_has_started || !is_first_rank())
        return;

    struct mpi_library library = mpi_library_finalized();
    if (library.abi == MPI_LIBRARY_UNKNOWN) {
        shim_unserved_library(library);
    } else if (library.abi != MPI_LIBRARY_NONE && shim_has_foreign_init && !shim_missed_calls) {
        shim_unserved_layer();
        write_report(library.soname);
    } else if (library.abi != MPI_LIBRARY_NONE || shim_missed_calls) {
        (void)core_settings_load();

        bool wants_report = shim_report_kind() != SHIM_REPORT_OFF;
        if (shim_missed_calls || wants_report)
            shim_unserved_warn(
                "every call went to stock MPI%s, as MPI_Init never reached pgshim: "
                "the program uses MPI sessions alone or a second MPI, or calls MPI through the "
                "library's own handle (dlsym, ctypes)",
                wants_report ? " and there is no report" : "");
    }
}
