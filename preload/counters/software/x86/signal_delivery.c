/* A handler that interrupts translated code is shown the program's own address and registers, so
 * that it can inspect them, change them, print a backtrace or throw. It runs natively. */
#include "preload/counters/software/translator.h"
#include "preload/counters/software/x86/code_cache.h"
#include "preload/counters/software/x86/context.h"
#include "preload/state/process.h"
#include "preload/support/hook.h"
#include "preload/support/isolation.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

typedef void handler_function(int number, siginfo_t *info, void *state);

/* As the system call takes it. glibc's sigaction refuses its own signals. */
struct kernel_action {
    sighandler_t handler;
    uint64_t flags, restorer, mask;
};

/* Thunks. One stands for one handler for ever, so there is no state to race for, and a program that
 * gets hold of one can call or reinstall it. */

/* For gates.S. */
handler_function *_Atomic signal_handlers[SIGNAL_THUNKS];

sighandler_t signal_thunk_for(sighandler_t handler)
{
    if (handler == SIG_DFL || handler == SIG_IGN || handler == SIG_ERR ||
        settings.counters == COUNTERS_NONE)
        return handler;
    handler_function *wanted = (void *)handler;
    for (unsigned i = 0; i < SIGNAL_THUNKS; i++) {
        handler_function *found = NULL;
        if (atomic_compare_exchange_strong(&signal_handlers[i], &found, wanted) || found == wanted)
            return (sighandler_t)((uintptr_t)gate_signal_thunks + i * SIGNAL_THUNK_BYTES);
    }
    return handler;
}

sighandler_t signal_handler_of(sighandler_t handler)
{
    uintptr_t index = ((uintptr_t)handler - (uintptr_t)gate_signal_thunks) / SIGNAL_THUNK_BYTES;
    return index < SIGNAL_THUNKS ? (sighandler_t)(void *)signal_handlers[index] : handler;
}

bool signal_handlers_all_have_thunks(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct kernel_action action;
        bool is_glibcs = number >= __SIGRTMIN && number < SIGRTMIN;
        if (!is_glibcs &&
            syscall(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask) == 0 &&
            action.handler != SIG_DFL && action.handler != SIG_IGN &&
            signal_handler_of(action.handler) == action.handler)
            return false;
    }
    return true;
}

/* glibc cancels a thread by a signal of its own, whose handler unwinds from the interrupted address
 * and, from 2.41 on, acts only if that address is in its system call. So it needs a thunk too. */

DEFINE_NEXT(pthread_cancel)

static void *wait_for_release(void *gate)
{
    pthread_mutex_lock(gate); /* no cancellation point */
    pthread_mutex_unlock(gate);
    return NULL;
}

/* glibc installs the handler and sends the signal in one call, so the first call is ours. */
static void wrap_cancel_handler(void)
{
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_t decoy;
    pthread_mutex_lock(&gate);
    bool started = own_thread_start(&decoy, wait_for_release, &gate) == 0;
    if (started)
        next_pthread_cancel()(decoy);
    pthread_mutex_unlock(&gate);
    if (started)
        pthread_join(decoy, NULL);
    struct kernel_action action;
    if (syscall(SYS_rt_sigaction, __SIGRTMIN, NULL, &action, sizeof action.mask) == 0) {
        action.handler = signal_thunk_for(action.handler);
        syscall(SYS_rt_sigaction, __SIGRTMIN, &action, NULL, sizeof action.mask);
    }
    interruptions_restore(&interruptions);
}

HOOK int pthread_cancel(pthread_t th)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (code_buffers_exist())
        pthread_once(&once, wrap_cancel_handler);
    return next_pthread_cancel()(th);
}

/* Showing a handler the program's state. */

/* For gates.S. */
void signal_deliver(int number, siginfo_t *info, ucontext_t *state, handler_function *handler);

__thread uint64_t *volatile fast_path_flags;

static const int greg_of[GPRS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                  REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                  REG_R12, REG_R13, REG_R14, REG_R15};

/* Where the program is, and which of its registers are in memory. */
struct position {
    uintptr_t address;
    unsigned stored;
    uint64_t *homes;
    struct held held;
    const struct held *list; /* if several are held */
    unsigned pushed_bytes;   /* how far the stack pointer is below the program's */
    /* On the fast path, which has to be finished wherever the handler sends the program. */
    uint64_t *flags;
    bool vectors_are_saved;
};

