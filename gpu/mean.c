/* Each body does for the element at %in what core/reduce/mean.c does, and stores it at %out. */
#include "gpu/mean.h"

#include "gpu/kernel.h"
#include "gpu/runtime.h"

#include <stdio.h>

#define FLIP_SIGN(name) "  xor.b64 " name ", " name ", 0x8000000000000000;\n"

static void write_integer(FILE *out, enum core_type type, enum core_mean_step step)
{
    const char *name = gpu_kernel_type_name(type);
    const char *word = gpu_kernel_type_name(core_mean_word(type));

    if (step == CORE_MEAN_WIDEN)
        fprintf(out, "  ld.global.%s %%a, [%%in];\n  st.global.%s [%%out], %%a;\n", name, word);
    else
        fprintf(out,
                "  ld.global.%s %%a, [%%in];\n"
                "  div.s64 %%a, %%a, %%whole_ranks;\n"
                "  st.global.%s [%%out], %%a;\n",
                word, name);
}

static void write_halves(FILE *out, bool is_signed, enum core_mean_step step)
{
    if (step == CORE_MEAN_WIDEN) {
        fprintf(out,
                "  ld.global.u64 %%a, [%%in];\n%s"
                "  shr.u64 %%b, %%a, 32;\n"
                "  and.b64 %%a, %%a, 0xffffffff;\n"
                "  st.global.u64 [%%out], %%b;\n"
                "  st.global.u64 [%%out+8], %%a;\n",
                is_signed ? FLIP_SIGN("%a") : "");
        return;
    }
    fputs("  ld.global.u64 %b, [%in];\n"
          "  ld.global.u64 %a, [%in+8];\n"
          "  div.u64 %c, %b, %whole_ranks;\n"
          "  shl.b64 %c, %c, 32;\n"
          "  rem.u64 %b, %b, %whole_ranks;\n"
          "  shl.b64 %b, %b, 32;\n"
          "  add.u64 %a, %a, %b;\n"
          "  div.u64 %b, %a, %whole_ranks;\n"
          "  add.u64 %c, %c, %b;\n",
          out);
    if (is_signed)
        fputs(FLIP_SIGN("%c") "  rem.u64 %a, %a, %whole_ranks;\n"
                              "  setp.lt.s64 %p, %c, 0;\n"
                              "  setp.ne.and.u64 %p, %a, 0, %p;\n"
                              "  @%p add.u64 %c, %c, 1;\n",
              out);
    fputs("  st.global.u64 [%out], %c;\n", out);
}

static void write_half(FILE *out, enum core_type type, enum core_mean_step step)
{
    if (step == CORE_MEAN_WIDEN)
        fprintf(out,
                "  ld.global.b16 %%half, [%%in];\n%s"
                "  mul.rn.f32 %%x, %%x, %%scale;\n"
                "  st.global.f32 [%%out], %%x;\n",
                type == CORE_FLOAT16 ? "  cvt.f32.f16 %x, %half;\n"
                                     : "  mov.b16 %zero, 0;\n  mov.b32 %x, {%zero, %half};\n");
    else
        fprintf(out,
                "  ld.global.f32 %%x, [%%in];\n"
                "  div.rn.f32 %%x, %%x, %%scaled_ranks;\n"
                "  cvt.rn.%s.f32 %%half, %%x;\n"
                "  st.global.b16 [%%out], %%half;\n",
                gpu_kernel_type_name(type));
}

#define LOAD "  ld.global.$ %x, [%in];\n"
#define STORE "  st.global.$ [%out], %x;\n"
#define TEST_LARGE "  abs.$ %y, %x;\n  setp.gt.$ %p, %y, %limit;\n"
#define TEST_MARK                     \
    "  add.u64 %a, %marks, %index;\n" \
    "  ld.global.u8 %a, [%a];\n"      \
    "  setp.ne.u64 %p, %a, 0;\n"
#define SCALE "  @%p mul.rn.$ %x, %x, %scale;\n"
#define DIVIDE "  selp.$ %y, %scaled_ranks, %ranks, %p;\n  div.rn.$ %x, %x, %y;\n"

/* '$' stands for the type, and '#' for its size. */
static void write_real(FILE *out, enum core_type type, enum core_mean_step step)
{
    static const char *const bodies[] = {
        [CORE_MEAN_WIDEN] = LOAD TEST_LARGE SCALE "  selp.$ %y, 0.0, %x, %p;\n"
                                                  "  selp.$ %x, %x, 0.0, %p;\n"
                                                  "  st.global.$ [%out+#], %y;\n" STORE,
        [CORE_MEAN_NARROW] =
            "  ld.global.$ %y, [%in];\n"
            "  ld.global.$ %x, [%in+#];\n"
            "  setp.neu.$ %p, %y, 0.0;\n" SCALE "  @%p add.rn.$ %x, %y, %x;\n" DIVIDE STORE,
        [CORE_MEAN_MARK] = LOAD TEST_LARGE "  selp.u64 %a, 1, 0, %p;\n  st.global.u8 [%out], %a;\n",
        [CORE_MEAN_SHRINK] = LOAD TEST_MARK SCALE STORE,
        [CORE_MEAN_RESTORE] = LOAD TEST_MARK DIVIDE STORE};

    for (const char *at = bodies[step]; *at; at++) {
        if (*at == '$')
            fputs(gpu_kernel_type_name(type), out);
        else
            fputc(*at == '#' ? '0' + (int)core_type_bytes[type] : *at, out);
    }
}

