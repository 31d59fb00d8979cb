#include "shim/launch/job.h"

#include "coord/star.h"
#include "core/log.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct variable {
    struct variable *next;
    char name[];
};

static struct variable *variables;

/* MPICH 5 keeps the name of a host's segment until MPI_Finalize. */
static void remove_mpi_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];

    while (maps && fgets(line, sizeof line, maps)) {
        char *path = strchr(line, '/');

        if (path && strstr(path, "/dev/shm/mpich_shm_") == path) {
            path[strcspn(path, "\n")] = '\0';
            unlink(path);
        }
    }
    if (maps)
        fclose(maps);
}

void launch_print_error(const struct launch_job *job)
{
    core_log(CORE_LOG_ERROR, "%s%s",
             job->has_started
                 ? ""
                 : "cannot start from RANK and WORLD_SIZE (PGSHIM_ENV_INIT=0 ignores them): ",
             core_error_text());
}

/* No exit handlers run, as when mpirun kills a rank: the program's own threads are still at work.
 */
static _Noreturn void leave(const struct launch_job *job, int exit_code)
{
    launch_print_error(job);
    remove_mpi_segments();
    _exit(exit_code);
}

static void check(const struct launch_job *job, int status)
{
    if (status != CORE_OK)
        leave(job, coord_star_exit_code(job->coord));
}

void launch_stop(const struct launch_job *job, int exit_code, const char *format, ...)
{
    char message[CORE_MESSAGE_BYTES];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    exit_code = exit_code % 256 != 0 ? exit_code : 1;
    coord_star_abort(job->coord, exit_code, message);
    core_error_set("%s", message);
    leave(job, exit_code);
}

void *launch_need(const struct launch_job *job, void *memory)
{
    if (!memory)
        launch_stop(job, 1, "out of memory in starting %d ranks", job->coord->size);
    return memory;
}

struct launch_round launch_swap(const struct launch_job *job, const void *mine, size_t bytes,
                                bool is_done)
{
    static const size_t done = SIZE_MAX; /* in place of a size */
    struct core_coord *coord = job->coord;
    size_t *sizes = launch_need(job, calloc((size_t)coord->size, sizeof *sizes));
    struct launch_round round = {.all_done = true};

    check(job, coord->ops->allgather(coord, is_done ? &done : &bytes, sizes, sizeof bytes));
    for (int rank = 0; rank < coord->size; rank++) {
        if (rank == job->hosts->leaders[job->hosts->host_of[coord->rank]])
            round.own_host_at = round.bytes;
        round.all_done &= sizes[rank] == done;
        sizes[rank] = sizes[rank] == done ? 0 : sizes[rank];
        round.bytes += sizes[rank];
    }
    round.data = launch_need(job, calloc(round.bytes + 1, 1));
    if (round.bytes > 0)
        check(job, coord_star_allgatherv(coord, mine, round.data, sizes));
    free(sizes);
    return round;
}

void launch_linger(const struct launch_job *job)
{
    for (struct launch_round round = {0}; !round.all_done; free(round.data))
        round = launch_swap(job, NULL, 0, true);
}

void launch_await(const struct launch_job *job, int fd)
{
    for (;;) {
        check(job, coord_star_check(job->coord, 0));

        struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
                               {.fd = coord_star_fd(job->coord), .events = POLLIN}};
        if (poll(fds, CORE_LENGTH(fds), -1) > 0 && fds[0].revents)
            return;
    }
}

void launch_set_variable(const struct launch_job *job, const char *name, const char *format, ...)
{
    size_t name_bytes = strlen(name) + 1;
    struct variable *variable = launch_need(job, malloc(sizeof *variable + name_bytes));
    char *value;
    va_list args;

    va_start(args, format);
    int bytes = vasprintf(&value, format, args);
    va_end(args);
    if (bytes < 0 || setenv(name, value, 1) != 0)
        launch_stop(job, 1, "out of memory in setting %s", name);
    free(value);
    memcpy(variable->name, name, name_bytes);
    variable->next = variables;
    variables = variable;
}

void launch_unset_variables(void)
{
    while (variables) {
        struct variable *variable = variables;

        variables = variable->next;
        unsetenv(variable->name);
        free(variable);
    }
}
