#include "tools/child.h"

#include "core/clock.h"
#include "tools/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The time that a launcher gets to end its ranks, after which it is killed. */
#define GRACE_S 10.0

static int interruption;

int tools_child_interruption(void)
{
    return interruption;
}

static void redirect(int fd, const char *path, int flags)
{
    int opened = open(path ? path : "/dev/null", flags, 0666);

    if (opened < 0 || dup2(opened, fd) < 0) {
        dprintf(STDERR_FILENO, "pgshim: cannot open %s: %m\n", path ? path : "/dev/null");
        _exit(126);
    }
    if (opened != fd)
        close(opened);
}

static _Noreturn void become(const struct tools_child *child, const sigset_t *mask)
{
    /* Its own group, so that a signal also reaches what a wrapper script has started. */
    setpgid(0, 0);
    sigprocmask(SIG_SETMASK, mask, NULL);
    for (const char *const *pair = child->environment; pair && *pair; pair += 2) {
        if (*pair[1])
            setenv(pair[0], pair[1], 1);
        else
            unsetenv(pair[0]);
    }
    redirect(STDIN_FILENO, child->input, O_RDONLY);
    redirect(STDOUT_FILENO, child->output, O_WRONLY | O_CREAT | O_TRUNC);
    if (child->errors)
        redirect(STDERR_FILENO, child->errors, O_WRONLY | O_CREAT | O_TRUNC);
    else
        dup2(STDOUT_FILENO, STDERR_FILENO);
    execvp(child->argv[0], child->argv);
    dprintf(STDERR_FILENO, "pgshim: cannot run %s: %m\n", child->argv[0]);
    _exit(127);
}

/* Those that were ignored, as under nohup, stay so. */
static sigset_t signals_to_await(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction action;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < CORE_LENGTH(endings); i++)
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, endings[i]);
    return set;
}

double tools_child_now_s(void)
{
    return (double)core_clock_ns() / CORE_NS_PER_S;
}

/* Returns the wait status. `out_ended` says whether we ended it. */
static int await(const struct tools_child *child, pid_t pid, const sigset_t *signals,
                 bool *out_ended)
{
    bool shows = child->progress && isatty(STDERR_FILENO);
    double start_s = tools_child_now_s(), ended_s = 0;
    int status = 0;

    do {
        if (shows)
            fprintf(stderr, "\r%s: %.0f s\033[K", child->progress, tools_child_now_s() - start_s);
        int signal = sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = 250000000});
        bool is_asked = signal > 0 && signal != SIGCHLD;
        bool is_late = child->timeout_s > 0 && tools_child_now_s() - start_s > child->timeout_s;

        if (is_asked)
            interruption = signal;
        if (ended_s == 0 && (is_asked || is_late)) {
            kill(-pid, is_asked ? signal : SIGTERM);
            ended_s = tools_child_now_s();
        } else if (ended_s > 0 && tools_child_now_s() - ended_s > GRACE_S) {
            kill(-pid, SIGKILL);
        }
    } while (waitpid(pid, &status, WNOHANG) == 0);
    /* A wrapper script may be gone while its launcher lingers, and would skew the next run. */
    while (ended_s > 0 && kill(-pid, tools_child_now_s() - ended_s > GRACE_S ? SIGKILL : 0) == 0 &&
           tools_child_now_s() - ended_s <= GRACE_S + 1)
        usleep(50 * 1000);
    if (shows)
        fputs("\r\033[K", stderr);
    *out_ended = ended_s > 0;
    return status;
}

const char *tools_child_run(const struct tools_child *child, double *out_seconds)
{
    sigset_t signals = signals_to_await(), mask;
    bool ended;

    fflush(NULL);
    sigprocmask(SIG_BLOCK, &signals, &mask);
    double start_s = tools_child_now_s();
    pid_t pid = fork();

    if (pid < 0)
        tools_die("cannot start %s: %m", child->argv[0]);
    if (pid == 0)
        become(child, &mask);
    setpgid(pid, pid);
    int status = await(child, pid, &signals, &ended);

    if (out_seconds)
        *out_seconds = tools_child_now_s() - start_s;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (ended)
        return interruption ? "was interrupted"
                            : tools_format("was ended after %g s", child->timeout_s);
    if (WIFSIGNALED(status))
        return tools_format("was killed by signal %d (%s)", WTERMSIG(status),
                            strsignal(WTERMSIG(status)));
    return status ? tools_format("exited with status %d", WEXITSTATUS(status)) : NULL;
}

void tools_child_show_tail(const char *path)
{
    enum { TAIL_BYTES = 1200 };
    FILE *file = fopen(path, "re");
    char line[TAIL_BYTES + 1];

    if (!file)
        return;
    bool starts_inside_line = fseek(file, -TAIL_BYTES, SEEK_END) == 0;

    for (; fgets(line, sizeof line, file); starts_inside_line = false)
        if (!starts_inside_line)
            fprintf(stderr, "  | %.*s\n", (int)strcspn(line, "\n"), line);
    fclose(file);
}

const char *tools_scratch_make(const char *template)
{
    char *name = tools_format("%s", template), *path = tools_alloc(PATH_MAX, 1);

    if (!mkdtemp(name) || !realpath(name, path))
        tools_die("cannot make the directory %s: %m", template);
    return path;
}

const char *tools_scratch_local(void)
{
    const char *directory = getenv("TMPDIR");

    return tools_format("%s/pgshim-XXXXXX", directory && *directory ? directory : "/tmp");
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

void tools_scratch_remove(const char *directory)
{
    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
