/* The dispatcher: finds or makes the translation that a thread needs next, and links it in. */

#include "preload/counters/software/translator.h"
#include "preload/counters/software/x86/block.h"
#include "preload/counters/software/x86/code_area.h"
#include "preload/counters/software/x86/emitter.h"
#include "preload/counters/software/x86/fragment.h"
#include "preload/support/isolation.h"
#include "preload/support/log.h"
#include "preload/support/quick_clock.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The GS base, which programs on Linux leave alone, points at the thread's context. */

/* Every context that GS has pointed at, also before a fork: a new thread inherits its creator's. */
static struct context *_Atomic newest_context;
static atomic_bool can_read_base;

static uintptr_t read_gs_base(void)
{
    uintptr_t base = 0;
    if (atomic_load_explicit(&can_read_base, memory_order_relaxed))
        __asm__ volatile("rdgsbase %0" : "=r"(base));
    else
        syscall(SYS_arch_prctl, ARCH_GET_GS, &base);
    return base;
}

static bool is_ours(uintptr_t base)
{
    for (const struct context *context = newest_context; context; context = context->older)
        if ((uintptr_t)context == base)
            return true;
    return false;
}

/* For the calling thread. Returns false if the program uses GS itself. */
static bool claim_gs(struct context *context)
{
    uintptr_t base = read_gs_base();
    if (base == (uintptr_t)context)
        return true;
    if (base && !is_ours(base))
        return false;
    if (!is_ours((uintptr_t)context)) {
        context->older = newest_context;
        while (!atomic_compare_exchange_weak(&newest_context, &context->older, context))
            continue;
    }
    int saved_errno = errno;
    can_read_base = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    bool claimed = syscall(SYS_arch_prctl, ARCH_SET_GS, context) == 0;
    errno = saved_errno;
    return claimed;
}

/* When a thread may take the fast path (gates.S). */

enum {
    /* Far more than it needs, for what may stand in front of the C library's functions. */
    STACK_ROOM_BYTES = 16 << 10,
    /* Less than the kernel keeps free below the main stack. */
    DEEPEST_STACK_BYTES = 64 << 20,
};

static const uint64_t handler_check_interval_ns = 100 * NS_PER_MS;

static _Atomic uint64_t next_handler_check_ns;
static atomic_bool handlers_have_thunks;

/* A handler without a thunk does no harm there, but sees none of the program's registers. */
static bool check_handlers(uint64_t now_ns)
{
    uint64_t due_ns = next_handler_check_ns;
    if (now_ns >= due_ns && atomic_compare_exchange_strong(&next_handler_check_ns, &due_ns,
                                                           now_ns + handler_check_interval_ns))
        handlers_have_thunks = signal_handlers_all_have_thunks();
    return handlers_have_thunks;
}

/* A coroutine's stack may be tiny, and some assembly code keeps data in rsp. So only the thread's
 * own stack will do: the pages that run on without a gap from its top, where glibc puts a thread's
 * descriptor and the kernel the auxiliary vector. */
static void explore_stack(struct own_stack *stack, uintptr_t rsp)
{
    uintptr_t thread = (uintptr_t)pthread_self();
    if (stack->thread != thread) {
        uintptr_t top = gettid() == getpid() ? getauxval(AT_RANDOM) : thread;
        *stack = (struct own_stack){.thread = thread, .low = top - top % PAGE_BYTES, .high = top};
    }
    if (stack->high - rsp > DEEPEST_STACK_BYTES)
        return;
    stack->ends_at_low &= rsp >= stack->low;
    while (stack->low + STACK_ROOM_BYTES > rsp && !stack->ends_at_low) {
        if (address_is_readable(stack->low - PAGE_BYTES))
            stack->low -= PAGE_BYTES;
        else
            stack->ends_at_low = true;
    }
}

/* Sets the stack pointers at which the thread may take it. Signals must be blocked. */
static void allow_fast_path(struct context *context)
{
    struct own_stack *stack = &context->own_stack;
    explore_stack(stack, context->saved[RSP]);
    context->minus_stack_low = -(stack->low + STACK_ROOM_BYTES);
    context->minus_stack_high = check_handlers(context->meter.mark_ns) ? -stack->high : 0;
}

