# The program that the tests of plans run.

$(BUILD)/tests/programs/%/capped: tests/programs/capped.c
	@mkdir -p $(@D)
	$* $(PROGRAM_FLAGS) -fopenmp -O2 -Wl,--build-id -o $@ $<

test-programs: $(BUILD)/tests/programs/gcc/capped $(BUILD)/tests/programs/clang/capped
