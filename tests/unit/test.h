/* cmocka, with the headers that it needs before it. */
#ifndef UCPROF_TESTS_TEST_H
#define UCPROF_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **unused __attribute__((unused)))

#endif
