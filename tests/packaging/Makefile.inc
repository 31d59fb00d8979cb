# Outside `make check`: see scripts/test-apptainer, test-easybuild and test-wheel.
EXTRA_DIST += tests/packaging/app.py tests/packaging/apptainer.sh tests/packaging/easybuild.sh \
	tests/packaging/toolchain tests/packaging/wheel.sh
