#!/usr/bin/env bats
# Spillway as a site installs it. Each test builds it anew, on a private copy of the host's system.
load ../helpers

setup() {
    needs_site_tools 'the packaging tools and some minutes'
}

teardown() { :; }

try() {
    unshare --mount --pid --fork --mount-proc --kill-child "$BATS_TEST_DIRNAME/installation" "$1" </dev/null 3>&-
}

@test "the Debian packages pass lintian, run the demo and the admin guide under systemd, and hold Gluster's version" {
    try packages
}

@test "what make install leaves runs the demo with the checkout gone" {
    try source
}

@test "the RPM spec builds from the tarball" {
    try rpm
}
