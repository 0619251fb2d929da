# CI has 35 minutes on two processors. SPILLWAY_ALL=1 runs what does not fit.
# shellcheck shell=bash

is_slow() {
    [[ -n ${SPILLWAY_ALL-} ]] || skip "this is slow, and so needs SPILLWAY_ALL=1"
}

needs_site_tools() {
    [[ -n ${SPILLWAY_ALL-} ]] || skip "this needs $1, and so SPILLWAY_ALL=1"
}
