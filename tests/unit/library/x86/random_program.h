/* Writes a random program that ends, and touches only its page's data and stack. */
#ifndef UCPROF_TESTS_RANDOM_PROGRAM_H
#define UCPROF_TESTS_RANDOM_PROGRAM_H

#include "tests/unit/library/x86/rig.h"

void random_program_write(struct page *destination);

#endif
