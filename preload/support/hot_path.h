/* For the code that every call and barrier runs. */
#pragma once

/* Keeps a rare case out of its caller, which then has few registers to save. */
#define SLOW_PATH __attribute__((noinline))

#define ALWAYS_INLINE inline __attribute__((always_inline))

#define RARELY(condition) __builtin_expect(!!(condition), 0)
