#!/bin/bash
# An installation runs the main job, in a prefix that the build never knew, and after a move.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

PREFIX=$WORK/prefix

installs() {
    local file
    MAKEFLAGS='' make -s -C "$BUILD" install DESTDIR="$WORK/stage"
    [[ $(find "$WORK/stage" -name 'pgshim.conf*' -printf %f) == pgshim.conf.example ]]
    mv "$WORK/stage$(sed -n 's/^prefix = //p' "$BUILD/Makefile")" "$PREFIX"
    for file in bin/pgshim share/man/man{1/pgshim.1,5/pgshim-routes.5} share/modulefiles/pgshim/*; do
        compgen -G "$PREFIX/$file" || fail "$file was not installed"
    done
    says '^prepend-path PATH \{/.*bin\}$' "$PREFIX"/share/modulefiles/pgshim/*
}

runs_the_main_job() {
    says "^$PREFIX/lib.*/libpgshim.so$" <(PATH=$PREFIX/bin:$PATH command pgshim run printenv LD_PRELOAD)
    PGSHIM_REPORT=report.json timeout 120 "$PREFIX/bin/pgshim" run -- "$MPIRUN" -n 2 \
        "$PREFIX/bin/pgshim-bench.$MPI" -c allreduce -s 8 --rounds 1
    ran allreduce shm
}

check "make install" installs
MPI_LIST=${MPI_LIST%% *} each_mpi check "the installation runs the main job" runs_the_main_job
finish
