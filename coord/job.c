#include "coord/job.h"

#include "core/parse.h"
#include "core/settings.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_PORT = 29500,
    MAX_PORT = 65535,
    /* Far from MASTER_PORT, because neighbouring jobs are often given neighbouring ports. */
    AGENT_PORT_STEP = 1009,
};

/* An inner launcher comes before an outer one: torchrun or mpirun may run inside a Slurm step. */
static const struct launcher {
    const char *rank, *size, *job[2];
} launchers[] = {
    {"RANK", "WORLD_SIZE", {NULL}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE"}},
    {"PMI_RANK", "PMI_SIZE", {NULL}},
    {"SLURM_PROCID", "SLURM_NTASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

/* The trimmed value, or NULL if it is unset or empty. */
static const char *read_text(const char *variable, char copy[CORE_TEXT_BYTES])
{
    const char *given = getenv(variable);

    snprintf(copy, CORE_TEXT_BYTES, "%s", given ? given : "");
    given = core_parse_trim(copy);
    return *given ? given : NULL;
}

static bool is_set(const char *variable)
{
    char copy[CORE_TEXT_BYTES];

    return read_text(variable, copy) != NULL;
}

int coord_job_read_number(const char *variable, int *value)
{
    char copy[CORE_TEXT_BYTES];
    const char *text = read_text(variable, copy);
    long long number;

    if (!text)
        return CORE_OK;
    if (!core_parse_int(text, &number))
        return core_fail(CORE_ERR_SETTING, "%s=%.80s is not a whole number", variable, text);
    if (number < INT_MIN || number > INT_MAX)
        return core_fail(CORE_ERR_SETTING, "%s=%.80s is out of range", variable, text);
    *value = (int)number;
    return CORE_OK;
}

static bool parse_port(const char *text, int *out_port)
{
    long long number;

    if (!core_parse_int(text, &number) || number < 1 || number > MAX_PORT)
        return false;
    *out_port = (int)number;
    return true;
}

int coord_job_parse_address(struct coord_job *job, const char *text)
{
    char copy[CORE_TEXT_BYTES];
    bool whole = (size_t)snprintf(copy, sizeof copy, "%s", text) < sizeof copy;
    char *host = core_parse_trim(copy), *port = strchr(host, ':');

    if (*host == '[') {
        char *end = strchr(++host, ']');

        if (!end || (end[1] && end[1] != ':'))
            return core_fail(CORE_ERR_ARGUMENT, "'%.80s' is not of the form [address]:port", text);
        *end = '\0';
        port = end[1] ? end + 1 : NULL;
    } else if (port != strrchr(host, ':')) {
        port = NULL;
    }
    if (port)
        *port++ = '\0';
    if (!whole || strlen(host) >= sizeof job->host || strpbrk(host, " \t\r\n/[]=#;\"'"))
        return core_fail(CORE_ERR_ARGUMENT, "'%.80s' is not a host name or an address", text);
    if (port && !parse_port(port, &job->port))
        return core_fail(CORE_ERR_ARGUMENT, "the port in '%.80s' is not a number from 1 to %d",
                         text, MAX_PORT);
    if (*host)
        memcpy(job->host, host, strlen(host) + 1);
    return CORE_OK;
}

/* torchrun's agent keeps its own store on MASTER_PORT. */
static bool agent_holds(int port)
{
    char copy[CORE_TEXT_BYTES];
    const char *text = read_text("TORCHELASTIC_USE_AGENT_STORE", copy);
    bool uses_store;
    int agent_port;

    return text && core_parse_bool(text, &uses_store) && uses_store &&
           (text = read_text("MASTER_PORT", copy)) && parse_port(text, &agent_port) &&
           agent_port == port;
}

int coord_job_find_address(struct coord_job *job)
{
    char copy[CORE_TEXT_BYTES];
    const char *text;

    if (!job->host[0]) {
        struct coord_job master = {.host = "127.0.0.1"};

        text = read_text("MASTER_ADDR", copy);
        if (text && coord_job_parse_address(&master, text) != CORE_OK)
            return core_fail(CORE_ERR_SETTING, "MASTER_ADDR: %s", core_error_text());
        memcpy(job->host, master.host, sizeof job->host);
        job->port = job->port ? job->port : master.port;
    }
    if (!job->port && core_settings.port > 0)
        job->port = core_settings.port;
    if (!job->port && (text = read_text("MASTER_PORT", copy)) && !parse_port(text, &job->port))
        return core_fail(CORE_ERR_SETTING, "MASTER_PORT=%.80s is not a number from 1 to %d", text,
                         MAX_PORT);
    if (!job->port)
        job->port = DEFAULT_PORT;
    if (agent_holds(job->port))
        job->port += job->port + AGENT_PORT_STEP <= MAX_PORT ? AGENT_PORT_STEP : -AGENT_PORT_STEP;
    return CORE_OK;
}

static int check_size(const struct coord_job *job, const char *name)
{
    if (job->size < 1 || job->size > COORD_MAX_RANKS)
        return core_fail(CORE_ERR_SETTING, "%s is %d; it must be at least 1, and at most %d", name,
                         job->size, COORD_MAX_RANKS);
    return CORE_OK;
}

static int check_rank(const struct coord_job *job, const char *rank_name, const char *size_name)
{
    if (job->rank < 0 || job->rank >= job->size)
        return core_fail(CORE_ERR_SETTING,
                         "%s is %d, which is out of range: as %s is %d, it must be from 0 to %d",
                         rank_name, job->rank, size_name, job->size, job->size - 1);
    return CORE_OK;
}

int coord_job_check(const struct coord_job *job, const char *rank_name, const char *size_name)
{
    int status = check_size(job, size_name);

    return status != CORE_OK || job->rank == COORD_UNKNOWN ? status
                                                           : check_rank(job, rank_name, size_name);
}

static int require_number(const char *variable, const char *meaning, int *out_value)
{
    if (!is_set(variable))
        return core_fail(CORE_ERR_SETTING,
                         "%s is not set; set it to %s, or start the program with torchrun, srun or "
                         "mpirun",
                         variable, meaning);
    return coord_job_read_number(variable, out_value);
}

int coord_job_find_rank(struct coord_job *job)
{
    const struct launcher *launcher = launchers;
    const char *rank_name = "the rank", *size_name = "the size";
    int status = CORE_OK;

    while (launcher < launchers + CORE_LENGTH(launchers) && !is_set(launcher->rank))
        launcher++;
    if (launcher == launchers + CORE_LENGTH(launchers))
        launcher = launchers;
    if (job->rank == COORD_UNKNOWN) {
        rank_name = launcher->rank;
        status = require_number(rank_name, "this process's rank, counted from 0", &job->rank);
        for (size_t i = 0; i < CORE_LENGTH(launcher->job) && launcher->job[i]; i++) {
            const char *name = getenv(launcher->job[i]);

            job->id = name ? core_hash(job->id, name, strlen(name) + 1) : job->id;
        }
    }
    if (status == CORE_OK && job->size == COORD_UNKNOWN) {
        size_name = launcher->size;
        status = require_number(size_name, "the number of ranks", &job->size);
    }
    if (status == CORE_OK)
        status = check_size(job, size_name);
    return status == CORE_OK ? check_rank(job, rank_name, size_name) : status;
}

/* Whether the host means "this machine" to every rank. A machine's own name may resolve to loopback
 * on that machine alone. */
static bool names_loopback(const char *host)
{
    union core_address literal = {.v6 = {.sin6_family = AF_INET6}};

    if (inet_pton(AF_INET, host, &literal.v4.sin_addr) == 1)
        literal.any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, host, &literal.v6.sin6_addr) != 1)
        return strcasecmp(host, "localhost") == 0;
    return core_address_is_loopback(&literal);
}

int coord_job_dial_addresses(const struct coord_job *job, struct core_addresses *out_addresses)
{
    out_addresses->count = 0;
    int status = core_addresses_resolve(out_addresses, job->host, job->port);

    if (!names_loopback(job->host))
        return status;
    core_addresses_resolve(out_addresses, "::1", job->port);
    return core_addresses_resolve(out_addresses, "127.0.0.1", job->port);
}

void coord_job_listen_addresses(const struct coord_job *job, struct core_addresses *out_addresses)
{
    bool trusted = coord_job_dial_addresses(job, out_addresses) == CORE_OK;

    /* Others may know this host by an address that it cannot tell, as behind a Kubernetes service.
     */
    for (int i = 0; trusted && !names_loopback(job->host) && i < out_addresses->count; i++)
        trusted = core_address_is_mine(&out_addresses->at[i]) &&
                  !core_address_is_loopback(&out_addresses->at[i]) &&
                  !core_address_is_link_local(&out_addresses->at[i]);
    if (!trusted) {
        out_addresses->count = 0;
        core_addresses_resolve(out_addresses, "0.0.0.0", job->port);
        core_addresses_resolve(out_addresses, "::", job->port);
    }
}
