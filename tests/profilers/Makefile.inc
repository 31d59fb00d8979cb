SCRIPT_TESTS += tests/profilers/order.sh
EXTRA_DIST += tests/profilers/profiled.c tests/profilers/tool.c tests/profilers/wait_tool.c \
    tests/profilers/waits.c
