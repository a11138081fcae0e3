/* A thread's state, which translated code reaches through the GS segment, and the assembly code
 * that uses it. */
#pragma once

/* The layout of struct context, for gates.S. */
#define CONTEXT_SPILLED 0
#define CONTEXT_SAVED 128
#define CONTEXT_TARGET 256
#define CONTEXT_RESUME 264
#define CONTEXT_TABLE 272
#define CONTEXT_SELF 280
#define CONTEXT_STACK_TOP 288
#define CONTEXT_ALL_SIGNALS 296
#define CONTEXT_SIGNAL_MASK 304
#define CONTEXT_EXIT 312
#define CONTEXT_MISSED 316
#define CONTEXT_FAST_PATH_EXIT 320
#define CONTEXT_MINUS_STACK_LOW 328
#define CONTEXT_MINUS_STACK_HIGH 336
#define CONTEXT_VECTOR_STATE 576
#define CONTEXT_STACK 3264

#define RED_ZONE_BYTES 128

/* The dispatcher's fast path starts this far below the program's stack pointer, which leaves room
 * for a signal handler to push a call there, and puts so many bytes of the stack back as they were.
 */
#define FAST_PATH_GAP_BYTES (RED_ZONE_BYTES + 256)
#define FAST_PATH_KEPT_BYTES 1536

/* The arguments beyond those in registers that gate_service passes on. An odd number keeps the
 * stack aligned. */
#define SERVICE_STACK_WORDS 5

/* The size of an instruction that saves or restores one register. */
#define REGISTER_MOVE_BYTES 9

/* The exit that is no edge: `target` was not in the look-up table. */
#define EXIT_LOOKUP 0

/* The value of TRACE_MISSED_CODE. */
#define MISSED_CODE 25

/* How many different signal handlers can be given a thunk, and the size of one. */
#define SIGNAL_THUNKS 128
#define SIGNAL_THUNK_BYTES 16

/* The same for the places where the program makes a system call. */
#define CLONING_THUNKS 1024
#define CLONING_THUNK_BYTES 16

#ifndef __ASSEMBLER__

#include "preload/counters/software/block_tables.h"
#include "preload/counters/software/meter.h"

#include <assert.h>
#include <stddef.h>

/* As the instruction set numbers them. */
enum gpr {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    GPRS
};

enum {
    PAGE_BYTES = 4096,
    VECTOR_BYTES = 64,
    VECTOR_STATE_BYTES = 2688, /* XSAVE's standard layout up to ZMM31 */
    DISPATCH_STACK_BYTES = 64 * 1024,
    CHECK_STAMPS = 1024,
};

/* The part of a thread's own stack that has been found to exist. */
struct own_stack {
    uintptr_t thread, low, high;
    bool ends_at_low;
};

struct context {
    uint64_t spilled[GPRS]; /* the spill slots */
    uint64_t saved[GPRS];   /* all of them, while the dispatcher runs */
    uintptr_t target;       /* where the program goes on, as its own address */
    uintptr_t resume;       /* the same in the code cache */
    uintptr_t table;        /* the look-up table's address, divided by 8 */
    struct context *self;
    void *stack_top;
    uint64_t all_signals, signal_mask;
    uint32_t exit;   /* the edge that led to the dispatcher */
    uint32_t missed; /* the TRACE_MISSED_* counter for why the thread runs natively, or 0 */
    void (*fast_path_exit)(void);                /* gate_dispatch_tail or gate_dispatch_slow */
    uintptr_t minus_stack_low, minus_stack_high; /* the range of rsp for the fast path */
    void (*dispatch_gate)(void), (*syscall_gate)(void);
    struct own_stack own_stack;
    struct context *older;
    alignas(VECTOR_BYTES) uint8_t gather_indices[VECTOR_BYTES], gather_mask[VECTOR_BYTES];
    uint8_t vector_state[VECTOR_STATE_BYTES];
    alignas(16) uint8_t stack[DISPATCH_STACK_BYTES]; /* or a copy of the program's */
    alignas(VECTOR_BYTES) uint8_t spilled_vectors[2][VECTOR_BYTES];
    uint64_t spilled_mask;
    uint64_t code_epoch; /* see code_check.h */
    uint32_t check_stamps[CHECK_STAMPS];
    struct growing memory;
    struct generation *generation;   /* that `exit` and `table` belong to */
    struct generation *_Atomic hold; /* the same, from the start of a span to its stop */
    struct context *next_in_use;
    struct meter meter; /* last, since it grows */
};

#define CHECK_OFFSET(member, offset) \
    static_assert(offsetof(struct context, member) == (offset), #member)
CHECK_OFFSET(spilled, CONTEXT_SPILLED);
CHECK_OFFSET(saved, CONTEXT_SAVED);
CHECK_OFFSET(target, CONTEXT_TARGET);
CHECK_OFFSET(resume, CONTEXT_RESUME);
CHECK_OFFSET(table, CONTEXT_TABLE);
CHECK_OFFSET(self, CONTEXT_SELF);
CHECK_OFFSET(stack_top, CONTEXT_STACK_TOP);
CHECK_OFFSET(all_signals, CONTEXT_ALL_SIGNALS);
CHECK_OFFSET(signal_mask, CONTEXT_SIGNAL_MASK);
CHECK_OFFSET(exit, CONTEXT_EXIT);
CHECK_OFFSET(missed, CONTEXT_MISSED);
CHECK_OFFSET(fast_path_exit, CONTEXT_FAST_PATH_EXIT);
CHECK_OFFSET(minus_stack_low, CONTEXT_MINUS_STACK_LOW);
CHECK_OFFSET(minus_stack_high, CONTEXT_MINUS_STACK_HIGH);
CHECK_OFFSET(vector_state, CONTEXT_VECTOR_STATE);
CHECK_OFFSET(stack, CONTEXT_STACK);
static_assert(MISSED_CODE == TRACE_MISSED_CODE, "MISSED_CODE");

/* In gates.S. */
void gate_enter(void);
bool gate_leave(void); /* true if it was called from translated code */
void gate_dispatch(void);
void gate_fast_flags_pushed(void);
void gate_fast_vectors_saved(void);
void gate_fast_vectors_restored(void);
void gate_fast_flags_popped(void);
void gate_dispatch_slow(void);
void gate_dispatch_tail(void);
void gate_dispatch_end(void);
void gate_lookup_miss(void);
void gate_service(void);
void gate_syscall(void);
void gate_syscall_lowered(void);
void gate_syscall_returned(void);
void gate_cloning_thunks(void);
void gate_syscall_natively(void);
void gate_signal_thunks(void);

/* For gates.S. */
void dispatch_fast(struct context *context);
void dispatch_slow(struct context *context);

/* While the thread is in dispatch_fast: where its flags are, above the address of gate_dispatch.
 * A signal handler cannot ask the context, since GS may be another thread's or nobody's. */
extern __thread uint64_t *volatile fast_path_flags;

/* Only where GS is known to be ours. */
static inline struct context *context_in_gs(void)
{
    struct context *context;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(context) : "i"(CONTEXT_SELF));
    return context;
}

/* In signal_delivery.c. It asks the kernel about each of the program's signals. */
bool signal_handlers_all_have_thunks(void);

/* In probes.S. Unlike the rest of the library they are counted when translated. There must be a
 * round. */
extern const char probes_start[], probes_end[];
void probe_blocks(uint64_t rounds), probe_loops(uint64_t rounds), probe_calls(uint64_t rounds);

#endif
