/* Tells what kind of memory holds the program's code at an address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct module;

struct code_area {
    uintptr_t start, end;
    const struct module *module; /* or NULL */
    bool charged;                /* not the OpenMP runtime's or ucprof's */
    bool changing; /* in no lasting module's text and not sealed, so it may be rewritten */
};

/* Returns false unless the address is readable and executable. Calls must not overlap, and signals
 * must be blocked. */
bool code_area_find(uintptr_t address, struct code_area *area);

/* Whether a function of the OpenMP runtime starts here that can run natively. */
bool code_area_has_service_at(const struct code_area *area, uintptr_t address);

/* Whether a thread that is being counted is likely to run this natively for such a function. */
bool code_is_of_services(uintptr_t address);

/* Any value may be asked about, while all signals are blocked. */
bool address_is_readable(uintptr_t address);

/* `on_breach` is called before generated code that was trusted is unmapped or unsealed. */
void sealed_code_open(void (*on_breach)(void));