/* Threads that want the same translation let one of them make it. */

enum {
    CLAIM_BITS = 6,
    CLAIM_PATIENCE_NS = 200000,
};

static struct {
    alignas(64) _Atomic uintptr_t key;
} claims[1 << CLAIM_BITS];

static _Atomic uintptr_t *claim_for(uintptr_t key)
{
    return &claims[mix_key(key, CLAIM_BITS)].key;
}

/* A key stands for a translation and the way to it, and is not 0. A claim only saves work, so it
 * may be lost or never given up. Returns false if another thread has it. */
static bool claim_take(uintptr_t key)
{
    return *claim_for(key) != key && atomic_exchange(claim_for(key), key) != key;
}

static void claim_give_up(uintptr_t key)
{
    atomic_compare_exchange_strong(claim_for(key), &key, 0);
}

/* Spins, for no longer than translating takes. */
static void claim_await(uintptr_t key)
{
    uint64_t deadline_ns = quick_clock_ns() + CLAIM_PATIENCE_NS;
    while (*claim_for(key) == key && quick_clock_ns() < deadline_ns)
        __builtin_ia32_pause();
}

/* The threads' contexts, and the ways in and out of translated code. */

/* Never taken by translated code, and held only while signals are blocked. */
static pthread_mutex_t lock;
static __thread bool holds_lock;
static atomic_bool met_unknown_code;
static generation_hold switching_hold;

/* Under the lock. */
static struct context *first_in_use;
static unsigned sections; /* that each of those has */

void (*const translator_probes[COST_KINDS])(uint64_t) = {
    [COST_BLOCK] = probe_blocks,
    [COST_LOOP] = probe_loops,
    [COST_CALL] = probe_calls,
};

static bool has_xsave_and_crc32(void)
{
    unsigned eax, ebx, ecx = 0, edx;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    return ecx & bit_OSXSAVE && ecx & bit_SSE4_2;
}

static void forget_everything(void);

int translator_open(bool every_access, struct failure *failure)
{
    lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    first_in_use = NULL;
    sections = 1;
    block_counters_open();
    next_handler_check_ns = 0;
    sealed_code_open(forget_everything);
    if (!has_xsave_and_crc32())
        return fail(failure, ENOTSUP, "this CPU lacks XSAVE or SSE4.2");
    int result = zydis_load(failure);
    if (result < 0)
        return result;
    result = code_buffers_open();
    if (result < 0)
        return fail(failure, -result, "the system refuses memory for generated code (%s)",
                    strerror(-result));
    if (generations_open() < 0 || fragments_open(every_access) < 0)
        return fail(failure, ENOMEM, "out of memory");
    return 0;
}

static struct context *context_of(struct meter *meter)
{
    return (struct context *)((char *)meter - offsetof(struct context, meter));
}

static size_t context_bytes(unsigned section_count)
{
    return offsetof(struct context, meter.sections) +
           section_count * sizeof(struct counter_section);
}

static struct context *add_context(void)
{
    struct growing memory;
    struct context *context = growing_open(&memory, context_bytes(sections),
                                           context_bytes(COUNTERS_MAX / SECTION_COUNTERS));
    if (!context)
        return NULL;
    context->memory = memory;
    context->self = context;
    context->stack_top = context->stack + sizeof context->stack;
    context->all_signals = UINT64_MAX;
    context->dispatch_gate = gate_dispatch;
    context->syscall_gate = gate_syscall;
    context->next_in_use = first_in_use;
    return first_in_use = context;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    holds_lock = true;
}

static void drop_lock(void)
{
    holds_lock = false;
    pthread_mutex_unlock(&lock);
}

static void lock_uninterrupted(struct interruptions *interruptions)
{
    interruptions_block(interruptions);
    take_lock();
}

static void unlock_uninterrupted(const struct interruptions *interruptions)
{
    drop_lock();
    interruptions_restore(interruptions);
}

struct meter *translator_new_meter(void)
{
    struct interruptions interruptions;
    lock_uninterrupted(&interruptions);
    struct context *context = add_context();
    unlock_uninterrupted(&interruptions);
    return context ? &context->meter : NULL;
}

