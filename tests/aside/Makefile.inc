SCRIPT_TESTS += tests/aside/aside.sh
EXTRA_DIST += tests/aside/aside.c tests/aside/layer.c tests/aside/pretend.c
