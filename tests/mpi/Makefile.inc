SCRIPT_TESTS += tests/mpi/arguments.sh tests/mpi/in_step.sh tests/mpi/lifetime.sh \
    tests/mpi/loading.sh tests/mpi/memory.sh tests/mpi/progress.sh tests/mpi/property.sh tests/mpi/disagree.sh \
    tests/mpi/routes.sh
EXTRA_DIST += tests/mpi/arithmetic.c tests/mpi/buffers.c tests/mpi/calls.h tests/mpi/derived.c tests/mpi/disagree.c \
    tests/mpi/disturb.h tests/mpi/errors.c tests/mpi/harness.h tests/mpi/in_step.c \
    tests/mpi/late_load.c tests/mpi/lib.sh tests/mpi/lifetime.c tests/mpi/memory.c \
    tests/mpi/move.h tests/mpi/plan.h tests/mpi/process.h tests/mpi/progress.c \
    tests/mpi/property.c tests/mpi/reduce.h tests/mpi/reference.h tests/mpi/routes.c \
    tests/mpi/short_io.c tests/mpi/threads.c

SCRIPT_TESTS += tests/mpi/abi.sh tests/mpi/births.sh tests/mpi/delivery.sh tests/mpi/edges.sh
EXTRA_DIST += tests/mpi/births.c tests/mpi/delivery.c tests/mpi/pretend_hfi1.c tests/mpi/send_tool.c tests/mpi/spy.c \
    tests/mpi/spy.h tests/mpi/traffic.c tests/mpi/nine.h tests/mpi/order.h tests/mpi/tally.h \
    tests/mpi/edges.c tests/mpi/user_ops.c tests/mpi/arguments.h tests/mpi/pending.h tests/mpi/persistent.h \
    tests/mpi/edges.h tests/mpi/topology.h tests/mpi/user_op.h tests/mpi/pretend_amd.c tests/mpi/f08_bindings.c

SCRIPT_TESTS += tests/mpi/requests.sh
EXTRA_DIST += tests/mpi/as_requests.c tests/mpi/habits.c tests/mpi/job.h tests/mpi/requests.c tests/mpi/starts.c

# Commands of their own, outside `make check`.
EXTRA_DIST += tests/apps tests/reliability
