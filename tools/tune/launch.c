#include "tools/tune/launch.h"

#include "tools/child.h"
#include "tools/install.h"

void tune_launch(struct tune_launch *launch)
{
    // clang-format off
    const char *environment[] = {
        "LD_PRELOAD", tools_preload_with_shim(),
        /* The table applies only where no engine is forced. */
        BENCHMARK_EVERY_CALL,
        "PGSHIM_TRANSPORT", launch->transport,
        "PGSHIM_MEASURE", "0",
        TOOLS_CHILD_NO_GUARDS,
        NULL};
    // clang-format on
    const char *directory = tools_scratch_make(tools_scratch_local());
    struct tools_child child = {.argv = launch->argv,
                                .environment = environment,
                                .output = tools_format("%s/stdout", directory),
                                .errors = tools_format("%s/stderr", directory),
                                .timeout_s = launch->timeout_s,
                                .progress = launch->progress};

    launch->failure = tools_child_run(&child, &launch->seconds);
    launch->output = launch->failure ? NULL : tools_read(child.output);
    if (launch->failure && !launch->is_quiet)
        tools_child_show_tail(child.errors);
    tools_scratch_remove(directory);
    if (tools_child_interruption())
        tools_die("`%s` was interrupted", tools_quote(child.argv));
}
