# For tests that build their traces with traces.py. Load profiling.bash first.

# build_traces <<EOF: runs Python with the names of traces.py at hand, in the folder `traces`.
build_traces() {
    mkdir -p traces
    { echo 'from traces import *' && cat; } |
        (cd traces && PYTHONPATH=$ROOT/tests python3 -B -)
}

# warns PATTERN: one of the report's warnings matches.
warns() {
    report_has ".warnings | any(test(\"$1\"))"
}

# fails_with STATUS PATTERN ARGUMENT...: ucprof prints one line, on stderr, and nothing else.
fails_with() {
    local expected=$1 pattern=$2 actual=0
    shift 2
    limited "$UCPROF" "$@" >out 2>err || actual=$?
    cat err
    [[ $actual == "$expected" && ! -s out && $(wc -l <err) == 1 ]] && grep -qE -- "$pattern" err
}