static bool is_between(uintptr_t rip, void (*first)(void), void (*end)(void))
{
    return rip >= (uintptr_t)first && rip < (uintptr_t)end;
}

static struct position position_in_dispatcher(void)
{
    struct context *context = context_in_gs();
    return (struct position){
        .address = context->exit == EXIT_LOOKUP
                       ? context->target
                       : context->generation->edges.all[context->exit].target,
        .stored = (1U << GPRS) - 1,
        .homes = context->saved,
    };
}

static unsigned registers_moved(uintptr_t rip, void (*first_move)(void))
{
    return (1U << MIN((rip - (uintptr_t)first_move) / REGISTER_MOVE_BYTES, (uintptr_t)GPRS)) - 1;
}

static struct position position_in_dispatch_gate(const greg_t *registers)
{
    uintptr_t rip = registers[REG_RIP];
    struct position position = position_in_dispatcher();
    position.stored = registers_moved(rip, gate_dispatch);
    if (rip >= (uintptr_t)gate_dispatch_tail)
        position.stored &= ~registers_moved(rip, gate_dispatch_tail);
    if (is_between(rip, gate_fast_flags_pushed, gate_fast_flags_popped))
        position.flags = (uint64_t *)registers[REG_R13];
    position.vectors_are_saved =
        is_between(rip, gate_fast_vectors_saved, gate_fast_vectors_restored);
    return position;
}

/* At the system call, which the kernel may restart, or just past it. */
static struct position position_in_syscall_gate(uintptr_t rip)
{
    enum {
        SYSCALL_BYTES = 2
    };
    struct position position = {.address = context_in_gs()->target};
    if (rip < (uintptr_t)gate_syscall_returned)
        position.address -= SYSCALL_BYTES;
    if (rip >= (uintptr_t)gate_syscall_lowered)
        position.pushed_bytes =
            RED_ZONE_BYTES + (rip > (uintptr_t)gate_syscall_lowered ? sizeof(uintptr_t) : 0);
    return position;
}

static bool locate(const greg_t *registers, uint64_t *flags, struct position *position)
{
    uintptr_t rip = registers[REG_RIP];
    if (is_between(rip, gate_dispatch, gate_dispatch_end)) {
        *position = position_in_dispatch_gate(registers);
        return true;
    }
    if (rip >= (uintptr_t)gate_syscall && rip <= (uintptr_t)gate_syscall_returned) {
        *position = position_in_syscall_gate(rip);
        return true;
    }
    const struct code_buffer *buffer = code_buffer_holding(rip);
    /* A handler that has no thunk may have left the fast path by a jump. */
    if (!buffer && flags && flags[-1] == (uintptr_t)gate_dispatch) {
        *position = position_in_dispatcher();
        position->flags = flags;
        position->vectors_are_saved = true;
        return true;
    }
    struct state_point point =
        buffer ? code_buffer_find_point(buffer, rip) : (struct state_point){.kind = POINT_UNKNOWN};
    if (point.kind == POINT_UNKNOWN)
        return false;
    *position = (struct position){.address = point.address,
                                  .stored = point.spilled,
                                  .homes = context_in_gs()->spilled,
                                  .held = point.held};
    if (point.held.kind == HELD_LIST)
        position->list = held_list(buffer, point.held);
    if (point.kind == POINT_COPIED)
        position->address += rip - (uintptr_t)buffer->code - point.offset;
    else if (point.kind == POINT_IN_R11)
        position->address = registers[REG_R11];
    return true;
}

/* Done twice, it undoes itself and keeps what the handler has changed. */
static void exchange(greg_t *registers, const struct position *position, uint64_t aside[GPRS],
                     bool back)
{
    for (unsigned bits = position->stored; bits; bits &= bits - 1) {
        unsigned number = __builtin_ctz(bits);
        greg_t *live = &registers[greg_of[number]];
        uint64_t *from = back ? &aside[number] : &position->homes[number];
        uint64_t *to = back ? &position->homes[number] : &aside[number];
        *to = *live;
        *live = (greg_t)*from;
    }
}

