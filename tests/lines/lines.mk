# What tests/lines.bats and tests/doctor.bats run.

SAMPLED_SOURCES := tests/lines/sampled.c tests/programs/scenario.c tests/programs/work.c

$(BUILD)/tests/lines/sampled-%: $(SAMPLED_SOURCES)
	@mkdir -p $(@D)
	$* $(PROGRAM_FLAGS) -O2 -fopenmp -o $@ $(SAMPLED_SOURCES)

test-programs: $(BUILD)/tests/lines/sampled-gcc $(BUILD)/tests/lines/sampled-clang
