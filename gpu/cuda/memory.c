#include "gpu/memory.h"

#include "gpu/cuda/driver.h"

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

static void ask(const void *pointer, CUpointer_attribute attribute, void *out_value)
{
    gpu_cuda.cuPointerGetAttributes(1, &attribute, &out_value, gpu_cuda_address(pointer));
}

bool gpu_is_started(void)
{
    int count;

    return gpu_cuda_is_loaded() && gpu_cuda.cuDeviceGetCount(&count) == CUDA_SUCCESS;
}

static bool driver_says_device(const void *pointer)
{
    unsigned type = 0;

    ask(pointer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &type);
    return type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED;
}

bool gpu_memory_is_device(const void *pointer)
{
    return !is_surely_host(pointer) && gpu_cuda_is_loaded() && driver_says_device(pointer);
}

bool gpu_memory_either_is_device(const void *first, const void *second)
{
    bool asks_first = !is_surely_host(first);
    bool asks_second = second != first && !is_surely_host(second);

    return (asks_first || asks_second) && gpu_cuda_is_loaded() &&
           ((asks_first && driver_says_device(first)) ||
            (asks_second && driver_says_device(second)));
}

bool gpu_memory_find(const void *pointer, struct gpu_memory *out_memory)
{
    if (!gpu_memory_is_device(pointer))
        return false;

    unsigned can_share = 0;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_BUFFER_ID,  CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    void *values[] = {&out_memory->context, &out_memory->gpu,   &out_memory->id,
                      &out_memory->base,    &out_memory->bytes, &can_share};

    *out_memory = (struct gpu_memory){0};
    gpu_cuda.cuPointerGetAttributes(CORE_LENGTH(values), attributes, values,
                                    gpu_cuda_address(pointer));
    out_memory->can_share = can_share != 0;
    return true;
}

uint64_t gpu_memory_id(const void *pointer)
{
    uint64_t id = 0;

    ask(pointer, CU_POINTER_ATTRIBUTE_BUFFER_ID, &id);
    return id;
}
