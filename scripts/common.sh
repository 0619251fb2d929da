# shellcheck shell=bash
# Shared by the scripts. They source it from wherever they are started.

SOURCE_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH=$PATH:/usr/sbin:/sbin

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

misuse() {
    say "$@"
    exit 2
}

need_root() {
    [[ $EUID == 0 ]] || die "this needs root: run it with sudo"
}

# Prints the comment at the top of the running script.
print_help() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

# wait_for SECONDS COMMAND...: runs COMMAND until it succeeds, less and less often. An emulated
# machine sets LAB_SLOWDOWN.
wait_for() {
    local deadline=$((SECONDS + $1 * ${LAB_SLOWDOWN-1})) tries=0
    shift
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        if ((++tries < 8)); then sleep 0.05; else sleep 0.25; fi
    done
}

# build_directory VARIANT
build_directory() {
    printf '%s/build/%s\n' "$SOURCE_ROOT" "$1"
}

# Prints where ADIOS2's own Python package is, which has its headers and libraries too.
install_adios2() {
    local -r directory=$(build_directory adios)
    mkdir -p "$directory"
    # shellcheck disable=SC2016
    flock "$directory" sh -c '[ -d "$0/adios2" ] || /usr/bin/python3 -m pip install --quiet --no-deps --target "$0" "adios2==2.12.*"' "$directory" >&2
    echo "$directory"
}
