# `make demo` profiles a program that knows nothing of ucprof.

OPENBLAS_FOLDER = $(firstword $(wildcard /usr/lib/*/openblas-openmp))

$(BUILD)/demo: tests/demo/demo.c
	@mkdir -p $(@D)
	$(CC) -O3 -march=native -g -Wall -Wextra -fopenmp -o $@ $< -l:libopenblas.so.0 \
		$(if $(OPENBLAS_FOLDER),-L$(OPENBLAS_FOLDER) -Xlinker -rpath=$(OPENBLAS_FOLDER))

.PHONY: demo
demo:
	@scripts/install-packages.sh build demo
	@echo "Building in $(BUILD)"
	@+$(AGAIN) all $(BUILD)/demo
	@rm -rf $(BUILD)/demo-traces
	$(BUILD)/ucprof run -o $(BUILD)/demo-traces -- $(BUILD)/demo
