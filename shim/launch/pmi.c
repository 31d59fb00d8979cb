/*
 * The process manager of the MPICH family: version 1 of PMI, on a socket pair. A request is one
 * line of "key=value" words, the first of them "cmd", and gets one such line back. A barrier hands
 * every rank all that was put before it.
 */
#include "core/net/socket.h"
#include "shim/launch/job.h"

#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KEY_BYTES = 64, VALUE_BYTES = 1024, MAPPING_BYTES = 900, LINE_BYTES = 4 * VALUE_BYTES };

#define FINISHED "cmd=pgshim_finished" /* from this rank's own MPI_Finalize */
#define FINALIZE_ACK "cmd=finalize_ack rc=0"

static int fd = -1, finish_fd = -1; /* our end, and a copy of MPI's */
static bool mpi_has_left;

/* An entry is a key and its value, each ended by a 0. */
static void *entries;
static struct {
    char *data;
    size_t bytes;
} unshared;

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static size_t entry_bytes(const char *entry)
{
    size_t key_bytes = strlen(entry) + 1;

    return key_bytes + strlen(entry + key_bytes) + 1;
}

static void store(const struct launch_job *job, const char *entry)
{
    size_t bytes = entry_bytes(entry);
    char *copy = memcpy(launch_need(job, malloc(bytes)), entry, bytes);
    char **node = launch_need(job, tsearch(copy, &entries, compare_keys));

    if (*node != copy)
        free(*node);
    *node = copy;
}

/* Runs of (first host, hosts, ranks on each). MPI works out a map that is too long by itself. */
static void store_mapping(const struct launch_job *job)
{
    static const char key[] = "PMI_process_mapping";
    char entry[sizeof key + MAPPING_BYTES + 64];
    char *value = mempcpy(entry, key, sizeof key), *at = stpcpy(value, "(vector");
    const int *host_of = job->hosts->host_of, size = job->coord->size;

    for (int start = 0, end; start < size; start = end) {
        int width = 1;

        while (start + width < size && host_of[start + width] == host_of[start])
            width++;
        for (end = start; end < size && host_of[end] == host_of[start] + (end - start) / width;)
            end++;
        end -= (end - start) % width;
        at += sprintf(at, ",(%d,%d,%d)", host_of[start], (end - start) / width, width);
        if (at - value > MAPPING_BYTES)
            return;
    }
    memcpy(at, ")", 2);
    store(job, entry);
}

/* Copies the value of the word `name`, which is like " key=". Returns where the copy ends. */
static char *copy_word(char *to, const char *line, const char *name)
{
    const char *value = strstr(line, name);

    value = value ? value + strlen(name) : "";
    to = mempcpy(to, value, strcspn(value, " "));
    *to = '\0';
    return to + 1;
}

static CORE_PRINTF(1) void reply(const char *format, ...)
{
    char line[2 * LINE_BYTES];
    va_list args;

    va_start(args, format);
    int bytes = vsnprintf(line, sizeof line, format, args);
    va_end(args);
    (void)core_socket_write(fd, line, (size_t)bytes, "\n", 1); /* the next read shows a failure */
}

static void put(const struct launch_job *job, const char *line)
{
    unshared.data = launch_need(job, realloc(unshared.data, unshared.bytes + 2 * strlen(line) + 2));

    char *entry = unshared.data + unshared.bytes;
    copy_word(copy_word(entry, line, " key="), line, " value=");
    unshared.bytes += entry_bytes(entry);
    store(job, entry);
    reply("cmd=put_result rc=0 msg=success");
}

static void get(const char *line)
{
    char key[LINE_BYTES];

    copy_word(key, line, " key=");
    char **node = tfind(key, &entries, compare_keys);
    if (node)
        reply("cmd=get_result rc=0 msg=success value=%s", *node + strlen(key) + 1);
    else
        reply("cmd=get_result rc=-1 msg=key_not_found value=unknown");
}

static void barrier(const struct launch_job *job)
{
    struct launch_round round = launch_swap(job, unshared.data, unshared.bytes, false);

    unshared.bytes = 0;
    for (size_t at = 0; at < round.bytes; at += entry_bytes(round.data + at))
        store(job, round.data + at);
    free(round.data);
    reply("cmd=barrier_out rc=0");
}

