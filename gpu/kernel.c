#include "gpu/kernel.h"

#include "gpu/runtime.h"

#include <stdio.h>
#include <stdlib.h>

enum { VECTOR_BYTES = 16, BLOCK_THREADS = 256, MAX_BLOCKS = 1 << 20 };

/* A type's PTX names: its own, as it lies in memory, and as it is worked on in registers. */
static const struct form {
    const char *name, *stored, *worked;
    size_t bytes;
} forms[CORE_DOUBLE + 1] = {
    [CORE_INT8] = {"s8", "s8", "s32", 1},      [CORE_UINT8] = {"u8", "u8", "u32", 1},
    [CORE_INT16] = {"s16", "s16", "s32", 2},   [CORE_UINT16] = {"u16", "u16", "u32", 2},
    [CORE_INT32] = {"s32", "s32", "s32", 4},   [CORE_UINT32] = {"u32", "u32", "u32", 4},
    [CORE_INT64] = {"s64", "s64", "s64", 8},   [CORE_UINT64] = {"u64", "u64", "u64", 8},
    [CORE_FLOAT16] = {"f16", "b16", "f32", 2}, [CORE_BFLOAT16] = {"bf16", "b16", "f32", 2},
    [CORE_FLOAT] = {"f32", "f32", "f32", 4},   [CORE_DOUBLE] = {"f64", "f64", "f64", 8},
};

bool gpu_math_find(const struct core_reduction *reduction, struct gpu_math *out_math)
{
    enum core_type type = reduction->type;

    if (reduction->op == CORE_SUM && type == CORE_FLOAT_COMPLEX)
        type = CORE_FLOAT;
    if (reduction->op == CORE_SUM && type == CORE_DOUBLE_COMPLEX)
        type = CORE_DOUBLE;
    if (type > CORE_DOUBLE || type == CORE_INT16 || type == CORE_UINT16 || reduction->op > CORE_MAX)
        return false;
    *out_math = (struct gpu_math){type, (enum gpu_op)reduction->op, forms[type].bytes};
    return true;
}

const char *gpu_kernel_type_name(enum core_type type)
{
    return forms[type].name;
}

void gpu_kernel_write_head(FILE *out, enum core_type type, size_t job_bytes)
{
    fprintf(out,
            ".version 7.0\n.target sm_%d\n.address_size 64\n"
            ".visible .entry kernel(.param .align 8 .b8 job[%zu])\n{\n"
            "  .reg .pred %%p;\n  .reg .u32 %%n;\n  .reg .u64 %%thread, %%threads;\n"
            "  mov.u32 %%n, %%tid.x;\n  cvt.u64.u32 %%thread, %%n;\n"
            "  mov.u32 %%n, %%ctaid.x;\n  mad.wide.u32 %%thread, %%n, %d, %%thread;\n"
            "  mov.u32 %%n, %%nctaid.x;\n  mul.wide.u32 %%threads, %%n, %d;\n",
            type == CORE_BFLOAT16 ? 80 : 50, job_bytes, BLOCK_THREADS, BLOCK_THREADS);
}

char *gpu_kernel_end_source(FILE *out, char **text)
{
    fputs("  ret;\n}\n", out);
    if (fclose(out) == 0)
        return *text;
    free(*text);
    return NULL;
}

int gpu_kernel_compile(char *text, void **out_kernel)
{
    if (!text)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a GPU kernel");

    int status = gpu_runtime->compile(text, out_kernel);
    free(text);
    return status;
}

void gpu_kernel_launch(struct gpu_lane *lane, void *kernel, size_t threads, void *job)
{
    unsigned blocks = (unsigned)core_min(core_div_up(threads, BLOCK_THREADS), MAX_BLOCKS);

    if (lane->status == CORE_OK)
        lane->status = gpu_runtime->launch(kernel, blocks, BLOCK_THREADS, job, lane->stream);
}

static bool is_half(const struct gpu_math *math)
{
    return math->type == CORE_FLOAT16 || math->type == CORE_BFLOAT16;
}

/* Writes "OPCODE.global[.vN].TYPE" and, in the order that the opcode wants, %at and registers. */
static void write_access(FILE *out, const struct gpu_math *math, bool store, char bank, int width)
{
    fprintf(out, "  %s.global%s.%s %s", store ? "st" : "ld",
            width == 1   ? ""
            : width == 2 ? ".v2"
                         : ".v4",
            forms[math->type].stored, store ? "[%at], {" : "{");
    for (int i = 0; i < width; i++)
        fprintf(out, "%s%%%c%d", i ? ", " : "", bank, i);
    fprintf(out, "}%s;\n", store ? "" : ", [%at]");
}

static void write_widening(FILE *out, const struct gpu_math *math, const char *to, char bank, int i)
{
    if (math->type == CORE_FLOAT16)
        fprintf(out, "  cvt.f32.f16 %s, %%%c%d;\n", to, bank, i);
    else
        fprintf(out, "  mov.b32 %s, {%%zero, %%%c%d};\n", to, bank, i);
}

/* %aI = %aI op %bI. A 16-bit float is rounded at each step, as on the host. */
static void write_step(FILE *out, const struct gpu_math *math, int i)
{
    const struct form *form = &forms[math->type];
    const char *rounding = form->worked[0] == 'f' ? ".rn" : math->op == GPU_PROD ? ".lo" : "";
    char left[16] = "%left", right[16] = "%right";

    if (is_half(math)) {
        write_widening(out, math, left, 'a', i);
        write_widening(out, math, right, 'b', i);
    } else {
        snprintf(left, sizeof left, "%%a%d", i);
        snprintf(right, sizeof right, "%%b%d", i);
    }
    if (math->op == GPU_SUM || math->op == GPU_PROD)
        fprintf(out, "  %s%s.%s %s, %s, %s;\n", math->op == GPU_SUM ? "add" : "mul", rounding,
                form->worked, left, left, right);
    else
        fprintf(out, "  setp.%s.%s %%p, %s, %s;\n  selp.%s %s, %s, %s, %%p;\n",
                math->op == GPU_MIN ? "lt" : "gt", form->worked, right, left, form->worked, left,
                right, left);
    if (is_half(math))
        fprintf(out, "  cvt.rn.%s.f32 %%a%d, %s;\n", form->name, i, left);
}

