# `make bench` prints every figure of docs/performance.md. It wants the machine to itself.
# DATA names the folder of published measurements; without it that comparison is left out.
# BENCH_PARTS picks among the parts, and PAIRS says how often runs are repeated. LIST gives
# programs.py its arguments, and runs it alone: names, files of command lines, and options.

BENCH_BUILD := $(BUILD)/tests/bench
BENCH_FLAGS = -g -Wall -Wextra $(if $(WERROR),-Werror) -fopenmp
CONDA := $(abspath $(BENCH_BUILD))/conda
BENCH_PARTS := slowdown.py programs.py generated_code.py cachegrind.py fixed_costs.py threads.py \
	large_code.py long_runs.py whole.sh broadwell.py report_speed.sh plan.sh roofs.sh

$(BENCH_BUILD)/kernels-O2: BENCH_OPTIMISATION := -O2
$(BENCH_BUILD)/kernels-O3: BENCH_OPTIMISATION := -O3 -march=native
$(BENCH_BUILD)/kernels-O%: tests/bench/kernels.c
	@mkdir -p $(@D)
	gcc $(BENCH_FLAGS) $(BENCH_OPTIMISATION) -o $@ $< -lm

$(BENCH_BUILD)/empty-%: tests/bench/empty.c
	@mkdir -p $(@D)
	$* $(BENCH_FLAGS) -O2 -o $@ $<

$(BENCH_BUILD)/stencils: tests/bench/stencils.c
	@mkdir -p $(@D)
	gcc $(BENCH_FLAGS) -O3 -march=native -o $@ $<

$(BENCH_BUILD)/calls: tests/bench/calls.cpp
	@mkdir -p $(@D)
	g++ $(BENCH_FLAGS) -O2 -o $@ $<

$(CONDA)/bin/numba:
	micromamba create --yes --quiet --prefix $(CONDA) --channel conda-forge \
		'lammps=*=cpu*nompi*' pytorch-cpu numba

$(BENCH_BUILD)/week: $(BUILD)/command/tests/bench/week.o $(BUILD)/library.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl -pthread

.PHONY: bench bench-programs
bench-programs: $(addprefix $(BENCH_BUILD)/,kernels-O2 kernels-O3 empty-gcc empty-clang stencils week \
	calls)

bench: $(if $(LIST),,$(if $(filter programs.py generated_code.py,$(BENCH_PARTS)),$(CONDA)/bin/numba))
	@scripts/install-packages.sh build test bench apps
	@+$(AGAIN) all test-programs bench-programs
	@export BUILD="$(abspath $(BUILD))" DATA='$(DATA)' CONDA='$(CONDA)' PYTHONDONTWRITEBYTECODE=1; \
	$(if $(LIST),exec tests/bench/programs.py $(LIST);) status=0; \
	for part in $(BENCH_PARTS); do echo "== $$part"; tests/bench/$$part || status=1; done; exit $$status
