# The command disassembles hot loops with Zydis.
COMMAND_LIBS += $(if $(filter x86_64,$(ARCH)),-lZydis)
