#include "gpu/cuda/driver.h"

#include "core/log.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define SONAME "libcuda.so.1"
#define QUOTE(name) #name

struct gpu_cuda gpu_cuda;

static atomic_bool bound;
static _Atomic unsigned long long loads_searched;
static pthread_once_t bind_once = PTHREAD_ONCE_INIT;
static const char *missing_function;

static void bind_functions(void)
{
    void *library = dlopen(SONAME, RTLD_LAZY | RTLD_NOLOAD);

    if (!library)
        return;
#define BIND(name)                                                          \
    if (!(gpu_cuda.name = (__typeof__(name) *)dlsym(library, QUOTE(name)))) \
        missing_function = QUOTE(name);
    GPU_CUDA_FUNCTIONS(BIND)
#undef BIND
    bound = !missing_function;
    if (missing_function)
        core_log(CORE_LOG_WARN, "cannot serve GPU buffers: the NVIDIA driver lacks %s; update it",
                 missing_function);
}

struct search {
    unsigned long long loads;
    bool found;
};

/* Stops at the first library unless one has been loaded since the last search. */
static int look_at_library(struct dl_phdr_info *library, size_t bytes, void *data)
{
    struct search *search = data;

    (void)bytes;
    search->loads = library->dlpi_adds;
    if (search->loads == atomic_load_explicit(&loads_searched, memory_order_acquire))
        return 1;
    search->found = strstr(library->dlpi_name, "libcuda.so") != NULL;
    return search->found;
}

bool gpu_cuda_is_loaded(void)
{
    struct search search = {0};

    if (atomic_load_explicit(&bound, memory_order_acquire))
        return true;
    dl_iterate_phdr(look_at_library, &search);
    if (search.found)
        pthread_once(&bind_once, bind_functions);
    if (search.loads != atomic_load_explicit(&loads_searched, memory_order_relaxed))
        loads_searched = search.loads;
    return bound;
}

int gpu_cuda_start(void)
{
    if (!bound && !dlopen(SONAME, RTLD_LAZY))
        return core_fail(CORE_ERR_UNAVAILABLE, "no NVIDIA driver: %s", dlerror());
    pthread_once(&bind_once, bind_functions);
    if (!bound)
        return core_fail(CORE_ERR_UNAVAILABLE, "the NVIDIA driver lacks %s; update it",
                         missing_function);
    if (gpu_cuda_check(gpu_cuda.cuInit(0), "start CUDA") != CORE_OK)
        return CORE_ERR_UNAVAILABLE;
    return CORE_OK;
}

int gpu_cuda_check(CUresult result, const char *what)
{
    const char *cause = NULL;

    if (result == CUDA_SUCCESS)
        return CORE_OK;
    gpu_cuda.cuGetErrorString(result, &cause);
    return core_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? CORE_ERR_MEMORY : CORE_ERR_SYSTEM,
                     "cannot %s: %s (CUDA error %d)", what, cause ? cause : "unknown cause",
                     (int)result);
}
