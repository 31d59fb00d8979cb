#include "gpu/hip/driver.h"

#include "core/log.h"
#include "gpu/library.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define STEM "libamdhip64.so"

/* The first leads to the ROCm that the user has chosen, where its development files are there. */
static const char *const names[] = {STEM, STEM ".7", STEM ".6", STEM ".5"};

/* From hsa.h. */
enum { HSA_INFO_VERSION_MAJOR = 0, HSA_NOT_INITIALIZED = 0x100b };

struct gpu_hip gpu_hip;

static int (*ask_hsa)(int attribute, void *out_value);
static const char *flaw;
static atomic_bool bound, running, started_here;

void *gpu_hip_open(int flags)
{
    void *handle = NULL;

    for (size_t i = 0; i < CORE_LENGTH(names) && !handle; i++)
        handle = dlopen(names[i], RTLD_LAZY | flags);
    return handle;
}

static void bind_functions(void)
{
    void *handle = gpu_hip_open(RTLD_NOLOAD);

#define BIND(name)                                                            \
    if (handle && !(gpu_hip.name = (__typeof__(name) *)dlsym(handle, #name))) \
        flaw = "lacks " #name;
    GPU_HIP_FUNCTIONS(BIND)
#undef BIND
    if (handle)
        ask_hsa = (int (*)(int, void *))dlsym(handle, "hsa_system_get_info");
    else
        flaw = "is not ROCm 5's, 6's or 7's";
    bound = !flaw;
    if (flaw)
        core_log(CORE_LOG_WARN, "cannot serve GPU buffers: the HIP runtime %s", flaw);
}

static struct gpu_library library = {STEM, bind_functions, PTHREAD_ONCE_INIT, 0};

/* Any call of HIP's would start it, so the layer below is asked, where that can be found. */
bool gpu_hip_is_running(void)
{
    uint16_t version;

    if (atomic_load_explicit(&running, memory_order_acquire))
        return true;
    if (!bound)
        gpu_library_look_for(&library);
    if (bound && (!ask_hsa || ask_hsa(HSA_INFO_VERSION_MAJOR, &version) != HSA_NOT_INITIALIZED))
        running = true;
    return running;
}

int gpu_hip_start(void)
{
    if (gpu_hip_is_running())
        return CORE_OK;
    if (!bound && !flaw && !gpu_hip_open(0))
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "no HIP runtime: cannot open " STEM ".5, .6 or .7; add ROCm's lib folder "
                         "to LD_LIBRARY_PATH");
    pthread_once(&library.once, bind_functions);
    if (!bound)
        return core_fail(CORE_ERR_UNAVAILABLE, "the HIP runtime %s; use ROCm 5.5 or later", flaw);

    hipError_t result = gpu_hip.hipInit(0);
    if (gpu_hip_check(result, "start HIP") != CORE_OK) {
        if (result == hipErrorNoDevice || result == hipErrorInvalidDevice)
            core_error_set("HIP finds no GPU; check access to /dev/kfd, and HIP_VISIBLE_DEVICES");
        return CORE_ERR_UNAVAILABLE;
    }
    started_here = true;
    running = true;
    return CORE_OK;
}

bool gpu_hip_was_started_here(void)
{
    return started_here;
}

bool gpu_hip_succeeds(hipError_t result)
{
    if (result != hipSuccess)
        (void)gpu_hip.hipGetLastError();
    return result == hipSuccess;
}

int gpu_hip_check(hipError_t result, const char *what)
{
    if (gpu_hip_succeeds(result))
        return CORE_OK;
    return core_fail(result == hipErrorOutOfMemory ? CORE_ERR_MEMORY : CORE_ERR_SYSTEM,
                     "cannot %s: %s (HIP error %d)", what, gpu_hip.hipGetErrorString(result),
                     (int)result);
}
