# `make test` and `make demo` install what is missing, and only then read the other rules again.

.PHONY: test check demo show-demo lint
test:
	@scripts/install-packages.sh build test
	@$(MAKE) --no-print-directory -j$$(nproc) check

check: all unit-tests test-programs
	@BUILD=$(abspath $(BUILD)) tests/run.sh $(COMMAND_TESTS) $(LIBRARY_TESTS) $(wildcard tests/*.bats)

lint:
	@scripts/install-packages.sh build test lint
	scripts/lint.sh
