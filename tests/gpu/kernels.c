/*
 * usage: kernels run | print FOLDER | list
 * Runs each GPU kernel on random bits, against the host's kernel; writes each one's PTX; or lists
 * the GPUs.
 */
#include "gpu/kernel.h"
#include "gpu/mean.h"
#include "tests/gpu/device.h"

enum { INPUTS = 3, MAX_BYTES = 1 << 16 };

static bool is_nan(enum core_type type, const char *element, size_t bytes)
{
    static const uint64_t infinities[] = {[CORE_FLOAT16] = 0x7c00,
                                          [CORE_BFLOAT16] = 0x7f80,
                                          [CORE_FLOAT] = 0x7f800000,
                                          [CORE_DOUBLE] = 0x7ff0000000000000};
    uint64_t bits = 0;

    memcpy(&bits, element, bytes);
    return infinities[type] && (bits & ~((uint64_t)1 << (8 * bytes - 1))) > infinities[type];
}

/* A GPU gives every NaN one payload. */
static void compare(const struct gpu_math *math, const char *got, const char *want)
{
    size_t bytes = math->element_bytes;

    for (size_t at = 0; at < MAX_BYTES; at += bytes)
        if (memcmp(got + at, want + at, bytes) != 0 &&
            !(is_nan(math->type, got + at, bytes) && is_nan(math->type, want + at, bytes))) {
            printf("WRONG: type %d, op %d, byte %zu\n", math->type, math->op, at);
            exit(1);
        }
}

/* The outputs are the first two inputs. */
static void try_kernel(struct gpu_lane *lane, const struct gpu_math *math, char **buffers,
                       size_t shift_bytes, size_t bytes)
{
    static char inputs[INPUTS][MAX_BYTES], got[MAX_BYTES];
    struct gpu_combination job = {.bytes = bytes, .input_count = INPUTS, .output_count = 2};

    for (int i = 0; i < INPUTS; i++) {
        for (size_t at = 0; at < MAX_BYTES; at++)
            inputs[i][at] = (char)(lrand48() >> 8);
        GPU(gpu_copy(buffers[i], inputs[i], MAX_BYTES));
        job.inputs[i] = job.outputs[i] = buffers[i] + shift_bytes;
    }
    for (int i = 1; i < INPUTS; i++)
        core_reduce(core_reduction_find(math->type, (enum core_op)math->op),
                    inputs[0] + shift_bytes, inputs[0] + shift_bytes, inputs[i] + shift_bytes,
                    bytes);
    memcpy(inputs[1] + shift_bytes, inputs[0] + shift_bytes, bytes);
    GPU(gpu_kernel_load(lane, math));
    gpu_kernel_run(lane, math, &job);
    GPU(gpu_lane_wait(lane));
    for (int i = 0; i < INPUTS; i++) {
        GPU(gpu_copy(got, buffers[i], MAX_BYTES));
        compare(math, got, inputs[i]);
    }
}

static struct gpu_lane *open_lane(char **buffers)
{
    struct gpu_memory memory;
    struct gpu_lane *lane;

    GPU(gpu_select(0, &(int){0}));
    for (int i = 0; i < INPUTS; i++)
        buffers[i] = device_new(KIND_DEVICE, MAX_BYTES);
    GPU(!gpu_memory_find(buffers[0], &memory));
    GPU(gpu_lane_take(&memory, &lane));
    return lane;
}

static void try_reduction(struct gpu_lane *lane, const struct gpu_math *math, char **buffers)
{
    size_t bytes = math->element_bytes;

    try_kernel(lane, math, buffers, 0, bytes);
    try_kernel(lane, math, buffers, 16, MAX_BYTES - 64 - bytes);
    try_kernel(lane, math, buffers, bytes, MAX_BYTES / 2);
}

/* The buffers are the input, the marks and the output. A sum to narrow is that of one rank. */
static void try_mean_step(struct gpu_lane *lane, enum core_type type, enum core_mean_step step,
                          char **buffers)
{
    static char data[INPUTS][MAX_BYTES], got[MAX_BYTES];
    struct core_mean_job job = {data[0], data[2], (uint8_t *)data[1], MAX_BYTES / 16 - 1, 0.125, 7};
    enum core_type result = step == CORE_MEAN_MARK    ? CORE_UINT8
                            : step == CORE_MEAN_WIDEN ? core_mean_word(type)
                                                      : type;

    for (size_t at = 0; at < MAX_BYTES; at++) {
        data[0][at] = (char)(lrand48() >> 8);
        data[1][at] = (char)(lrand48() >> 8 & 1);
    }
    if (step == CORE_MEAN_NARROW) {
        core_mean_run(type, CORE_MEAN_WIDEN, &job);
        memcpy(data[0], data[2], MAX_BYTES);
    }
    for (int i = 0; i < INPUTS; i++)
        GPU(gpu_copy(buffers[i], data[i], MAX_BYTES));
    core_mean_run(type, step, &job);
    job.in = buffers[0];
    job.marks = (uint8_t *)buffers[1];
    job.out = buffers[2];
    gpu_mean_run(lane, type, step, job);
    GPU(gpu_lane_wait(lane));
    GPU(gpu_copy(got, buffers[2], MAX_BYTES));
    compare(&(struct gpu_math){result, GPU_OP_COUNT, core_type_bytes[result]}, got, data[2]);
}

static void print(char *text, const char *folder, enum core_type type, unsigned number)
{
    char path[4096];

    snprintf(path, sizeof path, "%s/%d-%u.ptx", folder, type, number);
    FILE *file = fopen(path, "w");
    GPU(!file || !text || fputs(text, file) < 0 || fclose(file) != 0);
    free(text);
}

static int list(void)
{
    struct gpu_info info;
    int count;

    GPU(gpu_count(&count));
    for (int gpu = 0; gpu < count; gpu++) {
        GPU(gpu_describe(gpu, &info));
        printf("GPU %d: %s, %s\n", gpu, info.name, info.uuid);
    }
    return 0;
}

int main(int argc, char **argv)
{
    char *buffers[INPUTS];
    struct gpu_math math;
    int kernels = 0;

    if (argc == 2 && strcmp(argv[1], "list") == 0)
        return list();

    struct gpu_lane *lane = argc == 3 ? NULL : open_lane(buffers);
    for (enum core_type type = 0; type <= CORE_DOUBLE; type++) {
        for (enum core_op op = 0;
             op <= CORE_MAX && gpu_math_find(core_reduction_find(type, op), &math); op++) {
            if (lane)
                try_reduction(lane, &math, buffers);
            else
                print(gpu_kernel_source(&math), argv[2], type, op);
            kernels++;
        }
        for (enum core_mean_step step = 0;
             step < CORE_MEAN_STEP_COUNT && core_mean_has_step(type, step); step++) {
            if (lane)
                try_mean_step(lane, type, step, buffers);
            else
                print(gpu_mean_source(type, step), argv[2], type, GPU_OP_COUNT + step);
            kernels++;
        }
    }
    printf("%d kernels\n", kernels);
    return 0;
}
