# Bash completion for ucprof. Commands, options and their values come from ucprof's own --help.

# _ucprof_offer COMPGEN_OPTION...: adds what matches the word under the cursor.
_ucprof_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

# Prints a line for each option: its name, its value's placeholder or -, and its description.
_ucprof_options() {
    "$program" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '
        /^  -/ {
            sub(/^ +/, "")
            gap = index($0 "  ", "  ")
            count = split(substr($0, 1, gap - 1), forms, ", ")
            for (i = 1; i <= count; i++) {
                split(forms[i] ~ /^--/ ? forms[i] : forms[i + (i < count)], long, " ")
                split(forms[i], own, " ")
                print own[1], long[2] ? long[2] : "-", substr($0, gap)
            }
        }'
}

# _ucprof_value PLACEHOLDER DESCRIPTION
_ucprof_value() {
    case $1 in
    DIR) compopt -o filenames 2>/dev/null; _ucprof_offer -d ;;
    *FILE* | *PATH*) compopt -o default 2>/dev/null ;;
    [a-z]*'|'*) _ucprof_offer -W "${1//|/ }" ;;
    FORMAT | GOAL | MODEL)
        # The description lists them, as in "the goal: edp (default), energy, or time for speed".
        _ucprof_offer -W "$(sed -E 's/ \([^)]*\)//g; s/.*: //; s/ for .*//; s/,| or / /g' <<<"$2" |
            grep -E '^( *[a-z]+)+$')"
        ;;
    esac
}

# Prints the place of the command to be profiled, if the line has come that far.
_ucprof_command_start() {
    local place word
    for ((place = 2; place < COMP_CWORD; place++)); do
        word=${COMP_WORDS[place]}
        if [[ $word == -- ]]; then
            echo $((place + 1))
            return
        elif [[ ${COMP_WORDS[place + 1]} == = ]]; then
            ((place += 2))
        elif [[ $word == -* ]]; then
            [[ $'\n'$options != *$'\n'"$word "[!-]* ]] || ((place++))
        elif [[ ${COMP_WORDS[1]} == run ]]; then
            echo "$place"
            return
        fi
    done
    [[ $place != "$COMP_CWORD" || ${COMP_WORDS[1]} != run || $current == [-=]* ]] || echo "$place"
}

_ucprof() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 options start name value description
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        _ucprof_offer -W "$("$program" --help | awk '/^  [a-z]/ { print $1 }') --help --version"
        return
    fi
    options=$(_ucprof_options)
    start=$(_ucprof_command_start)
    if [[ -n $start ]]; then
        compopt -o default 2>/dev/null
        [[ $start != "$COMP_CWORD" || $current == */* ]] || _ucprof_offer -c
        return
    fi
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    while read -r name value description; do
        if [[ $name == "$previous" && $value != - ]]; then
            _ucprof_value "$value" "$description"
            return
        fi
    done <<<"$options"
    if [[ $current == -* ]]; then
        _ucprof_offer -W "$(grep -o '^--[^ ]*' <<<"$options")"
    else
        compopt -o default 2>/dev/null
    fi
}

complete -F _ucprof ucprof
