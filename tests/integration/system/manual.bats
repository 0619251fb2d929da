#!/usr/bin/env bats
# The manual agrees with the code and with itself.

setup() {
    cd "$BATS_TEST_DIRNAME/../../.." || return
}

@test "the page of volume options is what the translators' tables say" {
    build/sanitize/print-options build/sanitize/.libs/{tier,scheduler,resilience,layout}.so | diff docs/reference/options.md -
}

@test "every link in the manual leads to a file and a heading" {
    local page link target broken=0
    while IFS=: read -r page link; do
        link=${link#](} link=${link%)}
        target=${link%%#*}
        target=$(dirname "$page")/${target:-$(basename "$page")}
        if [[ ! -e $target ]] || { [[ $link == *'#'* ]] && ! anchors "$target" | grep -xF -- "${link#*#}" >/dev/null; }; then
            echo "$page: $link"
            broken=1
        fi
    done < <(grep -roE --include='*.md' '\]\([^):]+\)' ./*.md docs examples)
    ((broken == 0))
}

anchors() {
    sed -nE 's/^#+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}
