# Completion for spillway. Commands and options come from its own help.
# shellcheck shell=bash

_spillway() {
    local word=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]} commands choices=''
    local command=("${COMP_WORDS[@]:1:1}")
    commands=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z-]*\( [a-z]\+\)\?\) .*/\1/p')

    if ((COMP_CWORD == 1)); then
        choices=$(cut -d ' ' -f 1 <<<"$commands" | uniq)
    elif [[ $'\n'$commands == *$'\n'"${command[0]} "* ]] && ((COMP_CWORD == 2)); then
        choices=$(awk -v group="${command[0]}" '$1 == group { print $2 }' <<<"$commands")
    elif [[ $word == -* ]]; then
        [[ $'\n'$commands != *$'\n'"${command[0]} "* ]] || command+=("${COMP_WORDS[2]}")
        choices=$("$program" "${command[@]}" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _spillway spillway
