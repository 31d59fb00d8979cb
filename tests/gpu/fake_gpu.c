#include "core/util.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include "tests/gpu/fake.h"
#pragma GCC visibility pop

enum { DELAY_POLLS = 3 };

struct stream {
    _Atomic int gpu; /* -1 once that is reset */
    struct task {
        bool (*step)(void *work);
        void *work;
        int polls;
        struct task *next;
    } * tasks;
    struct stream *next;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct fake_allocation *allocations;
static struct stream default_streams[FAKE_MAX_GPUS], *_Atomic streams;
static _Thread_local int current = -1;

int fake_lock(void)
{
    return pthread_mutex_lock(&lock);
}

void fake_unlock(const int *held)
{
    (void)held;
    pthread_mutex_unlock(&lock);
}

static int number(const char *variable, int otherwise)
{
    const char *text = getenv(variable);

    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

void *fake_duplicate(const void *data, size_t bytes)
{
    void *copy = malloc(bytes);

    REQUIRE(copy);
    return memcpy(copy, data, bytes);
}

/* Devices */

static int only_visible(int otherwise)
{
    return number("HIP_VISIBLE_DEVICES", number("CUDA_VISIBLE_DEVICES", otherwise));
}

int fake_gpu_count(void)
{
    return only_visible(-1) >= 0 ? 1 : number("FAKE_GPUS", 1);
}

void fake_gpu_identity(int gpu, uint64_t out_words[2])
{
    char host[256] = "";

    gethostname(host, sizeof host - 1);
    out_words[0] = core_hash(0, host, strlen(host));
    out_words[1] = (uint64_t)only_visible(gpu);
}

void fake_make_current(int gpu)
{
    current = gpu;
}

int fake_current_gpu(void)
{
    REQUIRE(current >= 0);
    return current;
}

/* Memory */

struct fake_allocation *fake_find(const void *pointer)
{
    struct fake_allocation *at = allocations;

    while (at && (uintptr_t)pointer - (uintptr_t)at->address >= at->bytes)
        at = at->next;
    return at;
}

void *fake_device_view(const void *pointer, size_t bytes, int gpu)
{
    struct fake_allocation *memory = fake_find(pointer);

    REQUIRE(memory && (gpu < 0 || (memory->gpu == gpu && memory->kind != FAKE_PINNED)));
    size_t offset = (size_t)((const char *)pointer - memory->address);
    REQUIRE(bytes <= memory->bytes - offset);
    return memory->view + offset;
}

void *fake_map(enum fake_kind kind, int fd, size_t bytes)
{
    static unsigned long long ids;
    struct fake_allocation *memory = malloc(sizeof *memory);
    LOCKED;

    REQUIRE(memory && fd >= 0 && ftruncate(fd, (off_t)bytes) == 0);
    *memory = (struct fake_allocation){NULL, NULL,  bytes,      kind, fake_current_gpu(),
                                       fd,   ++ids, allocations};
    memory->view = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    memory->address = kind == FAKE_PINNED || getenv("FAKE_READABLE")
                          ? memory->view
                          : mmap(NULL, bytes, PROT_NONE, MAP_SHARED, fd, 0);
    allocations = memory;
    return memory->address;
}

size_t fake_used_bytes(void)
{
    size_t bytes = 0;
    LOCKED;

    for (const struct fake_allocation *memory = allocations; memory; memory = memory->next)
        bytes += memory->kind == FAKE_PINNED ? 0 : memory->bytes;
    return bytes;
}

void *fake_allocate(enum fake_kind kind, size_t bytes)
{
    if (fake_fault(kind == FAKE_PINNED ? "pin" : "alloc"))
        return NULL;
    return fake_map(kind, memfd_create("fake-gpu", MFD_CLOEXEC), bytes);
}

void fake_free(void *address)
{
    LOCKED;
    struct fake_allocation *memory = fake_find(address), **link = &allocations;

    REQUIRE(memory && address == memory->address);
    while (*link != memory)
        link = &(*link)->next;
    *link = memory->next;
    if (memory->view != memory->address)
        munmap(memory->view, memory->bytes);
    munmap(memory->address, memory->bytes);
    close(memory->fd);
    free(memory);
}

void fake_reset(int gpu, bool keeps_pinned)
{
    LOCKED;

    for (struct fake_allocation *memory = allocations, *next; memory; memory = next) {
        next = memory->next;
        if (memory->gpu == gpu && !(keeps_pinned && memory->kind == FAKE_PINNED))
            fake_free(memory->address);
    }
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->gpu == gpu)
            stream->gpu = -1;
}

/* Streams */

static struct stream *resolve(void *handle)
{
    struct stream *stream = handle;

