SCRIPT_TESTS += tests/callers/callers.sh
EXTRA_DIST += tests/callers/own_names.c tests/callers/parallel.c tests/callers/plugins.c
