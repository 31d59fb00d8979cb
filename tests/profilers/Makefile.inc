SCRIPT_TESTS += tests/profilers/order.sh
EXTRA_DIST += tests/profilers/profiled.c tests/profilers/tool.c
