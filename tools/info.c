/* pgshim info: what this host offers, which engines would run, and every setting. */
#include "core/site.h"
#include "core/text.h"
#include "gpu/gpu.h"
#include "group/routes.h"
#include "nccl/comm.h"
#include "rdma/rdma.h"
#include "tools/binary.h"
#include "tools/child.h"
#include "tools/install.h"
#include "tools/page.h"
#include "tools/settings.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LABEL "  %-14s "

static void show(const char *label, const char *text)
{
    printf(LABEL "%s\n", label, page_plain(text));
}

/* The first line that a program prints for --version. */
static const char *version_of(char *program)
{
    const char *directory = tools_scratch_make(tools_scratch_local());
    struct tools_child child = {.argv = (char *[]){program, "--version", NULL},
                                .output = tools_format("%s/version", directory),
                                .timeout_s = 10};
    char *text = tools_child_run(&child, NULL) ? tools_format("found") : tools_read(child.output);
    char *line = core_text_line(&text), number[32];

    tools_scratch_remove(directory);
    if (line && strncmp(line, "HYDRA", 5) == 0 && sscanf(text, " Version: %31s", number) == 1)
        return tools_format("Hydra %s, of the MPICH family", number);
    return line ? line : "found";
}

static void show_mpi(void)
{
    static char *const launchers[] = {"mpirun", "mpiexec", "mpirun.openmpi", "mpirun.mpich",
                                      "srun"};
    const char *paths[CORE_LENGTH(launchers)], *shim = tools_find_shim();
    bool found_any = false;

    puts("\nMPI");
    show("library", shim ? shim : "libpgshim.so is missing; reinstall pgshim");
    for (enum mpi_abi abi = MPI_LIBRARY_OMPI; abi < MPI_LIBRARY_ABI_COUNT; abi++)
        show(binary_families[abi].is_built ? "serves" : "does not serve",
             tools_format("%s%s", binary_families[abi].name,
                          binary_families[abi].is_built ? "" : "; rebuild with --with-mpi=PREFIX"));
    for (size_t i = 0; i < CORE_LENGTH(launchers); i++) {
        bool is_new = (paths[i] = tools_find_program(launchers[i]));

        for (size_t earlier = 0; is_new && earlier < i; earlier++)
            is_new = !paths[earlier] || strcmp(paths[earlier], paths[i]) != 0;
        if (is_new)
            show(launchers[i], version_of(launchers[i]));
        found_any |= is_new;
    }
    if (!found_any)
        show("launcher", "none on PATH; load your MPI's module");
}

static double limit_of(int resource)
{
    struct rlimit limit;

    return getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY
               ? -1
               : (double)limit.rlim_cur;
}

static double free_shm_bytes(void)
{
    struct statvfs about;

    if (access("/dev/shm", W_OK) != 0 || statvfs("/dev/shm", &about) != 0)
        return 0;
    return (double)about.f_bavail * (double)about.f_frsize;
}

static const char *about_single_copy(void)
{
    char *scope = NULL;
    bool is_denied =
        core_text_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope) == CORE_OK && *scope > '0';

    free(scope);
    return is_denied ? "restricted, so large calls may copy twice; set kernel.yama.ptrace_scope=0"
                     : "not restricted by Yama";
}

static void show_limits(void)
{
    double locked = limit_of(RLIMIT_MEMLOCK), files = limit_of(RLIMIT_NOFILE);

    puts("\nLimits");
    show("/dev/shm", tools_format("%s free; a job starts with about 1 MiB a rank",
                                  page_number(free_shm_bytes(), PAGE_BYTES)));
    show("single copy", about_single_copy());
    show("locked memory", locked < 0 ? "unlimited"
                                     : tools_format("%s; RDMA does best with `ulimit -l unlimited`",
                                                    page_number(locked, PAGE_BYTES)));
    show("open files", files < 0 ? "unlimited" : page_number(files, PAGE_COUNT));
}

/* Returns the engine for their buffers, or NULL if there is no such GPU. */
static const char *show_vendor(enum core_vendor vendor)
{
    static const char *const engines[CORE_VENDOR_COUNT][2] = {
        [CORE_NVIDIA] = {"cuda-ipc where ranks share a GPU, or else cuda-staged, for lack of NCCL",
                         "nccl, or cuda-ipc where ranks share a GPU; cuda-staged for small calls"},
        [CORE_AMD] = {"mpi; PGSHIM_ENGINE=rccl would need RCCL",
                      "mpi, unless PGSHIM_ENGINE=rccl: then rccl, or hip-staged where ranks share "
                      "a GPU"}};
    const struct core_vendor_facts *facts = &core_vendors[vendor];
    struct gpu_info gpu;
    int count, version;

    if (gpu_vendor_count(vendor, &count) != CORE_OK) {
        show(facts->name, tools_format("none: %s", core_error_text()));
        return NULL;
    }
    for (int i = 0; i < count; i++)
        show(tools_format("%s GPU %d", facts->name, i),
             gpu_vendor_describe(vendor, i, &gpu) != CORE_OK
                 ? core_error_text()
                 : tools_format("%s, %s, %s", gpu.name,
                                page_number((double)gpu.memory_bytes, PAGE_BYTES), gpu.uuid));

    bool has_library = nccl_library_open_for(vendor, &version) == CORE_OK;
    show(facts->library,
         has_library ? tools_format("%d.%d.%d", version / 10000, version / 100 % 100, version % 100)
                     : core_error_text());
    return engines[vendor][has_library];
}

