# Loaded after profiling.bash and workloads.bash.

# check_workload NAME [ARGUMENT]: the same bytes as natively, and every region counted in full.
check_workload() {
    local file
    prepare_workload "$@"
    mkdir native
    limited "${WORKLOAD[@]}" >stdout
    mv stdout "${WORKLOAD_OUTPUTS[@]}" native
    profile "${WORKLOAD[@]}"
    for file in stdout "${WORKLOAD_OUTPUTS[@]}"; do
        cmp "native/$file" "$file"
    done
    report_has '.regions | all(.partial == false and .flops != null) and any(.threads == 2)'
    report_has 'total(.flops) > 0 and total(.bytes.dram) > 0'
}
