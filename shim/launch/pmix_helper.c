/*
 * A host's PMIx server. It opens the MPI's own libpmix, and uses only types and functions that are
 * the same from version 3 on. Nothing is freed: the process lives for one job.
 */
#include "shim/launch/pmix_helper.h"

#include "core/net/socket.h"
#include "core/thread.h"
#include "shim/launch/frame.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SONAME "libpmix.so.2"
#define FUNCTION(name) ((__typeof__(&(name)))find_function(#name))

enum { MAX_FACTS = 16, STOP_LIMIT_S = 5 };

static const struct launch_job *job;
static int frame_fd;
static void *library;
static char directory[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    (void)remove(path);
    return 0;
}

static _Noreturn void quit(void)
{
    if (directory[0])
        nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    _exit(0);
}

static CORE_PRINTF(2) void ask_to_stop(int exit_code, const char *format, ...)
{
    char message[CORE_MESSAGE_BYTES];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    launch_frame_send(frame_fd, (struct launch_frame){LAUNCH_STOP, exit_code, strlen(message)},
                      message);
}

#define FAIL(...) (ask_to_stop(1, __VA_ARGS__), quit())

static void *need(void *memory)
{
    if (!memory)
        FAIL("out of memory in the PMIx server");
    return memory;
}

static void *find_function(const char *name)
{
    void *function = dlsym(library, name);

    if (!function)
        FAIL(SONAME " lacks %s; start the program with mpirun", name);
    return function;
}

static void require(pmix_status_t status, const char *step)
{
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        FAIL("the PMIx server cannot %s: %s", step, FUNCTION(PMIx_Error_string)(status));
}

/* The one that is loaded, the one beside libmpi, or the system's. */
static void open_library(const void *mpi_function)
{
    char path[PATH_MAX];
    Dl_info mpi;

    library = dlopen(SONAME, RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD);
    if (!library && dladdr(mpi_function, &mpi)) {
        snprintf(path, sizeof path, "%.*s" SONAME, (int)(basename(mpi.dli_fname) - mpi.dli_fname),
                 mpi.dli_fname);
        library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    }
    if (!library && !(library = dlopen(SONAME, RTLD_LAZY | RTLD_GLOBAL)))
        FAIL("starting Open MPI from RANK and WORLD_SIZE needs PMIx: %s; install it, or use mpirun",
             dlerror());
}

/* Never answered: the rank waits in MPI_Abort until the job's end reaches it, with this code. */
static pmix_status_t on_abort(const pmix_proc_t *process, void *object, int exit_code,
                              const char message[], pmix_proc_t victims[], size_t victim_count,
                              pmix_op_cbfunc_t done, void *done_data)
{
    (void)object, (void)message, (void)victims, (void)victim_count, (void)done, (void)done_data;
    ask_to_stop(exit_code, "MPI_Abort with code %d on rank %u", exit_code, process->rank);
    return PMIX_SUCCESS;
}

/* Holds up PMIx's thread, whose clients are all in the fence anyway. */
static pmix_status_t on_fence(const pmix_proc_t processes[], size_t process_count,
                              const pmix_info_t info[], size_t info_count, char *data, size_t bytes,
                              pmix_modex_cbfunc_t done, void *done_data)
{
    struct launch_frame frame = {LAUNCH_FENCE, 0, bytes};
    char *all;

    (void)info, (void)info_count;
    if (processes[0].rank != PMIX_RANK_WILDCARD && process_count != (size_t)job->coord->size)
        return PMIX_ERR_NOT_SUPPORTED;
    if (!launch_frame_send(frame_fd, frame, data) ||
        !(all = launch_frame_receive(frame_fd, &frame)))
        return PMIX_ERR_UNREACH;
    done(PMIX_SUCCESS, all, frame.bytes, done_data, free, all);
    return PMIX_SUCCESS;
}