/* Whether more requests may follow. */
static bool answer(const struct launch_job *job, const char *line)
{
    char command[LINE_BYTES];

    copy_word(command, line, "cmd=");
    if (strcmp(command, "init") == 0) {
        reply("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
    } else if (strcmp(command, "get_maxes") == 0) {
        reply("cmd=maxes kvsname_max=256 keylen_max=%d vallen_max=%d rc=0", KEY_BYTES, VALUE_BYTES);
    } else if (strcmp(command, "get_appnum") == 0) {
        reply("cmd=appnum appnum=0 rc=0");
    } else if (strcmp(command, "get_my_kvsname") == 0) {
        reply("cmd=my_kvsname kvsname=%s rc=0", job->name);
    } else if (strcmp(command, "get_universe_size") == 0) {
        reply("cmd=universe_size size=%d rc=0", job->coord->size);
    } else if (strcmp(command, "put") == 0) {
        put(job, line);
    } else if (strcmp(command, "get") == 0) {
        get(line);
    } else if (strcmp(command, "barrier_in") == 0) {
        barrier(job);
    } else if (strcmp(command, "finalize") == 0) {
        mpi_has_left = true;
        reply(FINALIZE_ACK);
        return false;
    } else if (strcmp(line, FINISHED) == 0) {
        return false;
    } else if (strcmp(command, "abort") == 0) {
        copy_word(command, line, " exitcode=");
        int code = (int)strtol(command, NULL, 10);
        launch_stop(job, code, "MPI_Abort with code %d", code);
    } else {
        launch_stop(job, 1,
                    "MPI asked its process manager for '%.40s', which a job started from RANK and "
                    "WORLD_SIZE lacks; start the program with mpirun",
                    command);
    }
    return true;
}

static void serve(const struct launch_job *job)
{
    char line[LINE_BYTES];

    for (size_t bytes = 0;;) {
        launch_await(job, fd);
        ssize_t got = read(fd, line + bytes, sizeof line - bytes);
        if (got <= 0)
            launch_stop(job, 1, "MPI closed its process manager's socket, or sent an endless line");
        bytes += (size_t)got;
        for (char *end; (end = memchr(line, '\n', bytes));) {
            *end++ = '\0';
            if (!answer(job, line)) {
                launch_linger(job);
                return;
            }
            bytes -= (size_t)(end - line);
            memmove(line, end, bytes);
        }
    }
}

static void open_manager(const struct launch_job *job, const void *mpi_function)
{
    const struct group_hosts *hosts = job->hosts;
    int ends[2], rank = job->coord->rank;

    (void)mpi_function;
    if (core_socket_pair(0, ends) != 0 || (finish_fd = core_socket_copy(ends[1])) < 0)
        launch_stop(job, 1, "cannot make a socket pair for MPI: %s", strerror(errno));
    fd = ends[0];
    core_socket_disown(ends[1]);
    store_mapping(job);
    launch_set_variable(job, "PMI_FD", "%d", ends[1]); /* which MPI closes */
    launch_set_variable(job, "PMI_RANK", "%d", rank);
    launch_set_variable(job, "PMI_SIZE", "%d", job->coord->size);
    launch_set_variable(job, "MPI_LOCALRANKID", "%d", hosts->local_of[rank]);
    launch_set_variable(job, "MPI_LOCALNRANKS", "%d",
                        group_hosts_width(hosts, hosts->host_of[rank]));
}

static void finish(void)
{
    (void)core_socket_write(finish_fd, FINISHED, strlen(FINISHED), "\n", 1);
}

/* MPICH 5 says goodbye only when the process exits. It then finds the answer waiting. */
static void close_manager(void)
{
    if (mpi_has_left) {
        core_socket_close(&fd);
    } else {
        reply(FINALIZE_ACK);
        shutdown(fd, SHUT_WR);
    }
    core_socket_close(&finish_fd);
    tdestroy(entries, free);
    free(unshared.data);
}

const struct launch_manager launch_pmi = {open_manager, serve, finish, close_manager};