void translator_free_meter(struct meter *meter)
{
    struct interruptions interruptions;
    lock_uninterrupted(&interruptions);
    struct context **link = &first_in_use;
    while (*link != context_of(meter))
        link = &(*link)->next_in_use;
    *link = (*link)->next_in_use;
    unlock_uninterrupted(&interruptions);
    growing_close(context_of(meter)->memory);
}

/* Any thread may run a fragment as soon as it is made, so all get its counters before that. Returns
 * 0, -ENOSPC at COUNTERS_MAX, or -ENOMEM. */
static int make_room_for_counters(void)
{
    int result = block_counters_make_room(FRAGMENT_COUNTERS_MAX);
    if (result < 0)
        return result;
    unsigned needed = howmany(weights_in_use() + FRAGMENT_COUNTERS_MAX, SECTION_COUNTERS);
    for (struct context *context = first_in_use; context && needed > sections;
         context = context->next_in_use)
        if (!growing_reach(&context->memory, context_bytes(needed)))
            return -ENOMEM;
    sections = needed;
    return 0;
}

static enum version version_for(const struct context *context)
{
    return meter_is_recording(&context->meter) ? VERSION_RECORDING : VERSION_COUNTING;
}

void translator_start(struct meter *meter)
{
    struct context *context = context_of(meter);
    if (!claim_gs(context)) {
        context->missed = TRACE_MISSED_CODE;
        return;
    }
    context->missed = 0;
    context->generation = generation_take(&context->hold);
    context->table = lookup_base(&context->generation->tables[version_for(context)]);
    gate_enter();
}

void translator_stop(struct meter *meter)
{
    bool was_translated = gate_leave();
    generation_let_go(&context_of(meter)->hold);
    if (was_translated || meter->must_leave)
        return;
    fast_path_flags = NULL;
    unsigned missed = context_of(meter)->missed;
    counts_add(&meter->sink->counts, missed ? missed : TRACE_MISSED_JUMP, 1);
}

bool translator_can_stop(struct meter *meter)
{
    if (!gate_leave())
        return context_of(meter)->missed;
    gate_enter();
    return true;
}

void translator_set_recording(bool recording)
{
    if (!edges_favour(recording ? VERSION_RECORDING : VERSION_COUNTING))
        return;
    edges_disarm(&generation_take(&switching_hold)->edges);
    generation_let_go(&switching_hold);
}

void translator_forget(uintptr_t start, uintptr_t end)
{
    /* dlclose in a region comes here translated, and translating takes the lock. */
    bool translated = gate_leave();
    take_lock();
    /* No direct jump leads from one module into another, so the old code is then out of reach. */
    block_map_forget(&current_generation->blocks, current_generation->tables, start, end);
    drop_lock();
    if (translated)
        gate_enter();
}

/* Direct jumps lead into generated code from anywhere, so all links have to be cut. */
static void forget_everything(void)
{
    if (holds_lock) { /* a mapping of our own has taken the place of code that went unseen */
        generation_give_up();
        return;
    }
    struct interruptions interruptions;
    bool translated = gate_leave();
    lock_uninterrupted(&interruptions);
    generation_give_up();
    unlock_uninterrupted(&interruptions);
    if (translated)
        gate_enter();
}

bool translator_met_unknown_code(void)
{
    return met_unknown_code && atomic_exchange(&met_unknown_code, false);
}

int translator_locate(uintptr_t *address)
{
    const struct code_buffer *buffer = code_buffer_holding(*address);
    if (!buffer)
        return code_is_of_services(*address) ? TRACE_SAMPLE_IN_RUNTIME : SOURCE_TIMED;
    if (buffer->point_count == 0)
        return SOURCE_TIMED;
    struct state_point point = code_buffer_find_point(buffer, *address);
    if (point.checks)
        return point.records ? SOURCE_TIMED : SOURCE_UNTIMED;
    if (point.kind != POINT_FIXED && point.kind != POINT_COPIED)
        return SOURCE_TIMED;
    uintptr_t distance = *address - (uintptr_t)buffer->code - point.offset;
    *address = point.address + (point.kind == POINT_COPIED ? distance : 0);
    return point.records ? TRACE_SAMPLE_RECORDING : 0;
}

