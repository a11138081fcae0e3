# Targets that install packages start make again, since the rules depend on what is installed.
AGAIN = $(MAKE) --no-print-directory --silent --jobs=$$(nproc)

.PHONY: test check test-sanitized lint
test:
	@scripts/install-packages.sh build test
	@echo "Building in $(BUILD)"
	@+$(AGAIN) check

SCRIPTS ?= tests/*.bats
check: all unit-tests test-programs
	@BUILD=$(abspath $(BUILD)) tests/run.sh $(SCRIPTS) $(COMMAND_TESTS) $(LIBRARY_TESTS)

test-sanitized:
	@$(MAKE) --no-print-directory test CC=clang BUILD=$(BUILD)/sanitized SANITIZE=address,undefined

lint:

	@scripts/install-packages.sh build test lint
	scripts/check-layers.sh
	scripts/lint.sh
