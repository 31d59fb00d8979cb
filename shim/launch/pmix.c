/*
 * The process manager of Open MPI, as a rank sees it. A process cannot be both client and server of
 * PMIx, so each host's leader starts a helper, and carries its fences to the other hosts.
 */
#include "core/net/socket.h"
#include "shim/launch/frame.h"
#include "shim/launch/pmix_helper.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int frame_fd = -1, life_fd = -1; /* on leaders only */
static atomic_bool is_finished;

/* The helper is a grandchild, so that the program's own `wait` never meets it. */
static void start_helper(const struct launch_job *job, const void *mpi_function)
{
    int frames[2], life[2];

    if (core_socket_pair(SOCK_NONBLOCK, frames) != 0 || core_socket_pair(SOCK_NONBLOCK, life) != 0)
        launch_stop(job, 1, "cannot start the PMIx server: %s", core_socket_cause(errno));
    core_socket_disown(frames[1]);
    core_socket_disown(life[1]);

    pid_t child = fork();
    if (child < 0)
        launch_stop(job, 1, "cannot start the PMIx server: %s", strerror(errno));
    if (child == 0) {
        if (fork() == 0)
            launch_helper_run(job, mpi_function, frames[1], life[1]);
        _exit(0);
    }
    close(frames[1]);
    close(life[1]);
    frame_fd = frames[0];
    life_fd = life[0];
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

/* The body of the helper's next frame, or NULL once this rank's MPI has ended. */
static char *hear_helper(const struct launch_job *job, size_t *out_bytes)
{
    struct launch_frame frame;

    launch_await(job, frame_fd);
    char *body = launch_frame_receive(frame_fd, &frame);
    if (!body && !is_finished)
        launch_stop(job, 1, "the PMIx server of this host has died");
    if (body && frame.kind == LAUNCH_STOP)
        launch_stop(job, frame.exit_code, "%s", body);
    *out_bytes = body ? frame.bytes : 0;
    return body;
}

/* What the user has set stays. */
static void suggest(const struct launch_job *job, const char *name, const char *value)
{
    if (!getenv(name))
        launch_set_variable(job, name, "%s", value);
}

static void open_manager(const struct launch_job *job, const void *mpi_function)
{
    int rank = job->coord->rank;
    char *variables = NULL;
    size_t bytes = 0;

    if (job->hosts->local_of[rank] == 0) {
        start_helper(job, mpi_function);
        variables = hear_helper(job, &bytes);
    }
    struct launch_round round = launch_swap(job, variables, bytes, false);

    for (char *name = round.data + round.own_host_at, *value; (value = strchr(name, '='));) {
        *value++ = '\0';
        if (strncmp(name, "PMIX_MCA_", 9) == 0)
            suggest(job, name, value);
        else
            launch_set_variable(job, name, "%s", value);
        name = value + strlen(value) + 1;
    }
    free(round.data);
    free(variables);
    launch_set_variable(job, "PMIX_RANK", "%d", rank);

    /* Version 4 takes any process that its own daemon did not start for a world of one. */
    suggest(job, "OMPI_MCA_schizo", "^orte");
    if (core_place_is_crowded(job->places, job->coord->size, rank))
        suggest(job, "OMPI_MCA_mpi_yield_when_idle", "1");
}

static void serve(const struct launch_job *job)
{
    size_t bytes;

    for (char *fence; frame_fd >= 0 && (fence = hear_helper(job, &bytes)); free(fence)) {
        struct launch_round round = launch_swap(job, fence, bytes, false);

        (void)launch_frame_send(frame_fd, (struct launch_frame){LAUNCH_FENCE, 0, round.bytes},
                                round.data); /* the next read shows a failure */
        free(round.data);
    }
    launch_linger(job);
}

static void finish(void)
{
    is_finished = true;
    if (frame_fd >= 0)
        shutdown(frame_fd, SHUT_RD);
}

/* Waits for the helper to exit, so that its files are gone when the job is. */
static void close_manager(void)
{
    char nothing;

    if (life_fd >= 0 && shutdown(life_fd, SHUT_WR) == 0)
        (void)core_socket_read(life_fd, &nothing, 1, core_socket_deadline());
    core_socket_close(&life_fd);
    core_socket_close(&frame_fd);
}

const struct launch_manager launch_pmix = {open_manager, serve, finish, close_manager};
