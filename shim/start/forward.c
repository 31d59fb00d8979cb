/*
 * Open MPI's mpirun gives its environment to the ranks of its own host only. The preload lands in
 * mpirun too, and there adds itself and the settings to what mpirun forwards. Both ways used here
 * cover every application context and app file, and yield to the user's own -x.
 */
#include "core/log.h"
#include "core/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* They replace LD_PRELOAD in a container, so a job has the preload in all its ranks or in none. */
#define APPTAINER "APPTAINERENV_LD_PRELOAD"
#define SINGULARITY "SINGULARITYENV_LD_PRELOAD"

enum { LIST_BYTES = 32 * CORE_KIB };

/* mpirun, mpirun.openmpi, mpiexec-4.1 and so on. */
static bool is_named_like_mpirun(const char *name)
{
    static const char *const stems[] = {"mpirun", "mpiexec", "orterun", "prterun", "oshrun"};

    for (size_t i = 0; i < CORE_LENGTH(stems); i++)
        if (strncmp(name, stems[i], strlen(stems[i])) == 0)
            return true;
    return false;
}

/* Whether `word` is -NAME or --NAME. */
static bool is_option(const char *word, const char *name)
{
    return word[0] == '-' && strcmp(word + 1 + (word[1] == '-'), name) == 0;
}

static bool set_from_stream(const char *variable, FILE *stream, char **text)
{
    bool is_set = fclose(stream) == 0 && setenv(variable, *text, 1) == 0;

    free(*text);
    return is_set;
}

/* The other hosts have neither this one's LD_LIBRARY_PATH nor, with -wdir, its directory. */
static void make_preload_absolute(const char *preload)
{
    char *text, *directory = get_current_dir_name();
    size_t text_bytes;
    Dl_info self;
    FILE *stream;

    if (directory && dladdr(&core_settings, &self) && !strpbrk(directory, " :") &&
        (stream = open_memstream(&text, &text_bytes))) {
        const char *slash = strrchr(self.dli_fname, '/'), *name = slash ? slash + 1 : "";

        for (const char *at = preload; *(at += strspn(at, " :"));) {
            size_t bytes = strcspn(at, " :");
            bool is_own_name = bytes == strlen(name) && strncmp(at, name, bytes) == 0;
            const char *path = is_own_name ? self.dli_fname : at;
            size_t path_bytes = is_own_name ? strlen(path) : bytes;

            fputs(ftell(stream) > 0 ? ":" : "", stream);
            if (!strchr("/$", path[0]) && memchr(path, '/', path_bytes))
                fprintf(stream, "%s/", directory);
            fwrite(path, 1, path_bytes, stream);
            at += bytes;
        }
        set_from_stream("LD_PRELOAD", stream, &text);
    }
    free(directory);
}

static void warn_of_replaced_preload(char **argv)
{
    for (; argv[0] && argv[1]; argv++)
        if (is_option(argv[0], "x") && strncmp(argv[1], "LD_PRELOAD=", 11) == 0 &&
            !strstr(argv[1], "pgshim"))
            core_log(CORE_LOG_WARN, "-x %s replaces the preload; add libpgshim.so to it", argv[1]);
}

/* Version 5 has a list of patterns for this. */
static bool forward_by_patterns(void)
{
    static const char variable[] = "PMIX_MCA_pmdl_ompi_include_envars";
    const char *theirs = getenv(variable);
    char *patterns;

    if (asprintf(&patterns, "%s,LD_PRELOAD,PGSHIM_*,PG_*," APPTAINER "," SINGULARITY,
                 theirs ? theirs : "OMPI_*") < 0)
        return false;
    bool is_set = setenv(variable, patterns, 1) == 0;

    free(patterns);
    return is_set;
}

/* Version 4 has two lists, and refuses a job that uses both. */
struct lists {
    bool is_read, has_env_list;
    char env_list[LIST_BYTES], delimiter[2]; /* mca_base_env_list, which also excludes -x */
    char file_list[LIST_BYTES];              /* the -x lines of parameter and --tune files */
};

static bool is_mca_option(char **words)
{
    return (is_option(words[0], "mca") || is_option(words[0], "gmca")) && words[1] && words[2];
}

static void export_parameters(char **argv)
{
    for (char variable[256]; argv[0] && argv[1]; argv++) {
        if (is_option(argv[0], "tune"))
            setenv("OMPI_MCA_mca_base_envar_file_prefix", argv[1], 1);
        if (is_option(argv[0], "am"))
            setenv("OMPI_MCA_mca_base_param_file_prefix", argv[1], 1);
        if (is_mca_option(argv)) {
            snprintf(variable, sizeof variable, "OMPI_MCA_%s", argv[1]);
            setenv(variable, argv[2], 1);
        }
    }
}

/* Whether the parameter is set. Ends the process if it cannot be read whole. */
static bool read_parameter(const char *name, char *out_value, size_t bytes)
{
    int (*find)(const char *, int *) = dlsym(RTLD_DEFAULT, "mca_base_var_find_by_name");
    int (*get)(int, const void *, void *, void *) = dlsym(RTLD_DEFAULT, "mca_base_var_get_value");
    char **value;
    int index;

    if (!find || !get || find(name, &index) != 0 || get(index, &value, NULL, NULL) != 0 ||
        (*value && (size_t)snprintf(out_value, bytes, "%s", *value) >= bytes))
        _exit(1);
    return *value != NULL;
}