    if ((uintptr_t)handle <= 1) {
        stream = &default_streams[fake_current_gpu()];
        stream->gpu = current;
    }
    REQUIRE(stream->gpu >= 0);
    return stream;
}

int fake_stream_gpu(void *stream)
{
    return resolve(stream)->gpu;
}

void *fake_stream_new(void)
{
    LOCKED;
    struct stream *stream =
        fake_duplicate(&(struct stream){fake_current_gpu(), NULL, streams}, sizeof *stream);

    streams = stream;
    return stream;
}

void fake_enqueue(void *stream, bool (*step)(void *work), void *work)
{
    LOCKED;
    struct task **link = &resolve(stream)->tasks;

    while (*link)
        link = &(*link)->next;
    *link = malloc(sizeof **link);
    REQUIRE(*link);
    **link = (struct task){step, work, 0, NULL};
}

static void advance(struct stream *stream)
{
    struct task *task = stream->tasks;

    if (task && task->polls++ >= DELAY_POLLS && task->step(task->work)) {
        stream->tasks = task->next;
        free(task->work);
        free(task);
    }
}

/* A default stream moves only when it is itself waited for. */
bool fake_stream_is_idle(void *handle)
{
    LOCKED;
    struct stream *stream = resolve(handle);

    if (!stream->tasks)
        return true;
    advance(stream);
    /* Other GPUs of this process must move too, where this one waits for them. */
    for (struct stream *other = streams; other; other = other->next)
        if (other != stream && stream->tasks && stream->tasks->polls > DELAY_POLLS)
            advance(other);
    return false;
}

void fake_stream_finish(void *stream)
{
    for (int polls = 0; !fake_stream_is_idle(stream); polls++)
        if (polls > 4 * DELAY_POLLS)
            sched_yield();
}

void fake_gpu_finish(void)
{
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->gpu == fake_current_gpu())
            fake_stream_finish(stream);
}

static char *view(const char *pointer, size_t bytes)
{
    return fake_find(pointer) ? fake_device_view(pointer, bytes, -1) : (char *)pointer;
}

static bool copy_rows(void *work)
{
    const struct fake_rows *rows = work;

    for (size_t row = 0; row < rows->count; row++) {
        char *to = view(rows->to + row * rows->to_pitch_bytes, rows->bytes);
        const char *from = view(rows->from + row * rows->from_pitch_bytes, rows->bytes);

        REQUIRE(to + rows->bytes <= from || from + rows->bytes <= to);
        memcpy(to, from, rows->bytes);
    }
    return true;
}

bool fake_copy(struct fake_rows rows, void *stream)
{
    REQUIRE(fake_stream_gpu(stream) == fake_current_gpu());
    if (fake_fault("copy"))
        return false;
    fake_enqueue(stream, copy_rows, fake_duplicate(&rows, sizeof rows));
    return true;
}

/* Events. Each record makes a mark of its own, which outlasts the event. */

struct event {
    struct mark {
        struct stream *stream;
        bool is_reached;
    } * last;
};

void *fake_event_new(void)
{
    return fake_duplicate(&(struct event){0}, sizeof(struct event));
}

static bool reach_mark(void *work)
{
    return (*(struct mark **)work)->is_reached = true;
}

static bool await_mark(void *work)
{
    const struct mark *mark = *(struct mark **)work;

    if (!mark->is_reached)
        advance(mark->stream);
    return mark->is_reached;
}

void fake_event_record(void *event, void *stream)
{
    struct mark **last = &((struct event *)event)->last;

    REQUIRE(fake_stream_gpu(stream) == fake_current_gpu());
    *last = fake_duplicate(&(struct mark){resolve(stream), false}, sizeof(struct mark));
    fake_enqueue(stream, reach_mark, fake_duplicate(last, sizeof(void *)));
}

void fake_event_await(void *event, void *stream)
{
    struct mark **last = &((struct event *)event)->last;

    REQUIRE(*last);
    fake_enqueue(stream, await_mark, fake_duplicate(last, sizeof(void *)));
}
