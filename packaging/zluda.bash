#!/usr/bin/env bash
# Completion for bash, and for zsh after `bashcompinit`. It reads the command's own help.

_zluda() {
    local command=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local help words='' values
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        words=$("$command" --help 2>/dev/null | sed -n '/^Subcommands:/,$s/^  \([a-z]\+\) .*/\1/p')
        words+=' --help --version'
    elif [[ $previous == -- ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *' -- '* ]]; then
        help=$("$command" "${COMP_WORDS[1]}" --help 2>/dev/null)
        if [[ $word == -* ]]; then
            words=$(sed -n 's/^  \(-.,\)\?\(--[a-z-]\+\).*/\2/p' <<<"$help")
        elif [[ $previous == --check ]]; then
            words='all memory race init sync'
        elif [[ $previous == --* ]]; then
            values=$(grep -F -m1 -- "  $previous " <<<"$help" | awk '{print $2}')
            if [[ $values == *[\|\{]* ]]; then words=$(tr '|,{}' ' ' <<<"${values#*\{}"); fi
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _zluda zluda
