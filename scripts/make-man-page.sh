#!/usr/bin/env bash
# Usage: make-man-page.sh TEMPLATE VERSION UCPROF...
# Prints the template with @VERSION@ filled in, and each command's --help in place of @COMMANDS@.
set -euo pipefail

template=$1 version=$2 ucprof=("${@:3}")

describe_commands() {
    local overview command
    if ! overview=$("${ucprof[@]}" --help 2>/dev/null); then
        echo "${ucprof[*]} does not run here, so the man page lists no options; set HELP_FROM" >&2
        printf '%s\n' '.B ucprof \-\-help' 'lists the commands, and' \
            '.BI ucprof " command " \-\-help' 'describes one.'
        return
    fi
    awk '/^  [a-z]/ { print $1 }' <<<"$overview" | while read -r command; do
        echo ".SS ucprof $command"
        "${ucprof[@]}" "$command" --help | awk -f "$(dirname "$0")/help-to-man.awk"
    done
}

while IFS= read -r line; do
    if [[ $line == @COMMANDS@ ]]; then
        describe_commands
    else
        printf '%s\n' "${line//@VERSION@/$version}"
    fi
done <"$template"