/* Translating and linking. */

static size_t bytes_in_use(const struct generation *generation, const struct code_buffer *buffer)
{
    return buffer->free - buffer->code + buffer->point_count * sizeof(struct state_point) +
           generation->edges.count * sizeof(struct edge);
}

/* With a landing pad in front of it if it was looked up. Returns 0 or -errno. */
static int translate(uintptr_t address, enum version version, bool looked_up, bool is_rewrite,
                     struct fragment *fragment)
{
    struct generation *generation = current_generation;
    int result = make_room_for_counters();
    if (result < 0)
        return result;
    struct code_area area = {0};
    if (!code_area_find(address, &area))
        return -EFAULT;
    if (area.changing)
        met_unknown_code = true;
    struct code_buffer *buffer = code_buffer_near(generation, address);
    if (!buffer)
        return -ENOMEM;

    size_t bytes_before = bytes_in_use(generation, buffer);
    struct emitter emitter;
    emitter_begin(&emitter, buffer);
    const uint8_t *pad = NULL;
    if (looked_up) {
        pad = emit_landing_pad(&emitter, &generation->tables[version], address);
        if (area.changing)
            emit_new_epoch(&emitter);
        /* A spill of a value that was just reloaded would chain each look-up to the last one. */
        emitter.in_slots = emitter.spilled;
        emit_reload(&emitter, emitter.spilled);
    }
    result = fragment_translate(&emitter, address, &area, version, fragment);
    if (result < 0)
        return result;
    if (looked_up)
        lookup_add(&generation->tables[version], address, pad);
    size_t bytes = bytes_in_use(generation, buffer) - bytes_before + sizeof(struct known_block);
    generation->bytes += bytes;
    if (fragment->is_repeated && !is_rewrite)
        generation->repeated_bytes += bytes;
    return result;
}

/* An outdated fragment leads on to its successor, which serves code that alternates between a few
 * forms. Now and then the first is led straight to the newest, so that the way stays short. */
static void shorten_rewrites(struct known_block *known, struct edge *stale,
                             const struct fragment *fragment)
{
    enum {
        KEPT_REWRITES = 16
    };
    struct edge **first = &known->first_stale[stale->version];
    if (!*first) {
        *first = stale;
    } else if (++known->rewrites % KEPT_REWRITES == 0) {
        (*first)->link = NULL;
        edge_link(&current_generation->edges, *first, fragment);
    }
}

/* A fragment behind a landing pad relies on the spill slots, so no edge may lead into it. */
static int resolve_look_up(struct known_block *known, enum version version,
                           struct fragment *fragment)
{
    *fragment = (struct fragment){.code = known->landing[version]};
    int result = fragment->code
                     ? 0
                     : translate(known->address, version, true, known->was_forgotten, fragment);
    if (result == 0)
        known->landing[version] = fragment->code;
    return result;
}

/* The edge is NULL after a look-up. */
static int resolve(uintptr_t address, enum version version, struct edge *edge,
                   struct fragment *fragment)
{
    struct known_block *known = block_map_get(&current_generation->blocks, address);
    if (!known)
        return -ENOMEM;
    if (!edge)
        return resolve_look_up(known, version, fragment);

    bool stale = edge->kind == EDGE_STALE && edge->version == version;
    *fragment = stale ? (struct fragment){0} : known->fragments[version];
    int result = fragment->code
                     ? 0
                     : translate(address, version, false, stale || known->was_forgotten, fragment);
    if (result < 0)
        return result;
    if (stale)
        shorten_rewrites(known, edge, fragment);
    for (enum version served = 0; served < VERSIONS && !stale; served++)
        if (served == version || !fragment->charged)
            known->fragments[served] = *fragment;
    if (edge->version == version || edge->version == VERSION_ANY)
        edge_link(&current_generation->edges, edge, fragment);
    edge->destination[version] = fragment->code;
    return 0;
}

/* Dispatching. */

/* Where a thread wants to go. The edge is NULL after a look-up. */
struct dispatch_request {
    uintptr_t address;
    struct edge *edge;
    enum version version;
};

