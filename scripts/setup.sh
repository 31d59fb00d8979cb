# shellcheck shell=bash
# What the scripts share: --help, finding the build, installing packages, and building.

# Prints the comment at the top of the script.
print_help() {
    sed -n '1d; /^# shellcheck/q; /^#/!q; s/^# \?//p' "$0"
}

case ${1:-} in -h | --help) print_help && exit ;; esac

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
# Once the source tree itself is configured, configure refuses any other directory.
[ ! -f "$ROOT/config.status" ] || BUILD_DIR=${BUILD_DIR:-$ROOT}
BUILD_DIR=$(realpath -m "${BUILD_DIR:-$ROOT/build}")
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Installs the Debian packages that are missing. Where it cannot, it names them and goes on, since
# the tools may have come another way.
install_packages() {
    local package missing=() as_root=()

    if ! command -v apt-get >/dev/null; then
        for package in cc make autoreconf libtoolize mpicc mpirun; do
            command -v "$package" >/dev/null || missing+=("$package")
        done
        echo "This is not Debian, so nothing is installed. Missing here: ${missing[*]:-no build tool}."
        echo "configure will name missing libraries. On Debian the packages are: $*"
        return
    fi
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing Debian packages: ${missing[*]}"
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    if "${as_root[@]}" apt-get -qq update &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends \
            install "${missing[@]}" >/dev/null; then
        # make then runs configure again, with the options that it had.
        touch -c -t 200001010000 "$BUILD_DIR/config.status"
    else
        echo "Could not install them; going on without. As root: apt-get install ${missing[*]}"
    fi
}

# install_lists NAME...: the packages of scripts/packages/NAME.txt, which has one a line.
install_lists() {
    local name packages=()

    for name; do mapfile -t -O ${#packages[@]} packages <"$ROOT/scripts/packages/$name.txt"; done
    install_packages "${packages[@]}"
}

# build [CONFIGURE-OPTION...]: leaves the shell in the build directory.
build() {
    [ -x "$ROOT/configure" ] || "$ROOT/autogen.sh" >/dev/null 2>&1 || "$ROOT/autogen.sh"
    mkdir -p "$BUILD_DIR"
    cd "$BUILD_DIR" || return
    if [ $# -gt 0 ] || [ ! -f Makefile ]; then "$ROOT/configure" --quiet "$@"; fi
    echo "Building in $BUILD_DIR"
    make -s -j "$(nproc)" V=0 >make.log 2>&1 || { tail -n 60 make.log && false; }
}

# Makes the release tarball, and prints its path.
make_tarball() {
    { [ -f "$BUILD_DIR/Makefile" ] || (build --quiet); } >&2 && make -s -C "$BUILD_DIR" dist >&2 &&
        echo "$BUILD_DIR/pgshim-$(sed -n 's/^VERSION = //p' "$BUILD_DIR/Makefile").tar.gz"
}
