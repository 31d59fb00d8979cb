#!/bin/bash
# The shape of the tree, and that the docs name what the code declares.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

includes_point_down() {
    local -A floor=([core]=0 [sched]=1 [shm]=1 [rdma]=1 [tcp]=1 [gpu]=1 [mpi]=1 [nccl]=2 [coord]=2
        [group]=3 [pg]=4 [bench]=4 [shim]=4 [tools]=5)
    local folder used

    for folder in "${!floor[@]}"; do
        while read -r used; do
            [[ $used == "$folder" ]] || ((${floor[$used]:-9} < ${floor[$folder]})) ||
                fail "$folder/ includes $used/"
        done < <(grep -rhoP --include='*.[ch]' '^#include "\K\w+(?=/)' "$SRC/$folder" | sort -u)
    done
}

# documented SOURCE REGEX PAGE: each match in the source stands in the page.
documented() {
    local name count=0

    while read -r name; do
        grep -qF -- "$name" "$SRC/docs/$3" || fail "docs/$3 lacks $name"
        count=$((count + 1))
    done < <(grep -oP "$2" "$SRC/$1")
    ((count > 10)) || fail "found only $count in $1"
}

check "includes point down" includes_point_down
check "every setting is documented" documented core/settings.def '^SETTING\(\w+, "\K\w+' settings.md
check "every reason is documented" documented core/route.c '\{"mpi", "\K[^"]+' report.md
finish