/* With this present, PMIx itself removes the files that a rank has registered when the rank goes.
 */
static pmix_status_t on_job_control(const pmix_proc_t *process, const pmix_proc_t targets[],
                                    size_t target_count, const pmix_info_t info[],
                                    size_t info_count, pmix_info_cbfunc_t done, void *done_data)
{
    (void)process, (void)targets, (void)target_count, (void)info, (void)info_count, (void)done,
        (void)done_data;
    return PMIX_ERR_NOT_SUPPORTED;
}

struct facts {
    pmix_info_t *at;
    size_t count;
};

static struct facts make_facts(size_t room)
{
    return (struct facts){need(calloc(room, sizeof(pmix_info_t))), 0};
}

static pmix_value_t *add(struct facts *facts, const char *key, pmix_data_type_t type)
{
    pmix_info_t *fact = &facts->at[facts->count++];

    snprintf(fact->key, sizeof fact->key, "%s", key);
    fact->value.type = type;
    return &fact->value;
}

static void add_number(struct facts *facts, const char *key, int number)
{
    add(facts, key, PMIX_UINT32)->data.uint32 = (uint32_t)number;
}

static void add_text(struct facts *facts, const char *key, char *text)
{
    add(facts, key, PMIX_STRING)->data.string = text;
}

/* PMIx tells hosts apart by their names up to the first dot, which containers may share. */
static char *name_host(int host)
{
    const char *name = job->places[job->hosts->leaders[host]].name;
    size_t bytes = strcspn(name, ".,");
    bool is_taken = false;
    char *text;

    for (int other = 0; other < host && !is_taken; other++) {
        const char *other_name = job->places[job->hosts->leaders[other]].name;

        is_taken = strcspn(other_name, ".,") == bytes && strncmp(name, other_name, bytes) == 0;
    }
    return need(asprintf(&text, is_taken ? "%.*s-%d" : "%.*s", (int)bytes, name, host) < 0 ? NULL
                                                                                           : text);
}

/* "0,1;2,3": the ranks of the hosts from `first` up to `end`. */
static char *list_ranks(int first, int end)
{
    const struct group_hosts *hosts = job->hosts;
    char *text = need(malloc(12 * (size_t)job->coord->size)), *at = text;

    for (int i = hosts->first[first]; i < hosts->first[end]; i++) {
        int rank = hosts->by_host[i];

        at += sprintf(at, "%s%d", at == text ? "" : hosts->local_of[rank] ? "," : ";", rank);
    }
    return text;
}

static char *list_hosts(void)
{
    char *text = need(malloc((sizeof job->places->name + 12) * (size_t)job->hosts->host_count));
    char *at = text;

    for (int host = 0; host < job->hosts->host_count; host++) {
        char *name = name_host(host);

        at += sprintf(at, "%s%s", host ? "," : "", name);
        free(name);
    }
    return text;
}

