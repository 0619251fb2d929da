#!/usr/bin/env bats
# lab: --features staging --set staging-memory=32M
# An unchanged ADIOS2 program, with the plug-in and with ADIOS2's own file engine.
load ../helpers
load staging

setup_file() {
    local -r adios=$(build_directory adios)/adios2
    export PROGRAM=$BATS_FILE_TMPDIR/program ADIOS2_PLUGIN_PATH
    ADIOS2_PLUGIN_PATH=$(build_directory "$LAB_VARIANT")
    local -a sanitizers=()
    [[ $LAB_VARIANT != sanitize ]] || sanitizers=("-fsanitize=address,undefined")
    c++ -std=c++17 "${sanitizers[@]}" -o "$PROGRAM" "$BATS_TEST_DIRNAME/adios2_program.cc" -isystem "$adios/include" \
        -L"$adios" -ladios2_cxx -ladios2_core -Wl,-rpath,"$adios:$adios.libs",--disable-new-dtags
}

# prepare STEPS [PARAMETER VALUE]: plugin.xml is the manual's, and `expected` is what a file gives.
prepare() {
    cd "$REF" || return
    sed -n '/^<?xml/,/^<\/adios-config/p' "$SOURCE_ROOT/docs/guide/adios2.md" |
        sed "s|</engine>|${2:+<parameter key=\"$2\" value=\"$3\"/>}&|" >plugin.xml
    echo '<adios-config><io name="output"><engine type="BP5"/></io></adios-config>' >file.xml
    "$PROGRAM" write file.xml "$1"
    "$PROGRAM" read file.xml >expected
}

on_other_node() {
    SPILLWAY_STAGING_SOCKET=$SPILLWAY_STAGING_SOCKET2 "$@"
}

@test "a reader that waits on another node, and one that comes later, see what a file would give" {
    prepare 4
    on_other_node "$PROGRAM" read plugin.xml >early 2>log 3>&- &
    eventually grep -q waiting log
    "$PROGRAM" write plugin.xml 4
    wait $!
    diff expected early
    diff expected <("$PROGRAM" read plugin.xml)
    run -1 grep missed log
}

@test "writing again replaces the stream, and appending goes on with it" {
    prepare 4
    "$PROGRAM" write plugin.xml 7
    "$PROGRAM" write plugin.xml 1
    on_other_node "$PROGRAM" append plugin.xml 3
    spillway staging ls >/dev/null
    diff expected <("$PROGRAM" read plugin.xml)
}

@test "a reader that has fallen behind is told which steps it has missed" {
    prepare 7 QueueLimit 2
    "$PROGRAM" write plugin.xml 7
    "$PROGRAM" read plugin.xml >found 2>log
    grep 'has missed steps 0 to 4' log
    cmp found <(sed -n '/step 5: /,$p' expected | sed '1s/.*step 5: /step 5: /')
}

@test "a bad parameter, and a block whose size ADIOS2 would mistake, give an error that names the cause" {
    prepare 2 QueueLimit -1
    run -1 "$PROGRAM" write plugin.xml 2
    [[ $output == *"QueueLimit must be a number"* ]]
    prepare 2
    "$PROGRAM" write plugin.xml 2
    run -1 "$PROGRAM" misread plugin.xml
    [[ $output == *"would mistake the size of that block of particles"* ]]
}
