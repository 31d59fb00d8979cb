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

# By the symbols that each file's objects use and define. The copies for each ABI count as one file.
no_circles() {
    local object source

    while read -r object; do
        source=$(sed -E 's,\.libs/|\w+-,,g; s,o$,c,' <<<"$object")
        [ ! -f "$SRC/$source" ] || nm -P "$BUILD/$object" | awk -v file="$source" '{print $2, $1, file}'
    done < <(find "$BUILD" -name '*.o' ! -path "$BUILD/tests/*" -printf '%P\n') >symbols
    awk '$1 ~ /^[TDBR]$/ {home[$2] = $3} $1 == "U" {uses[$3 " " $2]}
        END {for (use in uses) if (split(use, part) && part[2] in home) print part[1], home[part[2]]}' symbols >calls
    says '^shim/run.c shim/pack/ragged.c$' calls
    tsort calls >/dev/null
}

# compiles_with ROW: whether the shim's entries compile with that row for Scan.
compiles_with() {
    local flags

    read -ra flags < <(sed -n 's/^\(OMPI\|MPICH\)_CPPFLAGS = \(.\)/\2/p' "$BUILD/Makefile") || :
    mkdir -p core
    sed '/^COLLECTIVE(CORE_SCAN,/,/^$/d' "$SRC/core/collectives.def" | cat - <(echo "$1") >core/collectives.def
    "${CC:-cc}" -std=c11 -D_GNU_SOURCE -fsyntax-only -include "$BUILD/config.h" -iquote . -iquote "$SRC" \
        "${flags[@]}" "$SRC"/shim/{abi,stock}/*.c "$SRC/shim/names/entry.c"
}

omissions_do_not_compile() {
    local row='COLLECTIVE(CORE_SCAN, MPI_Scan, mpi_scan, MPI_SCAN, LARGE, (send, recv, count, type, op, comm),
        shim_describe_reduction, (ONE, ONE, ALL, ALL, SCANS, SOME_LEAVE),
        (MPI_Iscan, mpi_iscan, MPI_ISCAN), (MPIX_Scan_init, mpix_scan_init, MPIX_SCAN_INIT))'

    compiles_with "$row"
    fails compiles_with "${row/describe_reduction/describe_scan}"
    says 'shim_describe_scan.* undeclared'
    fails compiles_with "${row/, SOME_LEAVE/}"
    says CORE_TRAITS
    fails compiles_with "${row/op, /}"
    says 'has other arguments than MPI_Scan'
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
check "no files call each other in a circle" no_circles
check "a collective is one row, and an omission does not compile" omissions_do_not_compile
check "every setting is documented" documented core/settings.def '^SETTING\(\w+, "\K\w+' settings.md
check "every reason is documented" documented core/route.c '_REASON_\w+\] = \{"\K[^"]+' report.md
finish
