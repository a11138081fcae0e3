# The roofs must not depend on the user's CFLAGS, so the kernels' own flags come after them.
$(BUILD)/command/microbench/kernels/%.o: COMMAND_CFLAGS += -O2 -ffp-contract=fast \
	-fno-tree-vectorize -fno-tree-slp-vectorize -fno-lto -fno-sanitize=all
