# shellcheck shell=bash
# Exhaustive searches of $MODEL with spin. Source after tests/lib.sh.

# explore SPIN-DEFINE...
explore() {
    command -v spin >/dev/null || skip "needs spin"
    spin "$@" -a "$MODEL"
    cc -w -DSAFETY "${PAN_FLAGS[@]}" -o pan pan.c
    set -o pipefail
    ./pan -w20 | tee output
}

# holds SPIN-DEFINE...
holds() {
    explore "$@"
    says 'errors: 0$'
    ! grep -Eq 'not completed|too small' output || fail "the search was cut short"
}

# breaks ASSERTION-REGEX SPIN-DEFINE...
breaks() {
    explore "${@:2}"
    says "assertion violated $1"
}

# stalls SPIN-DEFINE...
stalls() {
    explore "$@"
    says '^pan:1: invalid end state'
}
