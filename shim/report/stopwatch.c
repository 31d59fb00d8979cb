#include "shim/report/stopwatch.h"

#include "core/clock.h"
#include "mpi/library.h"

#include <string.h>

static shim_type_bytes_fn *_Atomic bytes_of_type; /* NULL while calls are not timed */
static int no_peer;

/* Of the call that any thread has entered last; the time is 0 once any has left one. */
static _Atomic int open_line;
static _Atomic uint64_t open_since_ns;

static _Thread_local struct {
    /* An error handler may jump out of a call, so this is never followed. Stacks grow down: a lap
     * that lies no deeper is not inside that one. */
    uintptr_t outermost;
    int line;
    size_t bytes;
    uint64_t claimed_ns; /* by collectives, in all */
} thread;

void shim_stopwatch_start(shim_type_bytes_fn *type_bytes, int proc_null)
{
    no_peer = proc_null;
    bytes_of_type = type_bytes;
}

void shim_stopwatch_stop(void)
{
    bytes_of_type = NULL;
}

struct shim_timed_name shim_stopwatch_find(const char *name, shim_function *next)
{
    name += *name == 'P';
    if (strncmp(name, "MPI_", strlen("MPI_")) != 0)
        return (struct shim_timed_name){0};
    name += strlen("MPI_");
    for (const struct shim_timed *row = shim_timed_calls; row < shim_timed_calls + SHIM_TIMED_COUNT;
         row++) {
        size_t length = strlen(row->name);

        if (strncmp(name, row->name, length) == 0 &&
            (!name[length] || strcmp(name + length, "_c") == 0))
            return (struct shim_timed_name){row, name[length] != '\0', mpi_library_holds(next)};
    }
    return (struct shim_timed_name){0};
}

static size_t bytes_of(const struct shim_timed_name *name, const uintptr_t *words,
                       shim_type_bytes_fn *type_bytes)
{
    int at = name->row->count_word, peer_at = name->row->peer_word;
    int64_t count = name->is_large ? (int64_t)words[at] : (int)words[at];

    if (at == 0 || count <= 0 || (peer_at > 0 && (int)words[peer_at] == no_peer))
        return 0;
    return (size_t)count * type_bytes(words[at + 1], name->is_mpis_own);
}

CORE_INLINE bool is_inside_another(const struct shim_lap *lap)
{
    return (uintptr_t)lap < thread.outermost;
}

CORE_INLINE void begin(int line, struct shim_lap *lap)
{
    lap->line = line;
    lap->claimed_ns = thread.claimed_ns;
    lap->start_ns = core_clock_ns();
    if ((lap->is_outermost = !is_inside_another(lap))) {
        thread.outermost = (uintptr_t)lap;
        thread.line = line;
        atomic_store_explicit(&open_line, line, memory_order_relaxed);
        atomic_store_explicit(&open_since_ns, lap->start_ns, memory_order_relaxed);
    }
}

CORE_INLINE uint64_t end(const struct shim_lap *lap)
{
    uint64_t time_ns = core_clock_ns() - lap->start_ns;

    if (lap->is_outermost) {
        thread.outermost = 0;
        atomic_store_explicit(&open_since_ns, 0, memory_order_relaxed);
    }
    return time_ns - core_min(thread.claimed_ns - lap->claimed_ns, time_ns);
}

void shim_stopwatch_begin_call(const struct shim_timed_name *name, const uintptr_t *words,
                               struct shim_lap *out_lap)
{
    shim_type_bytes_fn *type_bytes = atomic_load_explicit(&bytes_of_type, memory_order_acquire);

    out_lap->line = -1;
    if (!type_bytes || !name->row)
        return;

    int line = (int)(name->row - shim_timed_calls);
    if (!is_inside_another(out_lap)) {
        thread.bytes = bytes_of(name, words, type_bytes);
        begin(line, out_lap);
    } else if (line == thread.line && thread.bytes == 0) {
        /* The same call, past a tool. */
        thread.bytes = bytes_of(name, words, type_bytes);
    }
}

int shim_stopwatch_end_call(const struct shim_lap *lap, int code)
{
    if (lap->line >= 0) {
        uint64_t time_ns = end(lap);

        shim_counters_add(shim_row_of(lap->line, thread.bytes), thread.bytes, time_ns, 0);
    }
    return code;
}

void shim_stopwatch_begin_collective(int line, struct shim_lap *out_lap)
{
    begin(line, out_lap);
}

uint64_t shim_stopwatch_end_collective(const struct shim_lap *lap)
{
    uint64_t time_ns = end(lap);

    thread.claimed_ns += time_ns;
    return time_ns;
}

uint64_t shim_stopwatch_claim(uint64_t start_ns)
{
    uint64_t time_ns = core_clock_ns() - start_ns;

    thread.claimed_ns += time_ns;
    return time_ns;
}

int shim_stopwatch_peek(uint64_t *out_ns)
{
    uint64_t since_ns = open_since_ns;

    *out_ns = core_clock_ns() - since_ns;
    return since_ns > 0 ? open_line : -1;
}
