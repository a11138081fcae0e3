# Run by the dynamic linker as a program, the library is the guardian of the uncore's limits.
LIBRARY_LDFLAGS += -Wl,--entry=uncore_guardian_main
