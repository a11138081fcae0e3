# `make fuzz` runs each NAME_fuzz.c under libFuzzer, ASan and UBSan; `make fuzz-NAME` runs one.
# The corpus and any input that fails are kept in $(BUILD)/fuzz.

FUZZ_SECONDS ?= 60
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))

$(BUILD)/%_fuzz: $(BUILD)/command/tests/fuzz/%_fuzz.o $(BUILD)/command.a
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(COMMAND_LIBS)

.PHONY: fuzz fuzzers $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)

fuzzers:
	$(MAKE) CC=clang BUILD=$(FUZZ_BUILD) SANITIZE=fuzzer-no-link,address,undefined \
		$(FUZZ_NAMES:%=$(FUZZ_BUILD)/%_fuzz)
	PYTHONPATH=tests python3 -B tests/fuzz/seeds.py $(FUZZ_BUILD)/corpus

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$*
