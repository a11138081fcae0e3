# The assembler includes this file without telling make.
$(foreach part,library command,$(BUILD)/$(part)/preload/platform/pmu/builtin_presets.o): \
	preload/platform/pmu/presets.txt
