#!/usr/bin/env bats
# The form of lustre-patches/, which must hold none of Lustre's own code.
bats_require_minimum_version 1.5.0

setup() {
    cd "$BATS_TEST_DIRNAME/../../../lustre-patches" || return
    PATCHES=(*.patch)
}

diffs() {
    sed -sn '/^diff --git/,$p' "${PATCHES[@]}"
}

@test "the series is numbered, and each patch says what it is for" {
    local i
    for i in "${!PATCHES[@]}"; do
        [[ ${PATCHES[i]} == $(printf %04d $((i + 1)))-* ]]
        grep -Eq '^Subject: \[PATCH\] [a-z]+: [a-z].{10,60}$' "${PATCHES[i]}"
        (($(sed -n '/^$/,/^diff --git/p' "${PATCHES[i]}" | wc -w) > 20))
    done
    [[ $(find . -type f ! -name '*.patch' -printf '%f') == README.md ]]
}

@test "it only adds lines, and quotes none" {
    run ! grep -Ev '^(\+|@@ -[0-9]+,0 \+[0-9,]+ @@$|diff --git |new file mode 100644$|--- (a/|/dev/null$))' <(diffs)
}

@test "it applies in order, and its new files are GPL-2.0 and in the kernel's manner" {
    local file new=()
    for file in $(diffs | sed -n 's|^--- a/||p'); do
        mkdir -p "$BATS_TEST_TMPDIR/${file%/*}"
        seq 20000 >"$BATS_TEST_TMPDIR/$file"
    done
    mapfile -t new < <(diffs | sed -n '/^--- \/dev\/null/{n;s|^+++ b/\(.*\.[ch]\)$|\1|p}')
    ((${#new[@]} > 5))
    rm -f "${new[@]/#/$BATS_TEST_TMPDIR/}" # which later patches change
    cat "${PATCHES[@]}" | patch -d "$BATS_TEST_TMPDIR" -p1 --batch --fuzz=0 --silent
    cd "$BATS_TEST_TMPDIR"
    for file in "${new[@]}"; do
        head -n 1 "$file" | grep -q 'SPDX-License-Identifier: GPL-2.0'
        run ! grep -E '^    |[[:space:]]$' "$file"
        run ! grep -E '^[^"]{81}$' <(expand "$file")
    done
}

@test "spillway-upcall refuses wrong arguments, and fails at once where no coordinator has been" {
    local upcall=$BATS_TEST_DIRNAME/../../../build/sanitize/spillway-upcall
    run -2 "$upcall" fs '[0x1:0x2:0x0]' 1 out 0 1048576 7
    run -2 "$upcall" fs '[0x1:0x2:0x0]x' 1 out 0 1048576 7 60
    run -2 "$upcall" fs '[0x1:0x2:0x0]' 1 gone 0 1048576 7 60
    run -2 "$upcall" fs '[0x1:0x2:0x0]' 1 out -1 1048576 7 60
    run -1 "$upcall" nosuchfs '[0x1:0x2:0x0]' 1 out 0 1048576 7 60
    [[ $output == *'has never run on this file system'* ]]
}
