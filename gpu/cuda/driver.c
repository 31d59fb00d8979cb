#include "gpu/cuda/driver.h"

#include "core/log.h"
#include "gpu/library.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define SONAME "libcuda.so.1"
#define QUOTE(name) #name

struct gpu_cuda gpu_cuda;

static atomic_bool bound;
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

static struct gpu_library driver = {"libcuda.so", bind_functions, PTHREAD_ONCE_INIT, 0};

bool gpu_cuda_is_loaded(void)
{
    if (atomic_load_explicit(&bound, memory_order_acquire))
        return true;
    gpu_library_look_for(&driver);
    return bound;
}

int gpu_cuda_start(void)
{
    if (!bound && !dlopen(SONAME, RTLD_LAZY))
        return core_fail(CORE_ERR_UNAVAILABLE, "no NVIDIA driver: %s", dlerror());
    pthread_once(&driver.once, bind_functions);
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
