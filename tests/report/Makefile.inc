SCRIPT_TESTS += tests/report/story.sh
EXTRA_DIST += tests/report/clock.h tests/report/io_plugin.c tests/report/io_tool.c tests/report/story.c
