SCRIPT_TESTS += tests/report/story.sh
EXTRA_DIST += tests/report/clock.h tests/report/story.c
