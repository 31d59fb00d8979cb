#include "bench/leeway.h"

#include "bench/figures.h"

#include <limits.h>

enum { POLLS = 100, MOST_MESSAGES = 1000, MOST_BYTES = 8 << 20 };
enum { DATA, WORD };

/* The rank that leads sends. A rank that cannot tell the count gives INT_MAX. */
typedef int count_fn(const struct bench_pair *pair, void *buffer, int bytes);

static bool ends(MPI_Request *request)
{
    int has_ended = 0;

    for (int i = 0; i < POLLS && !has_ended; i++)
        MPI_Test(request, &has_ended, MPI_STATUS_IGNORE);
    return has_ended;
}

static void start(const struct bench_pair *pair, void *buffer, int bytes, MPI_Request *request)
{
    if (pair->leads)
        MPI_Isend(buffer, bytes, MPI_BYTE, pair->peer, DATA, pair->host, request);
    else
        MPI_Irecv(buffer, bytes, MPI_BYTE, pair->peer, DATA, pair->host, request);
}

static int swap(const struct bench_pair *pair, int word)
{
    MPI_Sendrecv_replace(&word, 1, MPI_INT, pair->peer, WORD, pair->peer, WORD, pair->host,
                         MPI_STATUS_IGNORE);
    return word;
}

static void transfer(const struct bench_pair *pair, void *buffer, int bytes, int count)
{
    for (MPI_Request request; count > 0; count--) {
        start(pair, buffer, bytes, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* Starts messages for as long as each ends. The last may be left in `request`. */
static int run_ahead(const struct bench_pair *pair, void *buffer, int bytes, int most,
                     MPI_Request *request)
{
    int count = 0;

    do
        start(pair, buffer, bytes, request);
    while (ends(request) && ++count < most);
    return count;
}

static int unreceived(const struct bench_pair *pair, void *buffer, int bytes)
{
    MPI_Request request = MPI_REQUEST_NULL;

    if (pair->leads)
        start(pair, buffer, bytes, &request);
    for (int i = 0; i < POLLS; i++)
        swap(pair, 0);
    int count = pair->leads ? ends(&request) : INT_MAX;

    swap(pair, 0);
    bench_pair_meet(pair);
    transfer(pair, buffer, bytes, !pair->leads);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return count;
}

static int unattended(const struct bench_pair *pair, void *buffer, int bytes)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int count = pair->leads ? run_ahead(pair, buffer, bytes, MOST_MESSAGES, &request) : INT_MAX;

    bench_pair_meet(pair);
    int ended = swap(pair, count);

    if (!pair->leads)
        transfer(pair, buffer, bytes, ended + (ended < MOST_MESSAGES));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return count;
}

static int unaided(const struct bench_pair *pair, void *buffer, int bytes)
{
    static MPI_Request requests[MOST_MESSAGES];
    int sent = (int)core_min(MOST_MESSAGES, (size_t)(MOST_BYTES / bytes));

    for (int i = 0; pair->leads && i < sent; i++)
        start(pair, buffer, bytes, &requests[i]);
    bench_pair_meet(pair);
    int count = pair->leads ? INT_MAX : run_ahead(pair, buffer, bytes, sent, requests);

    bench_pair_meet(pair);
    for (int i = 0; i < (pair->leads ? sent : 1); i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    if (!pair->leads)
        transfer(pair, buffer, bytes, sent - count - 1);
    return count;
}

void bench_leeway(const struct bench_pair *pair, void *buffer)
{
    static const struct {
        const char *name;
        count_fn *count;
        int most_bytes;
    } probes[] = {{"unreceived", unreceived, 1 << 20},
                  {"unattended", unattended, 4 << 10},
                  {"unaided", unaided, 1 << 20}};
    int rank;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t i = 0; i < CORE_LENGTH(probes); i++)
        for (int bytes = 1000; bytes <= probes[i].most_bytes; bytes *= 2) {
            int count = INT_MAX;

            if (pair->peer != MPI_PROC_NULL) {
                /* The MPI gets back what earlier messages have held. */
                for (int poll = 0; poll < POLLS; poll++)
                    swap(pair, 0);
                bench_pair_meet(pair);
                count = probes[i].count(pair, buffer, bytes);
            }
            MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
            if (rank == 0 && count < INT_MAX)
                bench_figure_print(BENCH_MESSAGES, probes[i].name, (size_t)bytes, count, 0);
        }
}
