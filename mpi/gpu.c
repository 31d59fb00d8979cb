#include "mpi/gpu.h"

#include "core/text.h"
#include "core/vendor.h"
#include "mpi/library.h"
#include "mpi/objects.h"

#include <dlfcn.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

/* As MPICH's MPIX_GPU_SUPPORT_CUDA, _ZE and _HIP. */
enum vendor { NVIDIA, INTEL, AMD, VENDOR_COUNT };

static const struct {
    const char *mpich_query, *ompi_query, *ucx_module, *runtime_function;
} vendors[VENDOR_COUNT] = {
    [NVIDIA] = {"MPIX_Query_cuda_support", NULL, "libuct_cuda.so", "cuInit"},
    [INTEL] = {"MPIX_Query_ze_support", NULL, "libuct_ze.so", "zeInit"},
    [AMD] = {"MPIX_Query_hip_support", "MPIX_Query_rocm_support", "libuct_rocm.so", "hipInit"},
};

static bool has_intel_card(void)
{
    bool has_one = false;
    glob_t found;

    if (glob("/sys/class/drm/renderD*/device/vendor", 0, NULL, &found) != 0)
        return false;
    for (size_t i = 0; i < found.gl_pathc; i++)
        has_one |= strcmp(core_text_peek("%s", found.gl_pathv[i]).text, "0x8086") == 0;
    globfree(&found);
    return has_one;
}

static bool has_device(enum vendor vendor)
{
    return vendor == INTEL
               ? has_intel_card()
               : access(core_vendors[vendor == AMD ? CORE_AMD : CORE_NVIDIA].device_file, F_OK) ==
                     0;
}

/* WSL has one file for every vendor's. */
static bool may_have_device(enum vendor vendor)
{
    return has_device(vendor) || access("/dev/dxg", F_OK) == 0;
}

/* An MPI may answer for its build, so its own yes counts only beside a device. Another library
 * that answers in its place may have memory of any kind. */
static void *query_for(const char *name, bool has_memory)
{
    void *query = name ? mpi_library_symbol(name) : NULL;

    return query && (has_memory || !mpi_library_holds(query)) ? query : NULL;
}

static bool says_yes(const char *name, bool has_memory)
{
    int (*query)(void) = query_for(name, has_memory);

    return query && query();
}

static bool is_aware(enum vendor vendor, bool has_memory)
{
    int (*query)(int, int *) = query_for("MPIX_GPU_query_support", has_memory), answer = 0;
    const bool *has_cuda_on = mpi_library_symbol("opal_cuda_support");

    /* To an MPICH that is older than its HIP support, that vendor is a fatal error. */
    if (query && (vendor != AMD || mpi_library_symbol(vendors[AMD].mpich_query)) &&
        query((int)vendor, &answer) == 0 && answer)
        return true;
    if (vendor != NVIDIA)
        return says_yes(vendors[vendor].mpich_query, has_memory) ||
               says_yes(vendors[vendor].ompi_query, has_memory);

    /* Open MPI 4's own answer is for its build, and it keeps the run's choice apart. */
    bool is_off = has_cuda_on && !*has_cuda_on && !query_for(vendors[NVIDIA].mpich_query, false);
    /* MPICH 3.4 can abort in MPIX_Query_cuda_support. */
    return !query && !is_off && says_yes(vendors[NVIDIA].mpich_query, has_memory);
}

static enum vendor ours(void)
{
    return core_vendor == CORE_AMD ? AMD : NVIDIA;
}

bool mpi_gpu_is_aware(void)
{
    static _Atomic int known = -1;

    if (known < 0)
        known = is_aware(ours(), true);
    return known;
}

/* Open MPI 4 and MPICH over UCX pass on the memory of any module of UCX, and have no query. */
static void find_ucx_modules(struct mpi_objects objects, void *out_by_vendor)
{
    for (const struct mpi_object *object = objects.first; object != objects.end; object++)
        for (enum vendor vendor = 0; vendor < VENDOR_COUNT; vendor++)
            ((bool *)out_by_vendor)[vendor] |=
                strstr(object->soname, vendors[vendor].ucx_module) != NULL;
}

/* MPICH's libmpi_abi exports no query, but links to the runtime of each vendor that it knows. */
static bool is_silently_aware(enum vendor vendor)
{
    struct mpi_library library = mpi_library_find();

    return library.abi == MPI_LIBRARY_STANDARD && library.handle &&
           dlsym(library.handle, vendors[vendor].runtime_function);
}

/* Cray's, Intel's and MVAPICH's switches, which need not say for which vendor. */
static bool is_switched_on(void)
{
    static const char *const variables[] = {"MPICH_GPU_SUPPORT_ENABLED",
                                            "MPICH_RDMA_ENABLED_CUDA",
                                            "I_MPI_OFFLOAD",
                                            "MV2_USE_CUDA",
                                            "MV2_USE_ROCM",
                                            "MVP_ENABLE_GPU"};
    bool is_on = false;

    for (size_t i = 0; i < CORE_LENGTH(variables); i++)
        is_on |= mpi_library_switch(variables[i]);
    return is_on;
}

bool mpi_gpu_is_out_of_reach(bool serves_ours)
{
    bool has_ucx_module[VENDOR_COUNT] = {0};

    mpi_objects_visit(find_ucx_modules, has_ucx_module);
    for (enum vendor vendor = 0; vendor < VENDOR_COUNT; vendor++) {
        if (serves_ours && vendor == ours())
            continue;

        bool has_memory = may_have_device(vendor);
        if (is_aware(vendor, has_memory) ||
            (has_memory && (has_ucx_module[vendor] || is_silently_aware(vendor))))
            return true;
    }
    return is_switched_on() && (!serves_ours || has_device(ours() == AMD ? NVIDIA : AMD) ||
                                (has_device(INTEL) && mpi_library_switch("I_MPI_OFFLOAD")));
}
