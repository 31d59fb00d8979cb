# shellcheck shell=bash
# For the tests of the pgshim command. Source after tests/lib.sh.

# shellcheck disable=SC2034 # for the scripts
SAMPLES=$SRC/tests/tools/samples

pgshim() {
    timeout -k 15 "${PGTEST_TIMEOUT:-120}" "$BUILD/pgshim" "$@"
}

# refuses REGEX ARG...: pgshim must end with status 2, and say this.
refuses() {
    local status=0
    pgshim "${@:2}" >output 2>&1 || status=$?
    cat output
    ((status == 2)) || fail "the status is $status, not 2: ${*:2}"
    says "$1"
}

# holds JQ-TEST FILE
holds() {
    jq -e "$1" "$2" >/dev/null || fail "$2 fails the test $1: $(cat "$2")"
}

# never_says REGEX [FILE]
never_says() {
    ! grep -E -- "$1" "${2:-output}" || fail "${2:-output} says: $1"
}

if [ ! -x "$BUILD/pgshim" ]; then
    echo "1..0 # SKIP the pgshim command needs Jansson"
    exit 0
fi
