# Outside `make check`: see scripts/test-slurm.
EXTRA_DIST += tests/harness/slurm-hosts tests/slurm/endless.c tests/slurm/jobs.sh