/* Returns the engine for device buffers. */
static const char *show_gpus(void)
{
    const char *engine = NULL;

    puts("\nGPUs");
    for (enum core_vendor vendor = 0; vendor < CORE_VENDOR_COUNT; vendor++) {
        const char *its_engine = show_vendor(vendor);

        if (its_engine && (!engine || vendor == core_vendor_of_settings()))
            engine = its_engine;
    }
    return engine ? engine : "none, for lack of a GPU";
}

static const char *engine_in_host(void)
{
    if (core_settings.shm_max_bytes == 0)
        return "mpi: PGSHIM_SHM_MAX is 0";
    if (free_shm_bytes() < 4.0 * CORE_MIB)
        return "mpi: /dev/shm is full or not writable; make room, or in Docker give --shm-size=1g";
    return "shm";
}

static void show_engines(bool has_rdma, const char *on_gpus)
{
    const struct group_routes *table = group_routes_table();

    puts("\nEngines that would run");
    if (core_settings.engine != CORE_CHOICE_AUTO)
        show("forced", "PGSHIM_ENGINE is set, and overrides the choices below");
    else if (core_setting_origin(CORE_SETTING(engine)) != CORE_FROM_USER &&
             (core_site.is_unclear || core_setting_origin(CORE_SETTING(include)) ||
              core_setting_origin(CORE_SETTING(exclude))))
        show("programs", "only those that PGSHIM_INCLUDE and PGSHIM_EXCLUDE allow; see below");
    show("in one host", engine_in_host());
    show("between hosts",
         has_rdma ? "shm+rdma"
                  : "shm+mpi, as no port above suits; without MPI, shm+tcp unless one is chosen");
    show("GPU buffers", on_gpus);
    if (table)
        show("route table", tools_format("%zu rules in %s", table->count, core_settings.routes));
    for (size_t i = 0; table && !*core_settings.transport && i < table->transport_count; i++) {
        const struct group_transport_rule *rule = &table->transports[i];
        struct group_range ranks = rule->ranks_per_host;

        show("transport", tools_format("%s with %zu%s ranks a host: %s", rule->mpi.text, ranks.min,
                                       ranks.max == ranks.min ? ""
                                       : ranks.max == INT_MAX ? " or more"
                                                              : tools_format(" to %zu", ranks.max),
                                       mpi_tuning_text(&rule->tuning).text));
    }
}

static int show_binaries(int count, char **names)
{
    static const char *const answers[] = {[BINARY_YES] = "can be intercepted",
                                          [BINARY_NO] = "cannot be intercepted",
                                          [BINARY_UNKNOWN] = "may or may not be intercepted"};
    int status = EXIT_SUCCESS;

    for (int i = 0; i < count; i++) {
        const char *on_path = access(names[i], F_OK) == 0 ? NULL : tools_find_program(names[i]);
        const char *reason;
        enum binary_outlook outlook = binary_inspect(on_path ? on_path : names[i], &reason);

        puts(page_plain(tools_format("%s %s: %s.", names[i], answers[outlook], reason)));
        if (outlook == BINARY_NO)
            status = EXIT_FAILURE;
        else if (core_settings.engine == CORE_CHOICE_MPI ||
                 core_site_leaves_out(basename(names[i])))
            puts("The settings leave it to stock MPI; PGSHIM_ENGINE=auto would not.");
    }
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option flags[] = {{"help", no_argument, NULL, 'h'}, {0}};

    tools_next_flag(&tools_info, argc, argv, "h", flags);
    bool is_sound = tools_settings_load() == CORE_OK;
    const char *fault = tools_format("%s", core_error_text());

    if (optind < argc)
        return show_binaries(argc - optind, argv + optind);
    puts(PACKAGE_STRING);
    show_mpi();
    show_limits();
    puts("\nVerbs devices");
    bool has_rdma = rdma_describe(stdout);

    show_engines(has_rdma, show_gpus());
    tools_settings_show();
    fflush(stdout);
    core_settings_warn_unknown();
    if (!is_sound)
        tools_die("a job would stop: %s", fault);
    return EXIT_SUCCESS;
}

const struct tools_command tools_info = {
    .name = "info",
    .summary = "what this host offers, every setting, or whether a binary can be intercepted",
    .help =
        "usage: pgshim info [BINARY...]\n"
        "Says which MPIs, verbs devices, GPUs and limits this host has, which engines would\n"
        "run, and how to fix what is missing. Lists every setting with where its value came from,\n"
        "and the mistakes in the site's file. Run it on a compute node.\n\n"
        "Given a binary, says whether pgshim can intercept it, and exits with 1 if not.\n",
    .run = run,
};
