#include "core/vendor.h"

#include "core/settings.h"

#ifdef HAVE_CUDA
#define WITHOUT_CUDA NULL
#else
#define WITHOUT_CUDA "pgshim was built without CUDA's headers; configure it with --with-cuda"
#endif

#ifdef HAVE_HIP
#define WITHOUT_HIP NULL
#else
#define WITHOUT_HIP "pgshim was built without HIP's headers; configure it with --with-hip"
#endif

const struct core_vendor_facts core_vendors[CORE_VENDOR_COUNT] = {
    [CORE_NVIDIA] = {"NVIDIA", "CUDA", "NCCL", "nccl", "cuda-staged", "libnccl.so.2",
                     "/dev/nvidiactl", "CUDA_VISIBLE_DEVICES", WITHOUT_CUDA},
    [CORE_AMD] = {"AMD", "HIP", "RCCL", "rccl", "hip-staged", "librccl.so.1", "/dev/kfd",
                  "HIP_VISIBLE_DEVICES", WITHOUT_HIP},
};

enum core_vendor core_vendor;

enum core_vendor core_vendor_of_settings(void)
{
    return core_settings.engine == CORE_CHOICE_RCCL ? CORE_AMD : CORE_NVIDIA;
}
