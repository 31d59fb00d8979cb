/*
 * usage: kernels run | print FOLDER | list
 * Runs each GPU kernel on random bits, against the host's kernel; writes each one's PTX; or lists
 * the GPUs.
 */
#include "nccl/kernel.h"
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
static void compare(const struct nccl_math *math, const char *got, const char *want)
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
static void try_kernel(struct nccl_lane *lane, const struct nccl_math *math, char **buffers,
                       size_t shift_bytes, size_t bytes)
{
    static char inputs[INPUTS][MAX_BYTES], got[MAX_BYTES];
    struct nccl_combination job = {.bytes = bytes, .input_count = INPUTS, .output_count = 2};

    for (int i = 0; i < INPUTS; i++) {
        for (size_t at = 0; at < MAX_BYTES; at++)
            inputs[i][at] = (char)(lrand48() >> 8);
        GPU(nccl_gpu_copy(buffers[i], inputs[i], MAX_BYTES));
        job.inputs[i] = job.outputs[i] = buffers[i] + shift_bytes;
    }
    for (int i = 1; i < INPUTS; i++)
        core_reduce(core_reduction_find(math->type, (enum core_op)math->op),
                    inputs[0] + shift_bytes, inputs[0] + shift_bytes, inputs[i] + shift_bytes,
                    bytes);
    memcpy(inputs[1] + shift_bytes, inputs[0] + shift_bytes, bytes);
    GPU(nccl_kernel_load(lane, math));
    nccl_kernel_run(lane, math, &job);
    GPU(nccl_lane_wait(lane));
    for (int i = 0; i < INPUTS; i++) {
        GPU(nccl_gpu_copy(got, buffers[i], MAX_BYTES));
        compare(math, got, inputs[i]);
    }
}

/* Halves the double of numbers whose double is exact. */
static void try_division(struct nccl_lane *lane, const struct nccl_math *math, char *buffer)
{
    static char halves[MAX_BYTES], got[MAX_BYTES];
    size_t bytes = math->element_bytes;
    int sign_bits = math->type <= CORE_INT64 ? 0xc0 : math->type <= CORE_UINT64 ? 0 : 0x80;
    struct nccl_combination job = {MAX_BYTES - bytes, .input_count = 1,   .output_count = 1,
                                   .divisor = 2,      .inputs = {buffer}, .outputs = {buffer}};

    for (size_t at = 0; at < MAX_BYTES; at++)
        halves[at] = (char)(lrand48() >> 8);
    for (size_t top = bytes - 1; top < MAX_BYTES; top += bytes)
        halves[top] = (char)((halves[top] & 0x3f) | (halves[top] & 0x40 ? sign_bits : 0));
    memcpy(got, halves, MAX_BYTES);
    core_reduce(core_reduction_find(math->type, CORE_SUM), got, halves, halves, job.bytes);
    GPU(nccl_gpu_copy(buffer, got, MAX_BYTES));
    GPU(nccl_kernel_load(lane, math));
    nccl_kernel_run(lane, math, &job);
    GPU(nccl_lane_wait(lane));
    GPU(nccl_gpu_copy(got, buffer, MAX_BYTES));
    compare(math, got, halves);
}

static void run(const struct nccl_math *math)
{
    static char *buffers[INPUTS];
    static struct nccl_lane *lane;
    struct nccl_memory memory;
    size_t bytes = math->element_bytes;

    if (!lane) {
        GPU(nccl_gpu_select(0, &(int){0}));
        for (int i = 0; i < INPUTS; i++)
            buffers[i] = device_new(KIND_DEVICE, MAX_BYTES);
        GPU(!nccl_memory_find(buffers[0], &memory));
        GPU(nccl_lane_take(&memory, &lane));
    }
    if (math->op == NCCL_DIVIDE) {
        try_division(lane, math, buffers[0]);
        return;
    }
    try_kernel(lane, math, buffers, 0, bytes);
    try_kernel(lane, math, buffers, 16, MAX_BYTES - 64 - bytes);
    try_kernel(lane, math, buffers, bytes, MAX_BYTES / 2);
}

static void print(const struct nccl_math *math, const char *folder)
{
    char path[4096], *text = nccl_kernel_source(math);

    snprintf(path, sizeof path, "%s/%d-%d.ptx", folder, math->type, math->op);
    FILE *file = fopen(path, "w");
    GPU(!file || !text || fputs(text, file) < 0 || fclose(file) != 0);
    free(text);
}

static int list(void)
{
    struct nccl_gpu_info info;
    int count;

    GPU(nccl_gpu_count(&count));
    for (int gpu = 0; gpu < count; gpu++) {
        GPU(nccl_gpu_describe(gpu, &info));
        printf("GPU %d: %s, %s\n", gpu, info.name, info.uuid);
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct nccl_math math;
    int kernels = 0;

    if (argc == 2 && strcmp(argv[1], "list") == 0)
        return list();
    for (enum core_type type = 0; type <= CORE_DOUBLE; type++)
        for (enum nccl_op op = 0; op < NCCL_OP_COUNT; op++) {
            if (op == NCCL_DIVIDE)
                math = nccl_math_of_division(type);
            else if (!nccl_math_find(core_reduction_find(type, (enum core_op)op), &math))
                continue;
            if (argc == 3)
                print(&math, argv[2]);
            else
                run(&math);
            kernels++;
        }
    printf("%d kernels\n", kernels);
    return 0;
}