static struct dispatch_request take_request(struct context *context)
{
    unsigned exit = *(volatile uint32_t *)&context->exit; /* a signal handler may change it */
    struct generation *generation = context->generation;
    struct edge *edge = exit == EXIT_LOOKUP ? NULL : &generation->edges.all[exit];
    enum version version = version_for(context);
    context->code_epoch++;
    context->table = lookup_base(&generation->tables[version]);
    return (struct dispatch_request){edge ? edge->target : context->target, edge, version};
}

static uintptr_t key_of_request(struct dispatch_request request)
{
    return (request.edge ? (uintptr_t)request.edge : request.address) * VERSIONS + request.version +
           1;
}

/* Without the lock. Returns 0 if there is something to translate or to link. */
static uintptr_t find_code(struct generation *generation, struct dispatch_request request)
{
    if (generation->edges.are_cut)
        return 0;
    if (!request.edge) {
        const struct known_block *known = block_map_find(&generation->blocks, request.address);
        return known ? (uintptr_t)known->landing[request.version] : 0;
    }
    uintptr_t code = (uintptr_t)request.edge->destination[request.version];
    edge_arm(&generation->edges, request.edge);
    return code;
}

/* Returns whether the error is that of a limit. */
static bool warn_of_limit(int result)
{
    if (result == -ENOMEM)
        log_warning_later("there is no memory to translate more code, so it runs uncounted; ucprof "
                          "takes a quarter of what ulimit -v or -d leaves: raise that, or count "
                          "fewer regions with UCPROF_EXCLUDE");
    else if (result == -ENOSPC)
        log_warning_later("the program ran more than %d blocks of code, and further ones run "
                          "uncounted; count fewer regions with UCPROF_EXCLUDE",
                          COUNTERS_MAX);
    return result == -ENOMEM || result == -ENOSPC;
}

static bool is_held(const struct generation *generation)
{
    for (const struct context *context = first_in_use; context; context = context->next_in_use)
        if (context->hold == generation)
            return true;
    return switching_hold == generation;
}

/* The edge that the thread came by stays behind, so its request becomes a look-up. */
static struct dispatch_request move_to_current_generation(struct context *context,
                                                          struct dispatch_request request)
{
    context->target = request.address;
    context->exit = EXIT_LOOKUP;
    context->generation = generation_take(&context->hold);
    return take_request(context);
}

static uintptr_t make_code(struct context *context, struct dispatch_request request)
{
    struct fragment fragment;
    take_lock();
    if (generation_is_spent())
        generations_renew();
    if (context->hold != current_generation)
        request = move_to_current_generation(context, request);
    generations_free_unless(is_held);
    int result = current_generation->edges.are_cut
                     ? -ENOMEM
                     : resolve(request.address, request.version, request.edge, &fragment);
    drop_lock();
    if (result == 0)
        return (uintptr_t)fragment.code;
    context->missed = warn_of_limit(result) ? TRACE_MISSED_MEMORY : TRACE_MISSED_CODE;
    return request.address;
}

/* A signal handler may interrupt this anywhere, and never return. */
void dispatch_fast(struct context *context)
{
    int saved_errno = errno;
    struct meter *meter = &context->meter;
    uintptr_t code = 0;
    if (meter_can_pause_lightly(meter)) {
        meter_pause(meter);
        struct dispatch_request request = take_request(context);
        code = find_code(context->generation, request);
        if (!code && !claim_take(key_of_request(request))) {
            claim_await(key_of_request(request));
            code = find_code(context->generation, request);
        }
        meter_resume(meter);
    }
    context->resume = code;
    if (!code || meter->wants_checkpoint)
        context->fast_path_exit = gate_dispatch_slow;
    errno = saved_errno;
}

void dispatch_slow(struct context *context)
{
    int saved_errno = errno;
    meter_pause(&context->meter);
    struct dispatch_request request = take_request(context);
    context->resume = find_code(context->generation, request) ?: make_code(context, request);
    claim_give_up(key_of_request(request));
    meter_checkpoint(&context->meter);
    if (context->meter.must_leave) {
        context->resume = request.address;
        context->missed = TRACE_MISSED_CODE;
    }
    allow_fast_path(context);
    meter_resume(&context->meter);
    errno = saved_errno;
}