/* Points %at at this thread's place in buffer %n of the list that starts at `list_offset`. */
static void write_address(FILE *out, size_t list_offset)
{
    fprintf(out,
            "  mad.wide.u32 %%at, %%n, 8, %%job;\n"
            "  ld.param.u64 %%at, [%%at+%zu];\n"
            "  cvta.to.global.u64 %%at, %%at;\n"
            "  add.u64 %%at, %%at, %%offset;\n"
            "  add.u32 %%n, %%n, 1;\n",
            list_offset);
}

/* The grid strides over the bytes from %begin to %end, `width` elements a thread. */
static void write_loop(FILE *out, const struct gpu_math *math, const char *label, int width)
{
    size_t step_bytes = (size_t)width * math->element_bytes;

    fprintf(out,
            "  mad.lo.u64 %%offset, %%thread, %zu, %%begin;\n"
            "%s:\n"
            "  setp.ge.u64 %%p, %%offset, %%end;\n"
            "  @%%p bra %s_done;\n"
            "  mov.u32 %%n, 0;\n",
            step_bytes, label, label);
    write_address(out, offsetof(struct gpu_combination, inputs));
    write_access(out, math, false, 'a', width);
    fprintf(out, "%s_input:\n", label);
    write_address(out, offsetof(struct gpu_combination, inputs));
    write_access(out, math, false, 'b', width);
    for (int i = 0; i < width; i++)
        write_step(out, math, i);
    fprintf(out, "  setp.lt.u32 %%p, %%n, %%inputs;\n  @%%p bra %s_input;\n", label);
    fprintf(out, "  mov.u32 %%n, 0;\n%s_output:\n", label);
    write_address(out, offsetof(struct gpu_combination, outputs));
    write_access(out, math, true, 'a', width);
    fprintf(out,
            "  setp.lt.u32 %%p, %%n, %%outputs;\n"
            "  @%%p bra %s_output;\n"
            "  mad.lo.u64 %%offset, %%threads, %zu, %%offset;\n"
            "  bra %s;\n"
            "%s_done:\n",
            label, step_bytes, label, label);
}

static int vector_width(const struct gpu_math *math)
{
    return (int)core_min(VECTOR_BYTES / math->element_bytes, 4);
}

char *gpu_kernel_source(const struct gpu_math *math)
{
    static const char *const op_names[] = {
        [GPU_SUM] = "sum", [GPU_PROD] = "prod", [GPU_MIN] = "min", [GPU_MAX] = "max"};
    const struct form *form = &forms[math->type];
    char *text = NULL;
    size_t text_bytes;
    FILE *out = open_memstream(&text, &text_bytes);

    if (!out)
        return NULL;
    fprintf(out, "// %s %s\n", form->name, op_names[math->op]);
    gpu_kernel_write_head(out, math->type, sizeof(struct gpu_combination));
    fprintf(out,
            "  .reg .%s %%a<4>, %%b<4>;\n  .reg .f32 %%left, %%right;\n  .reg .b16 %%zero;\n"
            "  .reg .u32 %%inputs, %%outputs;\n  .reg .u64 %%job, %%at, %%offset, %%begin, %%end;\n"
            "  mov.b16 %%zero, 0;\n  mov.u64 %%job, job;\n"
            "  ld.param.u32 %%inputs, [job+%zu];\n  ld.param.u32 %%outputs, [job+%zu];\n"
            "  mov.u64 %%begin, 0;\n  ld.param.u64 %%end, [job+%zu];\n",
            is_half(math) ? "b16" : form->worked, offsetof(struct gpu_combination, input_count),
            offsetof(struct gpu_combination, output_count),
            offsetof(struct gpu_combination, vector_bytes));
    write_loop(out, math, "vectors", vector_width(math));
    fprintf(out, "  mov.u64 %%begin, %%end;\n  ld.param.u64 %%end, [job+%zu];\n",
            offsetof(struct gpu_combination, bytes));
    write_loop(out, math, "rest", 1);
    return gpu_kernel_end_source(out, &text);
}

int gpu_kernel_load(struct gpu_lane *lane, const struct gpu_math *math)
{
    if (gpu_kernel_is_loaded(lane, math))
        return CORE_OK;
    return gpu_kernel_compile(gpu_kernel_source(math), &lane->kernels[math->type][math->op]);
}

void gpu_kernel_run(struct gpu_lane *lane, const struct gpu_math *math,
                    struct gpu_combination *combination)
{
    uintptr_t address_bits = 0;
    size_t thread_bytes = math->element_bytes;

    for (uint32_t i = 0; i < combination->input_count; i++)
        address_bits |= (uintptr_t)combination->inputs[i];
    for (uint32_t i = 0; i < combination->output_count; i++)
        address_bits |= (uintptr_t)combination->outputs[i];
    combination->vector_bytes = 0;
    if (address_bits % VECTOR_BYTES == 0) {
        combination->vector_bytes = combination->bytes / VECTOR_BYTES * VECTOR_BYTES;
        thread_bytes *= (size_t)vector_width(math);
    }
    gpu_kernel_launch(lane, lane->kernels[math->type][math->op],
                      core_div_up(combination->bytes, thread_bytes), combination);
}
