#!/bin/bash
# Who may join a job: with no setting, only the same user.
# shellcheck disable=SC2317 # check calls the functions
source "$(dirname "$0")/../lib.sh"
source "$SRC/tests/hosts/lib.sh"
source "$SRC/tests/pg/lib.sh"
export WAYS_IN='PGSHIM_TOKEN.*PGSHIM_TRUST_NETWORK=1'
export HOME=$WORK/absent PGSHIM_RDMA_DEVICE=absent
# No case may end by running out of time.
export PGSHIM_CONNECT_TIMEOUT=0

one_host() {
    mkdir home
    job 3 HOME="$PWD/home" "${JOIN[@]}"
    [ -z "$(ls -A home)" ] || fail "it wrote to the home directory"
    job 3 PGSHIM_ENGINE=tcp "${JOIN[@]}"
}
check "one host needs no home directory" one_host

# Sets AS_USER to a command that runs the rest as the user numbered in its first argument, in the
# home directory home.NUMBER. The build may be in a directory that only root can enter.
prepare_users() {
    chmod 755 "$WORK" .
    cp "$PROGRAMS/lifetime" "$BUILD"/.libs/libpg.so* .
    chmod a+rx lifetime libpg.so*
    JOIN=(env LD_LIBRARY_PATH="$PWD" "$PWD/lifetime" join)
    for user in "$@"; do install -d -m 700 -o "$user" "home.$user"; done
    # shellcheck disable=SC2016 # the inner shell expands these
    AS_USER=(sh -c 'HOME=$PWD/home.$0 exec setpriv --reuid "$0" --regid "$0" --clear-groups "$@"')
}

# with_a_stranger HOST USER [COMMAND...]: the stranger is refused, and the job goes on without it.
# On a true clock, rank 0 would then wait only a moment for the true rank.
with_a_stranger() {
    prepare_users "$2" 4712
    export MASTER_ADDR=host1 WORLD_SIZE=2
    start 0 RANK=0 SLOW_CLOCK=1 "${AS_USER[@]}" "$2" "${@:3}" "${JOIN[@]}"
    fails env RANK=1 "${LIMIT[@]}" "$ENTER" "$1" "${AS_USER[@]}" 4712 "${JOIN[@]}"
    says "status -2: .*different users.*$WAYS_IN"
    start 1 RANK=1 "$ENTER" "$1" "${AS_USER[@]}" "$2" "${JOIN[@]}"
    collect
    all_succeeded
}
check "another user of this host is turned away" among 1 with_a_stranger host1 4711
check "the same, from a job of nobody's" among 1 with_a_stranger host1 65534
check "another user of another host is turned away" among 2 with_a_stranger host2 4711

# In its namespace, rank 0 sees itself and every other user as nobody.
unmapped() {
    setpriv --reuid 4711 unshare --user true || skip "user namespaces are not allowed"
    prepare_users 4711 4712
    export MASTER_ADDR=host1 WORLD_SIZE=2
    start 0 RANK=0 SLOW_CLOCK=1 "${AS_USER[@]}" 4711 unshare --user "${JOIN[@]}"
    fails env RANK=1 "${LIMIT[@]}" "${AS_USER[@]}" 4712 "${JOIN[@]}"
    says "different users"
    start 1 RANK=1 "${AS_USER[@]}" 4711 unshare --user "${JOIN[@]}"
    collect
    all_succeeded
    [ -s home.4711/.pgshim-secret ] || fail "it took the kernel's word"
}
check "users that a namespace does not map are told apart" among 1 unmapped

users_who_agree() {
    prepare_users 4711 4712
    export MASTER_ADDR=host1 WORLD_SIZE=2
    for rank in 0 1; do start $rank RANK=$rank "$1" "${AS_USER[@]}" 471$((rank + 1)) "${JOIN[@]}"; done
    collect
    all_succeeded
}
check "two users share a token" among 1 users_who_agree PGSHIM_TOKEN=secret

shared_home() {
    spread "1 2 3 2 3 1" "${JOIN[@]}"
    collect
    all_succeeded
    [ "$(ls -A "$HOME")" = .pgshim-secret ]
    [ "$(stat -c %a "$HOME/.pgshim-secret")" = 600 ]
    mount --bind -o ro "$HOME" "$HOME"
    spread "1 2" "${JOIN[@]}"
    collect
    all_succeeded
}
check "hosts that share a home directory need no step" among 3 shared_home

# apart NAME [VARIABLE=VALUE...]: starts a job on host1 and host2, whose homes are ./1 and ./2.
apart() {
    mkdir -p "$1"/{1,2}
    cd "$1"
    new_port
    # shellcheck disable=SC2016 # the inner shell expands it
    spread "1 2" "${@:2}" sh -c 'HOME=$PWD/$((RANK + 1)) exec "$@"' - "${JOIN[@]}"
    cd ..
}

# The jobs run side by side, since rank 0 gives its ranks a moment.
separate_homes() {
    mkdir -p read_only/2 open/1
    mount --bind -o ro read_only/2 read_only/2
    echo 0123456789abcdef0123456789abcdef | install -m 644 /dev/stdin open/1/.pgshim-secret
    for name in different read_only open; do apart $name; done
    wait
    for name in different read_only open; do
        (cd $name && collect && ended 1 0 1 && says "status -2: .*$WAYS_IN" out.0 && says "status -2: .*$WAYS_IN" out.1)
    done
    says "rank 1 cannot join: .*do not share a home directory" different/out.0
    says "cannot make .*/2/.pgshim-secret: Read-only" read_only/out.1
    says "/1/.pgshim-secret is open to other users" open/out.0
}
check "hosts that share no secret stop at once, and say what to set" among 2 separate_homes

ways_in() {
    apart token PGSHIM_TOKEN=secret
    apart trust PGSHIM_TRUST_NETWORK=yes
    wait
    for name in token trust; do (cd $name && collect && all_succeeded); done
    [ -z "$(find . -name '.pgshim*')" ] || fail "it wrote to a home directory"
}
check "a token or a trusted network lets them meet" among 2 ways_in

finish
