/*
 * HIP, on the GPU of fake.h. It behaves as the ROCm that its file name ends in:
 *
 *   all  any call starts it; a reset spares pinned memory where there are several GPUs; an id has
 *        32 bits; memory from HSA is one endless range of GPU 0
 *   5    no GPU has a UUID
 *   5, 6 each call overwrites the last error
 *   7    an error stays until it is fetched
 *
 * It lacks the queries whose types or answers differ between versions.
 */
#include "core/util.h"

#include <dlfcn.h>
#include <sys/mman.h>

#pragma GCC visibility push(default)
#include "tests/gpu/fake.h"

#include <hip/hip_runtime_api.h>

int hsa_system_get_info(int attribute, void *out_value);
#pragma GCC visibility pop

enum { MAX_PINS = 64, HSA_NOT_INITIALIZED = 0x100b, ID_OF_HSA = 1 << 30 };

static _Atomic bool started;
static _Thread_local bool has_gpu;
static _Thread_local hipError_t last_error;
static int major;

static struct pin {
    char *pages;
    size_t bytes;
} pins[MAX_PINS];

__attribute__((constructor)) static void find_major(void)
{
    Dl_info self;

    REQUIRE(dladdr(&major, &self));
    char *file = realpath(self.dli_fname, NULL), *version = file ? strstr(file, ".so.") : NULL;
    REQUIRE(version);
    major = version[4] - '0';
    free(file);
}

/* Every call passes here. */
static int own_gpu(void)
{
    started = true;
    if (!has_gpu)
        fake_make_current(0);
    has_gpu = true;
    return fake_current_gpu();
}

static hipError_t end(hipError_t result)
{
    own_gpu();
    if (major < 7 || (result != hipSuccess && result != hipErrorNotReady))
        last_error = result;
    return result;
}

int hsa_system_get_info(int attribute, void *out_value)
{
    REQUIRE(attribute == 0);
    *(uint16_t *)out_value = 1;
    return started ? 0 : HSA_NOT_INITIALIZED;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

hipError_t hipGetLastError(void)
{
    hipError_t error = last_error;

    own_gpu();
    last_error = hipSuccess;
    return error;
}

const char *hipGetErrorString(hipError_t error)
{
    return error == hipErrorOutOfMemory ? "out of memory"
           : error == hipErrorNoDevice  ? "no device"
                                        : "planted fault";
}

/* Devices */

hipError_t hipInit(unsigned flags)
{
    REQUIRE(flags == 0);
    return end(fake_gpu_count() > 0 ? hipSuccess : hipErrorNoDevice);
}

hipError_t hipGetDeviceCount(int *count)
{
    *count = fake_gpu_count();
    return hipInit(0);
}

hipError_t hipGetDevice(int *gpu)
{
    *gpu = own_gpu();
    return end(hipSuccess);
}

hipError_t hipSetDevice(int gpu)
{
    if (gpu < 0 || gpu >= fake_gpu_count())
        return end(hipErrorInvalidDevice);
    own_gpu();
    fake_make_current(gpu);
    return end(hipSuccess);
}

hipError_t hipDeviceGetName(char *name, int bytes, hipDevice_t gpu)
{
    snprintf(name, (size_t)bytes, "Fake GPU %d of ROCm %d", gpu, major);
    return end(hipSuccess);
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t gpu)
{
    REQUIRE(gpu < fake_gpu_count());
    *bytes = CORE_GIB;
    return end(hipSuccess);
}

hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t gpu)
{
    char text[sizeof uuid->bytes + 1] = "XX";
    uint64_t words[2];

    fake_gpu_identity(gpu, words);
    if (major > 5)
        snprintf(text, sizeof text, "%016llx", (unsigned long long)words[0] + words[1]);
    memcpy(uuid->bytes, text, sizeof uuid->bytes);
    return end(hipSuccess);
}

hipError_t hipDeviceGetPCIBusId(char *text, int bytes, int gpu)
{
    uint64_t words[2];

    fake_gpu_identity(gpu, words);
    REQUIRE(bytes > 12);
    snprintf(text, (size_t)bytes, "0000:%02x:00.0", (unsigned)words[1]);
    return end(hipSuccess);
}

hipError_t hipDeviceReset(void)
{
    LOCKED;

    fake_reset(own_gpu(), fake_gpu_count() > 1);
    if (fake_gpu_count() == 1)
        memset(pins, 0, sizeof pins);
    return end(hipSuccess);
}

/* Memory */

static hipError_t allocate(enum fake_kind kind, size_t bytes, void **out_pointer)
{
    own_gpu();
    *out_pointer = fake_allocate(kind, bytes);
    return end(*out_pointer ? hipSuccess : hipErrorOutOfMemory);
}

hipError_t hipMalloc(void **pointer, size_t bytes)
{
    return allocate(FAKE_PLAIN, bytes, pointer);
}

hipError_t hipMallocManaged(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(FAKE_MANAGED, bytes, pointer);
}

hipError_t hipMallocAsync(void **pointer, size_t bytes, hipStream_t stream)
{
    (void)stream;
    return allocate(FAKE_POOLED, bytes, pointer);
}

hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(FAKE_PINNED, bytes, pointer);
}

hipError_t hipFree(void *pointer)
{
    fake_free(pointer);
    return end(hipSuccess);
}

hipError_t hipHostFree(void *pointer)
{
    return hipFree(pointer);
}