static void start_server(int host)
{
    static pmix_server_module_t module = {
        .abort = on_abort, .fence_nb = on_fence, .job_control = on_job_control};
    const char *temporary = getenv("TMPDIR");
    struct facts facts = make_facts(MAX_FACTS);
    char pattern[sizeof directory];

    snprintf(pattern, sizeof pattern, "%s/pgshim-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(pattern))
        FAIL("cannot make %.200s for the PMIx server: %s; set TMPDIR", pattern, strerror(errno));
    memcpy(directory, pattern, sizeof directory);

    add_text(&facts, PMIX_SERVER_TMPDIR, directory);
    add_text(&facts, PMIX_SYSTEM_TMPDIR, directory);
    add_text(&facts, PMIX_HOSTNAME, name_host(host));
    require(FUNCTION(PMIx_server_init)(&module, facts.at, facts.count), "start");
}

static void register_job(int host)
{
    const struct group_hosts *hosts = job->hosts;
    int size = job->coord->size, width = group_hosts_width(hosts, host);
    struct facts facts = make_facts(MAX_FACTS);
    pmix_proc_t process = {0};

    snprintf(process.nspace, sizeof process.nspace, "%s", job->name);
    add_text(&facts, PMIX_JOBID, process.nspace);
    add_number(&facts, PMIX_UNIV_SIZE, size);
    add_number(&facts, PMIX_JOB_SIZE, size);
    add_number(&facts, PMIX_MAX_PROCS, size);
    add_number(&facts, PMIX_JOB_NUM_APPS, 1);
    add_number(&facts, PMIX_APPNUM, 0);
    add_number(&facts, PMIX_NUM_NODES, hosts->host_count);
    add_text(&facts, PMIX_NODE_MAP, list_hosts());
    add_text(&facts, PMIX_PROC_MAP, list_ranks(0, hosts->host_count));
    add_number(&facts, PMIX_LOCAL_SIZE, width);
    add_text(&facts, PMIX_LOCAL_PEERS, list_ranks(host, host + 1));
    add_text(&facts, PMIX_TMPDIR, directory);
    add_text(&facts, PMIX_NSDIR, directory);
    add(&facts, PMIX_TDIR_RMCLEAN, PMIX_BOOL)->data.flag = true;
    require(FUNCTION(PMIx_server_register_nspace)(process.nspace, width, facts.at, facts.count,
                                                  NULL, NULL),
            "register the job");

    for (int local = 0; local < width; local++) {
        process.rank = (pmix_rank_t)hosts->by_host[hosts->first[host] + local];
        require(
            FUNCTION(PMIx_server_register_client)(&process, geteuid(), getegid(), NULL, NULL, NULL),
            "register a rank");
    }
}

/* The ranks' variables differ in PMIX_RANK alone, which each sets for itself. */
static void send_variables(void)
{
    pmix_proc_t process = {.rank = (pmix_rank_t)job->coord->rank};
    char **variables = need(calloc(1, sizeof *variables)), *text;
    size_t bytes;
    FILE *stream = need(open_memstream(&text, &bytes));

    snprintf(process.nspace, sizeof process.nspace, "%s", job->name);
    require(FUNCTION(PMIx_server_setup_fork)(&process, &variables), "prepare a rank");
    for (size_t i = 0; variables[i]; i++)
        fwrite(variables[i], 1, strlen(variables[i]) + 1, stream);
    need(fclose(stream) == 0 ? text : NULL);
    launch_frame_send(frame_fd, (struct launch_frame){LAUNCH_READY, 0, bytes + 1}, text);
}

/* A copy of the leader's sockets would hide its death, and a signal meant for the ranks must leave
 * the helper to clean up after them. */
static void detach(int life_fd)
{
    DIR *fds = need(opendir("/proc/self/fd"));
    sigset_t all;

    for (struct dirent *entry; (entry = readdir(fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd > STDERR_FILENO && fd != frame_fd && fd != life_fd && fd != dirfd(fds))
            close(fd);
    }
    closedir(fds);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "pgshim-pmix");
}

static void *finalize_server(void *unused)
{
    FUNCTION(PMIx_server_finalize)();
    return unused;
}

/* PMIx removes the files that ranks have registered. The job's end must not hang on it, whatever
 * state dying ranks have left it in. */
static void stop_server(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, finalize_server, NULL) == 0)
        core_thread_join_within(thread, STOP_LIMIT_S);
}

void launch_helper_run(const struct launch_job *the_job, const void *mpi_function, int the_frame_fd,
                       int life_fd)
{
    int host = the_job->hosts->host_of[the_job->coord->rank];
    char nothing;

    job = the_job;
    frame_fd = the_frame_fd;
    detach(life_fd);
    open_library(mpi_function);
    start_server(host);
    register_job(host);
    send_variables();
    (void)core_socket_read(life_fd, &nothing, 1, CORE_NO_DEADLINE);
    stop_server();
    quit();
}
