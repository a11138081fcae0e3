# Real applications, outside CI. Beyond what `make test` needs: gromacs and libblis4-openmp.

.PHONY: test-apps
test-apps: all $(BUILD)/tests/programs/gcc/libraries
	BUILD="$(abspath $(BUILD))" bats tests/apps
