# shellcheck shell=bash
# Source it as `. conda.sh FOLDER`. Sets CACHE, where conda-forge's packages are kept between runs:
# FOLDER, or if that is empty $PGTEST_CACHE, or ~/.cache/pgshim.

CACHE=$(realpath -m "${1:-${PGTEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pgshim}}")
if [[ $CACHE == *[[:space:]:,]* ]]; then
    echo "MPI's compiler wrappers cannot work in '$CACHE': choose a folder without space, colon or comma" >&2
    exit 2
fi

# conda_install NAME PACKAGE...: makes CACHE/NAME hold the packages, unless it does already.
conda_install() {
    local prefix=$CACHE/$1
    [ "$(cat "$prefix/.installed" 2>/dev/null)" != "${*:2}" ] || return 0
    echo "installing ${*:2} in $prefix" >&2
    micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$prefix" "${@:2}" >&2
    echo "${*:2}" >"$prefix/.installed"
}

# pip_install NAME PACKAGE...: the same for PyPI's packages, in a virtual environment.
pip_install() {
    local prefix=$CACHE/$1
    [ "$(cat "$prefix/.installed" 2>/dev/null)" != "${*:2}" ] || return 0
    conda_install python python=3.12
    echo "installing ${*:2} in $prefix" >&2
    "$CACHE/python/bin/python" -m venv --clear "$prefix"
    "$prefix/bin/pip" install --quiet --disable-pip-version-check "${@:2}" >&2
    echo "${*:2}" >"$prefix/.installed"
}
