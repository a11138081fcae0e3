/* For comparison functions that go through several keys: `return ORDER(a, b) ?: strcmp(...)`. */
#ifndef UCPROF_ANALYSIS_ORDER_H
#define UCPROF_ANALYSIS_ORDER_H

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
