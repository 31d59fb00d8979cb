#include "bench/device.h"

#include "core/settings.h"
#include "gpu/gpu.h"

int bench_device_open(struct bench_device *device, const struct bench_case *test)
{
    *device = (struct bench_device){0};

    int status = gpu_alloc(test->recv_bytes, &device->recv);
    if (status == CORE_OK && test->send)
        status = gpu_alloc(test->send_bytes, &device->send);
    return status;
}

void bench_device_close(struct bench_device *device)
{
    gpu_free(device->send);
    gpu_free(device->recv);
}

static int copy(void *gpu, void *host, size_t bytes, bool to_gpu)
{
    if (bytes == 0)
        return CORE_OK;
    return to_gpu ? gpu_copy(gpu, host, bytes) : gpu_copy(host, gpu, bytes);
}

int bench_device_copy_input(const struct bench_device *device, struct bench_case *test, bool to_gpu)
{
    char *buffer = test->send ? device->send : device->recv;
    ptrdiff_t offset = test->input.start - (test->send ? test->send : test->recv);

    return copy(buffer + offset, test->input.start, test->input.bytes, to_gpu);
}

int bench_device_copy_output(const struct bench_device *device, struct bench_case *test,
                             bool to_gpu)
{
    if (test->output_count == 0)
        return CORE_OK;
    const struct bench_span *first = test->outputs;

    return copy((char *)device->recv + (first->start - test->recv), first->start,
                first->bytes * (size_t)test->output_count, to_gpu);
}

enum core_vendor bench_device_vendor_asked_for(void)
{
    core_settings_load(); /* pgshim itself reports a malformed value */
    return core_vendor_of_settings();
}
