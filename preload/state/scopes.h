/* The tree to which all work is booked. A region is one `parallel` construct of the program, and
 * has a scope. Below that is one for each call stack that has forked the region, and below that one
 * for each barrier that has ended a phase of such a call. What lies outside regions has entries
 * among them, with other roles. Each has a further entry for every marker in which it is met.
 * Nothing is ever freed, and readers take no lock. */
#pragma once

#include "preload/shared/format/trace.h"
#include "preload/state/modules.h"

#include <stdalign.h>

struct region_origin {
    const void *body;      /* the outlined function, or NULL */
    const void *call_site; /* names the region when there is no body */
    const char *location;  /* libomp's source string, an MPI function or a marker's name; or NULL */
    enum trace_role role;
    const struct region *marker; /* the innermost that is open, or NULL */
};

struct frame {
    const struct module *module; /* NULL for code made at run time */
    uintptr_t address;           /* to return to */
};

/* A phase is known only at its end, so whether the filters want it is told by what came before. */
enum forecast {
    FORECAST_NONE,
    FORECAST_UNCOUNTED,
    FORECAST_COUNTED
};

struct scope {
    uintptr_t key;
    struct scope *parent; /* NULL for a region's own */
    struct scope *same_hash;
    struct region *region;
    unsigned id;
    enum trace_scope_kind kind;
    bool is_tail;               /* has no id: it only remembers that this barrier ends no phase */
    bool counted;               /* no filter leaves it out */
    bool is_excluded;           /* so that none brings back a part of it */
    _Atomic enum forecast next; /* of the phase after its barrier, or after the fork */
    struct scope *_Atomic same_as; /* a phase at whose barrier other threads met this one's */
    const struct plan_line *_Atomic planned; /* NULL until power/ has looked it up */
    unsigned depth;
    const struct frame *frames; /* a caller's stack from the inside out, or a phase's barrier */
};

/* For how long at least one of some calls was open: see trace/sums.h. */
struct union_clock {
    alignas(64) _Atomic uint64_t word, leader_word;
    uint64_t read_ns, written_ns; /* the trace writer's */
};

struct region {
    struct scope scope;
    unsigned id;                 /* among the regions */
    const struct module *module; /* NULL for code made at run time */
    uintptr_t body, call_site;   /* ELF addresses in the module; 0 when unknown */
    const char *location;
    enum trace_role role;
    const struct region *marker;
    const struct region *whole; /* the entry that this one is a part of, or NULL */
    atomic_bool called;         /* in this process */
    atomic_uint callers;
    struct union_clock calls;
};

/* 0 for an entry that has no code of its own. */
static inline uintptr_t region_address(const struct region_origin *origin)
{
    return (uintptr_t)(origin->body ? origin->body : origin->call_site);
}

/* These give NULL for what is new. */
struct region *region_by_origin(const struct region_origin *origin);
struct region *region_by_body(const void *body, const struct region *marker); /* a parallel one */
struct scope *scope_of_phase(const struct scope *call, uintptr_t barrier);
struct scope *scope_of_caller(const struct region *region, const struct frame *frames,
                              unsigned depth);

/* Those below the count are complete. */
struct region *region_by_id(unsigned id);
unsigned region_count(void);
struct scope *scope_by_id(unsigned id);
unsigned scope_count(void);

/* Whether scopes_add can take another. */
bool scopes_have_room(void);

/* For changes to these tables and to that of the modules. Returns false, with a warning, if the
 * lock cannot be had. */
bool scopes_lock(void);
void scopes_unlock(void);

/* Under the lock. Both copy the draft, and give NULL, with a warning, when there is no room. */
struct region *regions_add(const struct region *draft);
struct scope *scopes_add(const struct scope *draft);

/* A draft with all but what the filters decide. Its location is not copied yet. */
struct region region_draft(const struct region_origin *origin);

void scopes_reset_after_fork(void);
