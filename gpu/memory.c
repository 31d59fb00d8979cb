#include "gpu/memory.h"

#include "gpu/runtime.h"

#include <link.h>
#include <pthread.h>
#include <unistd.h>

/* The end of malloc's heap. sbrk would say, but UCX hooks it, and then it takes 300 ns. */
extern void *__curbrk;

/* The program's own variables, and the break when this library was loaded. */
static uintptr_t data_start, data_end, heap_start;

static int note_program(struct dl_phdr_info *program, size_t bytes, void *unused)
{
    (void)bytes, (void)unused;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W) {
            data_start = program->dlpi_addr + segment->p_vaddr;
            data_end = data_start + segment->p_memsz;
        }
    }
    return 1;
}

__attribute__((constructor)) static void note_host_ranges(void)
{
    dl_iterate_phdr(note_program, NULL);
    heap_start = (uintptr_t)sbrk(0);
}

struct stack {
    void *low;
    size_t bytes;
    bool is_known;
};

__attribute__((cold, noinline)) static void find_stack(struct stack *stack)
{
    pthread_attr_t attributes;

    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack->low, &stack->bytes);
        pthread_attr_destroy(&attributes);
    }
    stack->is_known = true;
}

CORE_INLINE bool is_on_stack(uintptr_t address)
{
    static _Thread_local struct stack stack;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

    if (!stack.is_known)
        find_stack(&stack);
    /* Only the part in use counts: the rest may be free address space. A coroutine has none. */
    return frame >= (uintptr_t)stack.low && address >= frame &&
           address < (uintptr_t)stack.low + stack.bytes;
}

/* The driver takes longer over a host pointer than a small collective does in all. */
CORE_INLINE bool is_surely_host(const void *pointer)
{
    uintptr_t address = (uintptr_t)pointer;

    return !pointer || (address >= heap_start && address < (uintptr_t)__curbrk) ||
           (address >= data_start && address < data_end) || is_on_stack(address);
}

bool gpu_memory_is_surely_host(const void *pointer)
{
    return is_surely_host(pointer);
}

bool gpu_is_started(void)
{
    return gpu_runtime->is_loaded() && gpu_runtime->is_started();
}

bool gpu_memory_is_device(const void *pointer)
{
    return !is_surely_host(pointer) && gpu_runtime->is_loaded() && gpu_runtime->is_device(pointer);
}

bool gpu_memory_either_is_device(const void *first, const void *second)
{
    bool asks_first = !is_surely_host(first);
    bool asks_second = (!asks_first || ((uintptr_t)first ^ (uintptr_t)second) >= GPU_PAGE_BYTES) &&
                       !is_surely_host(second);

    return (asks_first || asks_second) && gpu_runtime->is_loaded() &&
           ((asks_first && gpu_runtime->is_device(first)) ||
            (asks_second && gpu_runtime->is_device(second)));
}

bool gpu_memory_find(const void *pointer, struct gpu_memory *out_memory)
{
    if (!gpu_memory_is_device(pointer))
        return false;
    *out_memory = (struct gpu_memory){0};
    gpu_runtime->find(pointer, out_memory);
    return true;
}

uint64_t gpu_memory_id(const void *pointer)
{
    return gpu_runtime->id(pointer);
}
