#include "group/findings.h"

#include "core/format.h"
#include "core/log.h"

#include <inttypes.h>
#include <stdatomic.h>

static struct group_finding findings[GROUP_MAX_FINDINGS];
static _Atomic size_t count;

struct group_finding_text group_finding_text(const struct group_finding *finding)
{
    struct group_finding_text out;
    char sizes[64] = "";

    if (finding->max_bytes < SIZE_MAX)
        snprintf(sizes, sizeof sizes, " of %s%s",
                 finding->min_bytes < finding->max_bytes ? "up to " : "",
                 core_size_text(finding->max_bytes).text);
    else if (finding->min_bytes > 0)
        snprintf(sizes, sizeof sizes, " of over %s", core_size_text(finding->min_bytes - 1).text);
    snprintf(out.text, sizeof out.text,
             "%s%s on %d ranks: pgshim %" PRIu64 ".%" PRIu64 " us, stock MPI %" PRIu64 ".%" PRIu64
             " us; takes %s",
             finding->subject, sizes, finding->ranks, finding->our_ns / 1000,
             finding->our_ns % 1000 / 100, finding->stock_ns / 1000, finding->stock_ns % 1000 / 100,
             finding->takes_stock ? "stock MPI" : "pgshim");
    return out;
}

void group_findings_add(struct group_finding finding)
{
    size_t index = count++;

    core_log(CORE_LOG_INFO, "measured %s", group_finding_text(&finding).text);
    if (index < GROUP_MAX_FINDINGS)
        findings[index] = finding;
}

const struct group_finding *group_findings(size_t *out_count)
{
    *out_count = core_min(count, GROUP_MAX_FINDINGS);
    return findings;
}
