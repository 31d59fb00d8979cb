SCRIPT_TESTS += tests/launch/startup.sh
EXTRA_DIST += tests/launch/ranks tests/launch/world.c tests/launch/world.f90 tests/launch/world.py
