/* A job from a list of hosts: a process's rank is the place where the list names its host. */
#include "coord/hosts.h"
#include "coord/job.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

/* "node1" is "node1.cluster", but "node1.east" is not "node1.west". */
static bool is_same_name(const char *a, const char *b)
{
    size_t a_bytes = strlen(a), b_bytes = strlen(b), short_bytes = strcspn(a, ".");

    if (a_bytes == short_bytes || !strchr(b, '.'))
        return short_bytes == strcspn(b, ".") && strncasecmp(a, b, short_bytes) == 0;
    return a_bytes == b_bytes && strcasecmp(a, b) == 0;
}

static bool resolves_to_here(const char *host)
{
    struct core_addresses addresses = {0};

    core_addresses_resolve(&addresses, host, 0);
    for (int i = 0; i < addresses.count; i++)
        if (core_address_is_mine(&addresses.at[i]))
            return true;
    return false;
}

/* Leaves each entry its bare host, and takes the port from any that has one. */
static int take_entries(struct coord_job *job, char *const *hosts)
{
    for (int rank = 0; rank < job->size; rank++) {
        char *word = hosts[rank];
        struct coord_job entry = COORD_JOB_UNKNOWN;
        int status = coord_job_parse_address(&entry, word);

        if (status != CORE_OK)
            return status;
        if (!entry.host[0])
            return core_fail(CORE_ERR_ARGUMENT, "the entry '%.80s' names no host", word);
        if (entry.port && job->port && entry.port != job->port)
            return core_fail(
                CORE_ERR_ARGUMENT,
                "the host list gives the ports %d and %d; only the first host "
                "listens on a fixed port, so give one; for a number of ranks, write slots=N",
                job->port, entry.port);
        job->port = entry.port ? entry.port : job->port;
        memcpy(word, entry.host, strlen(entry.host) + 1);

        /* The zone of a link-local address is an interface's name, and each host has its own. */
        char *letter = word;
        for (; *letter && *letter != '%'; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        job->id = core_hash(job->id, word, (size_t)(letter - word));
    }
    memcpy(job->host, hosts[0], strlen(hosts[0]) + 1);
    return CORE_OK;
}

/* Counts the places of this host, and takes the first or the `given` one. Resolving every name of a
 * long list on every host would flood the name server, so that is the last resort. */
static int match(struct coord_job *job, char *const *hosts, const char *name, int given,
                 bool resolves_all)
{
    int matches = 0;

    for (int rank = 0; rank < job->size; rank++) {
        bool is_here = is_same_name(hosts[rank], name) ||
                       ((resolves_all || rank == given) && resolves_to_here(hosts[rank]));

        if (is_here && (matches++ == 0 || rank == given))
            job->rank = rank;
    }
    return matches;
}

static int find_self(struct coord_job *job, char *const *hosts, const char *list)
{
    char name[CORE_HOST_BYTES] = "";
    int given = COORD_UNKNOWN, given_status = coord_job_read_number("RANK", &given);

    gethostname(name, sizeof name - 1);
    int matches = match(job, hosts, name, given, false);
    if (matches == 0)
        matches = match(job, hosts, name, given, true);
    if (matches == 0)
        return core_fail(CORE_ERR_ARGUMENT,
                         "this host, %s, is not in the list '%.200s'; add its name or address",
                         name, list);
    if (matches == 1 || job->rank == given)
        return CORE_OK;
    if (given_status != CORE_OK)
        return given_status;
    if (given == COORD_UNKNOWN)
        return core_fail(CORE_ERR_SETTING,
                         "this host, %s, is in the list %d times; set RANK to this process's "
                         "place in it, counted from 0",
                         name, matches);
    return core_fail(CORE_ERR_SETTING,
                     "RANK is %d, which is not a place of this host, %s, in the "
                     "list '%.200s'",
                     given, name, list);
}

int coord_job_from_list(struct coord_job *job, const char *list)
{
    struct coord_hosts hosts;
    int status = coord_hosts_read(list, &hosts);

    job->size = hosts.count;
    if (status == CORE_OK)
        status = take_entries(job, hosts.at);
    if (status == CORE_OK)
        status = find_self(job, hosts.at, list);
    coord_hosts_free(&hosts);
    return status == CORE_OK ? coord_job_find_address(job) : status;
}