/* The lists may come from any of five files, so Open MPI itself reads them. It does that only once
 * in a process, and must not yet in this one: hence the child. */
static void read_lists(char **argv, struct lists *shared)
{
    pid_t child = fork();

    if (child == 0) {
        int (*init)(int *, char ***) = dlsym(RTLD_DEFAULT, "opal_init_util");

        close(STDOUT_FILENO); /* mpirun will make the same complaints */
        close(STDERR_FILENO);
        export_parameters(argv);
        if (!init || init(NULL, NULL) != 0)
            _exit(1);
        shared->has_env_list = read_parameter("mca_base_env_list", shared->env_list, LIST_BYTES);
        read_parameter("mca_base_env_list_delimiter", shared->delimiter, sizeof shared->delimiter);
        read_parameter("mca_base_env_list_internal", shared->file_list, LIST_BYTES);
        shared->is_read = true;
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static bool is_forwarded(const char *entry)
{
    static const char *const starts[] = {"LD_PRELOAD=", "PGSHIM_", "PG_", APPTAINER "=",
                                         SINGULARITY "="};

    for (size_t i = 0; i < CORE_LENGTH(starts); i++)
        if (strncmp(entry, starts[i], strlen(starts[i])) == 0)
            return entry[strspn(entry, NAME_CHARACTERS)] == '=';
    return false;
}

/*
 * A list may land on a command line, so it gets only names. Open MPI takes a listed variable whose
 * value holds "=" for an assignment, so such a one is listed by a carrier, whose value is the whole
 * NAME=VALUE. Ours come first, because a later entry wins.
 */
static bool extend_list(const char *variable, const char *theirs, const char *delimiter)
{
    char *text, carrier[48];
    const char *between = "";
    size_t text_bytes;
    bool is_whole = true;
    FILE *stream = open_memstream(&text, &text_bytes);

    if (!stream)
        return false;
    for (size_t i = 0; environ[i]; i++) { /* setenv may move the array */
        const char *entry = environ[i], *sign = strchr(entry, '=');

        if (!is_forwarded(entry))
            continue;
        if (strchr(sign + 1, '=')) {
            snprintf(carrier, sizeof carrier, "CARRIED_FOR_PGSHIM_%zu", i);
            is_whole &= setenv(carrier, entry, 1) == 0;
            fprintf(stream, "%s%s", between, carrier);
        } else {
            fprintf(stream, "%s%.*s", between, (int)(sign - entry), entry);
        }
        between = delimiter;
    }
    fprintf(stream, "%s%s", *theirs ? delimiter : "", theirs);
    return set_from_stream(variable, stream, &text) && is_whole;
}

static bool forward_by_lists(char **argv)
{
    struct lists *lists =
        mmap(NULL, sizeof *lists, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool is_set = false;

    if (lists == MAP_FAILED)
        return false;
    read_lists(argv, lists);
    if (lists->is_read && lists->has_env_list) {
        is_set = extend_list("OMPI_MCA_mca_base_env_list", lists->env_list, lists->delimiter);
        for (; is_set && *argv; argv++)
            if (is_mca_option(argv) && strcmp(argv[1], "mca_base_env_list") == 0)
                argv[2] = getenv("OMPI_MCA_mca_base_env_list");
    } else if (lists->is_read && !strpbrk(lists->file_list, "\"$`\\")) {
        /* From the environment this list passes through a remote shell, in double quotes. */
        is_set = extend_list("OMPI_MCA_mca_base_env_list_internal", lists->file_list, ";");
    }
    munmap(lists, sizeof *lists);
    return is_set;
}

/* glibc gives constructors the very array that `main` gets. */
__attribute__((constructor)) static void forward(int argc, char **argv)
{
    const char *preload = getenv("LD_PRELOAD");

    if (argc < 2 || !preload || !is_named_like_mpirun(program_invocation_short_name) ||
        dlsym(RTLD_DEFAULT, "PMPI_Init"))
        return;

    /* Version 5's mpirun first becomes prterun, which brings us here again. */
    bool is_version_4 = dlsym(RTLD_DEFAULT, "orte_submit_job") != NULL;
    if (!is_version_4 && !dlsym(RTLD_DEFAULT, "prte_init"))
        return;

    (void)core_settings_load(); /* the ranks report a malformed value */
    if (!core_settings.forward)
        return;
    warn_of_replaced_preload(argv);
    make_preload_absolute(preload);
    /* If no rank is on this host, nothing else would tell that the job runs on stock MPI. */
    if (!(is_version_4 ? forward_by_lists(argv) : forward_by_patterns()))
        core_log(CORE_LOG_WARN,
                 "cannot add to what mpirun forwards, so other hosts get no preload; give it -x "
                 "LD_PRELOAD and -x for each setting, and set PGSHIM_FORWARD=0");
}
