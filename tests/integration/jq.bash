# shellcheck shell=bash

# `jq -e` succeeds on empty input, which is what a failed command gives it.
jq() {
    local input
    input=$(cat)
    [[ -n $input ]] && command jq "$@" <<<"$input"
}
