#include "shim/report/write.h"

#include "core/program.h"
#include "shim/report/print.h"

#include <stdlib.h>

void shim_report_label(struct shim_report *report)
{
    const char *job = core_program_job(), *step = getenv("SLURM_STEP_ID");

    report->date = time(NULL);
    if (job)
        snprintf(report->job, sizeof report->job, "%s%s%s", job, step ? "." : "", step ? step : "");
}

int shim_report_write(const struct shim_report *report)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);

    if (out && shim_report_kind() == SHIM_REPORT_TABLE)
        shim_report_print_table(out, report);
    else if (out)
        shim_report_print_json(out, report);

    int status = out && fclose(out) == 0
                     ? shim_report_store(text, bytes)
                     : core_fail(CORE_ERR_MEMORY, "out of memory for the report");
    free(text);
    return status;
}
