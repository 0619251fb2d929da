# For the tests of what a site installs.
# shellcheck shell=bash
load helpers

needs_site_tools() {
    [[ -n ${SPILLWAY_ALL-} ]] || skip "this needs $1, and so SPILLWAY_ALL=1"
}