static struct pin *find_pin(const void *pointer)
{
    for (struct pin *pin = pins; pin < pins + MAX_PINS; pin++)
        if (pointer ? (uintptr_t)pointer - (uintptr_t)pin->pages < pin->bytes : !pin->pages)
            return pin;
    return NULL;
}

/* Pages that went while they were pinned would stand in for the next ones at their address. */
hipError_t hipHostRegister(void *pages, size_t bytes, unsigned flags)
{
    LOCKED;
    struct pin *vacant = find_pin(NULL);

    REQUIRE(vacant && !find_pin(pages) && flags == hipHostRegisterPortable);
    for (const struct pin *pin = pins; pin < pins + MAX_PINS; pin++)
        REQUIRE(!pin->pages || (msync(pin->pages, pin->bytes, MS_ASYNC) == 0 &&
                                (uintptr_t)pin->pages - (uintptr_t)pages >= bytes));
    if (fake_fault("pin"))
        return end(hipErrorInvalidValue);
    *vacant = (struct pin){pages, bytes};
    return end(hipSuccess);
}

hipError_t hipHostUnregister(void *pages)
{
    LOCKED;
    struct pin *pin = find_pin(pages);

    if (pin)
        *pin = (struct pin){0};
    return end(pin ? hipSuccess : hipErrorHostMemoryNotRegistered);
}

static void describe(void *pointer, hipPointer_attribute attribute, void *value)
{
    struct fake_allocation pinned = {.kind = FAKE_PINNED, .id = ID_OF_HSA + 1};
    struct fake_allocation foreign = {.kind = FAKE_FOREIGN, .id = ID_OF_HSA};
    const struct fake_allocation *memory = find_pin(pointer) ? &pinned : fake_find(pointer);

    if (memory && memory->kind == FAKE_FOREIGN)
        memory = &foreign;
    if (attribute == HIP_POINTER_ATTRIBUTE_BUFFER_ID)
        *(uint32_t *)value = memory ? (uint32_t)memory->id : 0;
    else if (attribute == HIP_POINTER_ATTRIBUTE_HOST_POINTER)
        *(void **)value = memory && (memory->kind == FAKE_PINNED || memory->kind == FAKE_MANAGED)
                              ? pointer
                              : NULL;
    else if (attribute == HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = memory ? memory->gpu : -2;
    else if (attribute == HIP_POINTER_ATTRIBUTE_IS_MANAGED)
        *(bool *)value = memory && memory->kind == FAKE_MANAGED;
    else
        REQUIRE(!"an attribute that every version gets right");
}

hipError_t hipDrvPointerGetAttributes(unsigned count, hipPointer_attribute *attributes,
                                      void **values, hipDeviceptr_t pointer)
{
    LOCKED;

    for (unsigned i = 0; i < count && pointer; i++)
        describe(pointer, attributes[i], values[i]);
    return end(pointer ? hipSuccess : hipErrorInvalidValue);
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *base, size_t *bytes, hipDeviceptr_t pointer)
{
    LOCKED;
    const struct fake_allocation *memory = fake_find(pointer);

    if (!memory)
        return end(hipErrorNotFound);
    *base = memory->kind == FAKE_FOREIGN ? (void *)0x1000 : memory->address;
    *bytes = memory->kind == FAKE_FOREIGN ? SIZE_MAX : memory->bytes;
    return end(hipSuccess);
}

/* Streams and events */

/* ROCm 5 has no handle for the default stream but NULL. */
static hipStream_t checked(hipStream_t stream)
{
    own_gpu();
    REQUIRE((uintptr_t)stream != 1 && stream != hipStreamPerThread);
    return stream;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags)
{
    own_gpu();
    REQUIRE(flags == hipStreamNonBlocking);
    *stream = fake_stream_new();
    return end(hipSuccess);
}

hipError_t hipStreamQuery(hipStream_t stream)
{
    return end(fake_stream_is_idle(checked(stream)) ? hipSuccess : hipErrorNotReady);
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    fake_stream_finish(checked(stream));
    return end(hipSuccess);
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    struct fake_rows rows = {to, from, bytes, .count = 1};

    REQUIRE(kind == hipMemcpyDefault);
    return end(fake_copy(rows, checked(stream)) ? hipSuccess : hipErrorIllegalAddress);
}

static bool is_device(const void *pointer)
{
    const struct fake_allocation *memory = fake_find(pointer);

    return memory && memory->kind != FAKE_PINNED;
}

/* ROCm 5 gets hipMemcpyDefault wrong here. */
hipError_t hipMemcpy2DAsync(void *to, size_t to_pitch_bytes, const void *from,
                            size_t from_pitch_bytes, size_t bytes, size_t count, hipMemcpyKind kind,
                            hipStream_t stream)
{
    LOCKED;
    struct fake_rows rows = {to, from, bytes, to_pitch_bytes, from_pitch_bytes, count};

    REQUIRE(is_device(from) == (kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice));
    REQUIRE(is_device(to) == (kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice));
    REQUIRE(kind != hipMemcpyDefault);
    return end(fake_copy(rows, checked(stream)) ? hipSuccess : hipErrorIllegalAddress);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags)
{
    REQUIRE(flags == hipEventDisableTiming);
    *event = fake_event_new();
    return end(hipSuccess);
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    free(event);
    return end(hipSuccess);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    fake_event_record(event, checked(stream));
    return end(hipSuccess);
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags)
{
    REQUIRE(flags == 0);
    fake_event_await(event, checked(stream));
    return end(hipSuccess);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
