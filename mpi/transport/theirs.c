#include "mpi/transport/theirs.h"

#include "core/parse.h"
#include "core/text.h"
#include "mpi/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* `entry` is NAME=VALUE. */
static int check_entry(const struct mpi_transport *transport, const char *entry, const char *place)
{
    char name[128];

    if (sscanf(entry, " %127[^= \t]", name) == 1 && *name != '#' &&
        fnmatch(transport->theirs, name, FNM_EXTMATCH) == 0)
        return core_fail(CORE_ERR_UNAVAILABLE, "%s is set in %.300s", name, place);
    return CORE_OK;
}

static int check_file(const struct mpi_transport *transport, const char *folder, const char *name)
{
    char path[PATH_MAX], *text;

    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", name);
    if (!folder || access(path, R_OK) != 0)
        return CORE_OK;
    int status = core_text_read(path, CORE_MIB, &text);

    if (status != CORE_OK)
        return status;
    for (char *rest = text, *line; status == CORE_OK && (line = core_text_line(&rest));)
        status = check_entry(transport, line, path);
    free(text);
    return status;
}

/* UCX also looks beside itself. Open MPI has not loaded it yet, and then its own folder stands in.
 */
static int check_ucx_files(const struct mpi_transport *transport)
{
    void *symbol = mpi_library_symbol("ucs_config_parser_fill_opts");
    char folder[PATH_MAX] = "";
    Dl_info library;

    if (dladdr(symbol ? symbol : mpi_library_symbol("PMPI_Init"), &library))
        snprintf(folder, sizeof folder, "%.*s",
                 (int)(basename(library.dli_fname) - library.dli_fname), library.dli_fname);

    const char *files[][2] = {{"/etc/ucx", "ucx.conf"},
                              {folder, "../etc/ucx.conf"},
                              {folder, "../etc/ucx/ucx.conf"},
                              {getenv("HOME"), "ucx.conf"},
                              {getenv("UCX_CONFIG_DIR"), "ucx.conf"},
                              {".", "ucx.conf"}};
    int status = CORE_OK;

    for (size_t i = 0; status == CORE_OK && i < CORE_LENGTH(files); i++)
        status = check_file(transport, files[i][0], files[i][1]);
    return status;
}

struct answer {
    bool is_known;
    char parameter[64]; /* one that is set, if any */
};

/* Registering a parameter gives it its value from any source. NULL if there is none. */
static const char *mca_value(const char *framework, const char *component, const char *name)
{
    enum { TYPE_STRING = 5, SCOPE_READ_ONLY = 1 };
    int (*add)(const char *, const char *, const char *, const char *, const char *, int, void *,
               int, int, int, int, void *) = mpi_library_symbol("mca_base_var_register");
    char **value = calloc(1, sizeof *value);

    if (!add || !value ||
        add("opal", framework, component, name, "", TYPE_STRING, NULL, 0, 0, 0, SCOPE_READ_ONLY,
            value) < 0)
        _exit(1);
    return *value;
}

static _Noreturn void ask_open_mpi(bool of_btl, struct answer *answer)
{
    static const char *const btls[] = {"vader", "sm"};
    static const char *const names[] = {"eager_limit",   "rndv_eager_limit", "max_send_size",
                                        "segment_size",  "free_list_num",    "free_list_max",
                                        "free_list_inc", "backing_directory"};
    int (*init)(int *, char ***) = mpi_library_symbol("opal_init_util");

    close(STDOUT_FILENO); /* MPI_Init will make the same complaints */
    close(STDERR_FILENO);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    alarm(10); /* another thread may have held a lock */
    if (!init || init(NULL, NULL) != 0)
        _exit(1);

    const char *tolerates_faults = mca_value("mpi", "ft", "enable");

    if (tolerates_faults && !core_parse_is_off(tolerates_faults))
        strcpy(answer->parameter, "mpi_ft_enable");
    for (size_t i = 0; of_btl && i < 2 * CORE_LENGTH(names); i++)
        if (mca_value("btl", btls[i % 2], names[i / 2]))
            snprintf(answer->parameter, sizeof answer->parameter, "btl_%s_%s", btls[i % 2],
                     names[i / 2]);
    answer->is_known = true;
    _exit(0);
}

/* Only Open MPI knows its files, and it reads them once in a process: hence the child. */
static int check_mca_files(bool of_btl)
{
    struct answer *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return core_fail(CORE_ERR_MEMORY, "out of memory");
    /* A fork that sends no SIGCHLD, and runs none of the program's pthread_atfork handlers. */
    pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);

    if (child == 0)
        ask_open_mpi(of_btl, shared);
    while (child > 0 && waitpid(child, NULL, __WALL) < 0 && errno == EINTR)
        continue;

    struct answer answer = *shared;

    munmap(shared, sizeof *shared);
    if (!answer.is_known)
        return core_fail(CORE_ERR_SYSTEM, "Open MPI's parameter files cannot be read");
    if (*answer.parameter)
        return core_fail(CORE_ERR_UNAVAILABLE, "%s is set among Open MPI's parameters",
                         answer.parameter);
    return CORE_OK;
}

int mpi_transport_check_environment(const struct mpi_transport *transport)
{
    int status = CORE_OK;

    for (char **entry = environ; status == CORE_OK && *entry; entry++)
        status = check_entry(transport, *entry, "the environment");
    return status;
}

int mpi_transport_require_defaults(const struct mpi_transport *transport)
{
    int status = mpi_transport_check_environment(transport);

    if (status == CORE_OK && transport->config == MPI_CONFIG_MPICH)
        status = check_file(transport, "/etc", "mpich.conf");
    if (status == CORE_OK && transport->config == MPI_CONFIG_UCX)
        status = check_ucx_files(transport);
    if (status == CORE_OK && mpi_library_find().family == MPI_FAMILY_OMPI)
        status = check_mca_files(transport->config == MPI_CONFIG_MCA);
    return status;
}
