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
    size_t inner_bytes;  /* as the same call has shown them, past a tool */
    uint64_t claimed_ns; /* by all that have ended */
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
    bool is_pmpi = *name == 'P';

    name += is_pmpi;
    if (strncmp(name, "MPI_", strlen("MPI_")) != 0)
        return (struct shim_timed_name){0};
    name += strlen("MPI_");
    for (const struct shim_timed *row = shim_timed_calls; row < shim_timed_calls + SHIM_TIMED_COUNT;
         row++) {
        size_t length = strlen(row->name);

        if (strncmp(name, row->name, length) == 0 &&
            (!name[length] || strcmp(name + length, "_c") == 0))
            return (struct shim_timed_name){row, name[length] != '\0', is_pmpi,
                                            mpi_library_holds(next)};
    }
    return (struct shim_timed_name){0};
}

static void measure(struct shim_lap *lap)
{
    const struct shim_timed_name *name = lap->name;
    shim_type_bytes_fn *type_bytes = bytes_of_type;
    int at = name->row->count_word, peer_at = name->row->peer_word;
    int64_t count = name->is_large ? (int64_t)lap->words[at] : (int)lap->words[at];

    lap->name = NULL;
    if (!type_bytes || count <= 0 || (peer_at > 0 && (int)lap->words[peer_at] == no_peer))
        return;
    lap->bytes = (size_t)count * type_bytes(lap->words[at + 1], name->is_mpis_own);
    if (lap->line < 0)
        thread.inner_bytes = lap->bytes;
}

/* Only an MPI's I/O calls `MPI_` names. Elsewhere they are the program's: in a callback, or after
 * it has jumped out of the outer call. */
CORE_INLINE bool is_inside_another(const struct shim_lap *lap, bool is_pmpi)
{
    return (uintptr_t)lap < thread.outermost &&
           (is_pmpi ||
            (thread.line < SHIM_TIMED_COUNT && shim_timed_calls[thread.line].kind == SHIM_KIND_IO));
}

CORE_INLINE void begin(int line, bool is_outermost, struct shim_lap *lap)
{
    lap->line = line;
    lap->claimed_ns = thread.claimed_ns;
    lap->start_ns = core_clock_ns();
    if ((lap->is_outermost = is_outermost)) {
        thread.outermost = (uintptr_t)lap;
        thread.line = line;
        thread.inner_bytes = 0;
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
    time_ns -= core_min(thread.claimed_ns - lap->claimed_ns, time_ns);
    thread.claimed_ns += time_ns;
    return time_ns;
}

void shim_stopwatch_begin_call(const struct shim_timed_name *name, const uintptr_t *words,
                               struct shim_lap *out_lap)
{
    *out_lap = (struct shim_lap){.line = -1, .words = words};
    if (!atomic_load_explicit(&bytes_of_type, memory_order_acquire) || !name->row)
        return;

    int line = (int)(name->row - shim_timed_calls);
    if (!is_inside_another(out_lap, name->is_pmpi))
        begin(line, true, out_lap);
    if (line == thread.line && name->row->count_word > 0)
        out_lap->name = name;
    /* Only a call that succeeds shows its type to be valid, but another thread may free that. */
    if (out_lap->name && !shim_counters.is_serial)
        measure(out_lap);
}

int shim_stopwatch_end_call(struct shim_lap *lap, int code)
{
    if (lap->name && code == 0)
        measure(lap);
    if (lap->line >= 0) {
        size_t bytes = lap->bytes || lap->line != thread.line ? lap->bytes : thread.inner_bytes;

        shim_counters_add(shim_row_of(lap->line, bytes), bytes, end(lap), 0);
    }
    return code;
}

void shim_stopwatch_begin_collective(int line, struct shim_lap *out_lap)
{
    begin(line, !is_inside_another(out_lap, false), out_lap);
}

uint64_t shim_stopwatch_end_collective(const struct shim_lap *lap)
{
    return end(lap);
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