static void write_constants(FILE *out, bool is_double)
{
    const char *real = is_double ? "f64" : "f32";

    fprintf(out,
            "  .reg .%s %%x, %%y, %%scale, %%ranks, %%scaled_ranks, %%limit;\n"
            "  .reg .f64 %%given_scale;\n"
            "  ld.param.f64 %%given_scale, [job+%zu];\n"
            "  %s %%scale, %%given_scale;\n"
            "  ld.param.u32 %%n, [job+%zu];\n"
            "  cvt.u64.u32 %%whole_ranks, %%n;\n"
            "  cvt.rn.%s.u32 %%ranks, %%n;\n"
            "  mul.rn.%s %%scaled_ranks, %%ranks, %%scale;\n"
            "  mul.rn.%s %%limit, %%scale, %s;\n",
            real, offsetof(struct core_mean_job, scale), is_double ? "mov.f64" : "cvt.rn.f32.f64",
            offsetof(struct core_mean_job, ranks), real, real, real,
            is_double ? "0d7FEFFFFFFFFFFFFF" : "0f7F7FFFFF");
}

static void write_pointer(FILE *out, const char *name, size_t offset_bytes)
{
    fprintf(out, "  ld.param.u64 %%a, [job+%zu];\n  cvta.to.global.u64 %s, %%a;\n", offset_bytes,
            name);
}

char *gpu_mean_source(enum core_type type, enum core_mean_step step)
{
    char *text = NULL;
    size_t text_bytes;
    FILE *out = open_memstream(&text, &text_bytes);

    if (!out)
        return NULL;
    fprintf(out, "// %s mean %d\n", gpu_kernel_type_name(type), step);
    gpu_kernel_write_head(out, type, sizeof(struct core_mean_job));
    fputs("  .reg .b64 %a, %b, %c, %whole_ranks, %inputs, %outputs, %marks, %in, %out;\n"
          "  .reg .b64 %index, %count;\n  .reg .b16 %half, %zero;\n",
          out);
    write_constants(out, type == CORE_DOUBLE);
    write_pointer(out, "%inputs", offsetof(struct core_mean_job, in));
    write_pointer(out, "%outputs", offsetof(struct core_mean_job, out));
    write_pointer(out, "%marks", offsetof(struct core_mean_job, marks));
    fprintf(out,
            "  ld.param.u64 %%count, [job+%zu];\n"
            "  mov.u64 %%index, %%thread;\n"
            "next:\n"
            "  setp.ge.u64 %%p, %%index, %%count;\n"
            "  @%%p bra done;\n"
            "  mad.lo.u64 %%in, %%index, %zu, %%inputs;\n"
            "  mad.lo.u64 %%out, %%index, %zu, %%outputs;\n",
            offsetof(struct core_mean_job, count), core_mean_in_bytes(type, step),
            core_mean_out_bytes(type, step));
    if (type >= CORE_FLOAT)
        write_real(out, type, step);
    else if (type >= CORE_FLOAT16)
        write_half(out, type, step);
    else if (core_type_bytes[type] == 8)
        write_halves(out, type == CORE_INT64, step);
    else
        write_integer(out, type, step);
    fputs("  add.u64 %index, %index, %threads;\n  bra next;\ndone:\n", out);
    return gpu_kernel_end_source(out, &text);
}

static int run_on_host(struct gpu_lane *lane, enum core_type type, enum core_mean_step step,
                       struct core_mean_job job)
{
    size_t in_bytes = job.count * core_mean_in_bytes(type, step);
    size_t out_bytes = job.count * core_mean_out_bytes(type, step);
    size_t mark_bytes = step == CORE_MEAN_SHRINK || step == CORE_MEAN_RESTORE ? job.count : 0;
    size_t out_at = core_round_up(in_bytes, 64), marks_at = out_at + out_bytes;
    void *result = job.out;
    char *host;
    int status;

    if ((status = gpu_lane_wait(lane)) != CORE_OK ||
        (status = gpu_lane_staging(lane, marks_at + mark_bytes, &host)) != CORE_OK)
        return status;
    gpu_lane_copy(lane, host, job.in, in_bytes);
    gpu_lane_copy(lane, host + marks_at, job.marks, mark_bytes);
    if ((status = gpu_lane_wait(lane)) != CORE_OK)
        return status;
    job.in = host;
    job.out = host + out_at;
    job.marks = (uint8_t *)host + marks_at;
    core_mean_run(type, step, &job);
    gpu_lane_copy(lane, result, job.out, out_bytes);
    return gpu_lane_wait(lane);
}

void gpu_mean_run(struct gpu_lane *lane, enum core_type type, enum core_mean_step step,
                  struct core_mean_job job)
{
    void **kernel = &lane->mean_kernels[type][step];

    if (!gpu_runtime->compile) {
        lane->status = run_on_host(lane, type, step, job);
        return;
    }
    if (lane->status == CORE_OK && !*kernel)
        lane->status = gpu_kernel_compile(gpu_mean_source(type, step), kernel);
    gpu_kernel_launch(lane, *kernel, core_div_up(job.count, 4), &job);
}