/* The handler may never come back, so the meter gets what a register holds for it. */
static void store_held(const greg_t *registers, struct held held, bool back)
{
    struct meter *meter = &context_in_gs()->meter;
    greg_t value = registers[greg_of[held.holder]];
    if (held.kind == HELD_CURSOR)
        meter->cursor = value;
    else if (held.kind == HELD_TRIPS)
        *meter_counter(meter, held.counter) = value;
    else if (held.kind == HELD_INDUCTION)
        *meter_counter(meter, held.counter) += back ? -(uint64_t)value : (uint64_t)value;
}

static void store_held_values(const greg_t *registers, const struct position *position, bool back)
{
    store_held(registers, position->held, back);
    for (const struct held *one = position->list; one && one->kind; one++)
        store_held(registers, *one, back);
}

static bool reports_instruction(int number)
{
    return number == SIGILL || number == SIGFPE || number == SIGTRAP;
}

static void exchange_flags(greg_t *registers, uint64_t *flags)
{
    if (!flags)
        return;
    greg_t live = registers[REG_EFL];
    registers[REG_EFL] = (greg_t)*flags;
    *flags = live;
}

/* XSAVE's layout is the kernel's too. As there, what a handler writes to the x87 and SSE registers
 * is to count even if the program has not used them. */
static fpregset_t saved_vectors(void)
{
    enum {
        XSAVE_HEADER_AT = 512,
        X87_AND_SSE = 3
    };
    uint8_t *vectors = context_in_gs()->vector_state;
    vectors[XSAVE_HEADER_AT] |= X87_AND_SSE;
    return (fpregset_t)vectors;
}

static uint64_t serial_in_use(void)
{
    const struct generation *generation = context_in_gs()->hold;
    return generation ? generation->serial : 0;
}

static __attribute__((noinline)) void deliver_translated(int number, siginfo_t *info,
                                                         ucontext_t *state,
                                                         handler_function *handler, uint64_t *flags)
{
    greg_t *registers = state->uc_mcontext.gregs, translated_rip = registers[REG_RIP];
    fpregset_t live_vectors = state->uc_mcontext.fpregs;
    struct position position;
    if (!locate(registers, flags, &position)) {
        handler(number, info, state);
        return;
    }
    uint64_t aside[GPRS], serial = serial_in_use();
    store_held_values(registers, &position, false);
    exchange(registers, &position, aside, false);
    exchange_flags(registers, position.flags);
    registers[REG_RIP] = (greg_t)position.address;
    registers[REG_RSP] += position.pushed_bytes;
    if (position.vectors_are_saved)
        state->uc_mcontext.fpregs = saved_vectors();
    if (reports_instruction(number) && info->si_addr == (void *)translated_rip)
        info->si_addr = (void *)position.address;

    handler(number, info, state);

    context_in_gs()->code_epoch++;
    if (position.vectors_are_saved)
        state->uc_mcontext.fpregs = live_vectors;
    /* A handler that was suspended while the span ended may have outlived the translation. */
    if (serial != serial_in_use() && !position.flags)
        return;
    /* Code behind a landing pad does not spill these again while it has not changed them. */
    if (position.homes) {
        context_in_gs()->spilled[R11] = registers[REG_R11];
        context_in_gs()->spilled[RCX] = registers[REG_RCX];
    }
    if (registers[REG_RIP] != (greg_t)position.address) {
        struct context *context = context_in_gs();
        context->target = registers[REG_RIP];
        context->exit = EXIT_LOOKUP;
        context->fast_path_exit = gate_dispatch_slow;
        registers[REG_RIP] = (greg_t)gate_dispatch;
        if (!position.flags)
            return;
    }
    exchange_flags(registers, position.flags);
    exchange(registers, &position, aside, true);
    store_held_values(registers, &position, true);
    registers[REG_RIP] = translated_rip;
    registers[REG_RSP] -= position.pushed_bytes;
}

/* The kernel passes the state to every handler, whatever its flags, and puts it right above the
 * return address. A program that calls a thunk itself passes anything. */
void signal_deliver(int number, siginfo_t *info, ucontext_t *state, handler_function *handler)
{
    if (state != __builtin_dwarf_cfa()) {
        handler(number, info, state);
        return;
    }
    /* A further signal interrupts this handler, not the fast path; and it may not return. */
    uint64_t *flags = fast_path_flags;
    fast_path_flags = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    deliver_translated(number, info, state, handler, flags);
    atomic_signal_fence(memory_order_seq_cst);
    fast_path_flags = flags;
}
