#include "preload/outside.h"

#include "preload/background.h"
#include "preload/discovery.h"
#include "preload/life_cycle.h"
#include "preload/lines.h"
#include "preload/shared/base/array.h"
#include "preload/spans.h"
#include "preload/state/process.h"
#include "preload/support/hook.h"
#include "preload/support/isolation.h"
#include "preload/support/log.h"
#include "preload/support/quick_clock.h"
#include "preload/support/redirect.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The entry of a role other than that of a parallel region; NULL if there is no room. */
static struct region *outside_entry(const struct region_origin *origin)
{
    return region_by_origin(origin) ?: discover_entry(origin);
}

static void begin_initial_task(struct thread *thread)
{
    thread->changes_seen = outside.changes;
    bool leads = thread == outside.leader;
    enum trace_role role = outside.is_paused ? TRACE_ROLE_PAUSED
                           : leads           ? TRACE_ROLE_SERIAL
                                             : TRACE_ROLE_THREADS;
    struct region *entry =
        outside_entry(&(struct region_origin){.role = role, .marker = outside_marker(thread)});
    if (!entry)
        return;
    if (entry->scope.counted && !atomic_exchange(&entry->called, true) &&
        counter_source->first_call)
        counter_source->first_call(clock_now_ns());
    unsigned index = leads ? 0 : thread->id + 1;
    thread->task = (struct implicit_task){
        .call = &entry->scope,
        .previous = &entry->scope,
        .sums = sums_find(&thread->sums, &entry->scope, index),
        .is_initial = true,
    };
    thread->task.sums->largest_team = 1;
}

/* The thread has no implicit task. The first to come leads. */
static void outside_enter(struct thread *thread)
{
    struct thread *nobody = NULL;
    if (atomic_compare_exchange_strong(&outside.leader, &nobody, thread))
        unhooked_book_to(
            outside_entry(&(struct region_origin){.role = TRACE_ROLE_SAMPLED_THREADS}));
    begin_initial_task(thread);
    if (thread->task.call)
        span_open(thread, quick_clock_ns());
}

void outside_change_scope(struct thread *thread)
{
    bool was_working = thread->task.working;
    if (was_working && !span_can_stop(thread))
        return;
    span_close(thread);
    begin_initial_task(thread);
    if (was_working)
        span_open(thread, quick_clock_ns());
}

void outside_announce_change(struct thread *thread)
{
    const struct open_markers *markers = &thread->markers;
    if (thread == outside.leader)
        outside.marker = markers->count ? markers->open[markers->count - 1].entry : NULL;
    unhooked_pause(outside.is_paused);
    outside.changes++;
    outside_follow(thread);
}

/* The calls in which a thread does not work: MPI's blocking ones, and those of the C library with
 * which threads wait for one another. They run natively, and are only timed. */

enum {
    /* A thread that polls again as soon as this has done nothing in between. */
    SPIN_NS = 1000
};

struct wait_rule {
    call_wrapper *wrapper;
    const char *name;
    bool polls;       /* it returns at once, and is called in a loop */
    bool is_frequent; /* and the process does not end in it, so that nothing has to be booked */
};

/* Ends the thread's span, and returns when the wait began; 0 if it is to go unnoticed. */
static uint64_t begin_wait(struct thread *thread, const struct wait_rule *rule)
{
    if (!thread || !thread->task.working || !span_can_stop(thread))
        return 0;
    uint64_t polled_ns = thread->polled_ns;
    if (rule->polls && polled_ns == thread->span_start_ns &&
        quick_clock_ns() - polled_ns < SPIN_NS) {
        span_dismiss(thread);
        return polled_ns;
    }
    if (!rule->is_frequent || !span_interrupt(thread))
        span_close(thread);
    return thread->last_ns;
}

static void end_wait(struct thread *thread, const struct wait_rule *rule, uint64_t now_ns)
{
    if (span_go_on(thread, now_ns)) {
        outside_follow(thread);
        return;
    }
    if (outside_has_changed(thread)) {
        outside_change_scope(thread);
        now_ns = quick_clock_ns();
    }
    thread->polled_ns = rule->polls ? now_ns : 0;
    if (thread->task.call && !thread->task.working)
        span_open(thread, now_ns);
}

static void book_mpi(struct thread *thread, const struct redirected_call *call,
                     uint64_t duration_ns)
{
    const struct wait_rule *rule = call->rule;
    struct region *site = outside_entry(&(struct region_origin){
        .call_site = call->return_address,
        .location = rule->name,
        .role = TRACE_ROLE_MPI,
        .marker = outside_marker(thread),
    });
    if (!site)
        return;
    bool is_serial = thread->task.is_initial && thread == outside.leader;
    struct sums *sums =
        sums_find(&thread->sums, &site->scope, is_serial ? TRACE_MPI_SERIAL : TRACE_MPI_BESIDE);
    sums->value[TRACE_CALLS]++;
    sums->value[TRACE_BUSY_NS] += duration_ns;
}

static long call_mpi(struct redirected_call *call)
{
    struct thread *thread = this_thread;
    uint64_t start_ns = outside.is_paused ? 0 : begin_wait(thread, call->rule);
    long result = redirect_pass_on(call);
    if (!start_ns || thread != this_thread) /* the child of a fork has another */
        return result;
    unsigned entries = region_count();
    uint64_t now_ns = quick_clock_ns();
    book_mpi(thread, call, now_ns - start_ns);
    end_wait(thread, call->rule, entries == region_count() ? now_ns : quick_clock_ns());
    return result;
}

/* In a region such a wait is part of the work, as is that for a lock. */
static long call_and_wait(struct redirected_call *call)
{
    struct thread *thread = this_thread;
    uint64_t start_ns = thread && thread->task.is_initial ? begin_wait(thread, call->rule) : 0;
    long result = redirect_pass_on(call);
    if (!start_ns || thread != this_thread)
        return result;
    uint64_t now_ns = quick_clock_ns();
    task_add_wall_time(&thread->task, now_ns - start_ns);
    end_wait(thread, call->rule, now_ns);
    return result;
}

static long call_system(struct redirected_call *call)
{
    int operation = (int)call->words[2] & FUTEX_CMD_MASK;
    bool waits =
        call->words[0] == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
    return waits ? call_and_wait(call) : redirect_pass_on(call);
}

#define BLOCKS(name)                        \
    {                                       \
        call_mpi, "MPI_" #name, false, true \
    }
#define POLLS(name)                         \
    {                                       \
        call_mpi, "MPI_" #name, true, false \
    }

/* clang-format off */
static const struct wait_rule mpi_rules[] = {
    BLOCKS(Init), BLOCKS(Init_thread), BLOCKS(Finalize),
    BLOCKS(Send), BLOCKS(Bsend), BLOCKS(Rsend), BLOCKS(Ssend), BLOCKS(Recv), BLOCKS(Mrecv),
    BLOCKS(Sendrecv), BLOCKS(Sendrecv_replace), BLOCKS(Probe), BLOCKS(Mprobe),
    BLOCKS(Wait), BLOCKS(Waitall), BLOCKS(Waitany), BLOCKS(Waitsome),
    POLLS(Test), POLLS(Testall), POLLS(Testany), POLLS(Testsome), POLLS(Iprobe), POLLS(Improbe),
    BLOCKS(Barrier), BLOCKS(Bcast), BLOCKS(Gather), BLOCKS(Gatherv), BLOCKS(Scatter),
    BLOCKS(Scatterv), BLOCKS(Allgather), BLOCKS(Allgatherv), BLOCKS(Alltoall), BLOCKS(Alltoallv),
    BLOCKS(Alltoallw), BLOCKS(Reduce), BLOCKS(Allreduce), BLOCKS(Reduce_scatter),
    BLOCKS(Reduce_scatter_block), BLOCKS(Scan), BLOCKS(Exscan),
    BLOCKS(Neighbor_allgather), BLOCKS(Neighbor_allgatherv), BLOCKS(Neighbor_alltoall),
    BLOCKS(Neighbor_alltoallv), BLOCKS(Neighbor_alltoallw),
    BLOCKS(Comm_dup), BLOCKS(Comm_split), BLOCKS(Comm_split_type), BLOCKS(Comm_create),
    BLOCKS(Cart_create), BLOCKS(Cart_sub),
    BLOCKS(Win_create), BLOCKS(Win_allocate), BLOCKS(Win_allocate_shared), BLOCKS(Win_free),
    BLOCKS(Win_fence), BLOCKS(Win_start), BLOCKS(Win_complete), BLOCKS(Win_wait), BLOCKS(Win_lock),
    BLOCKS(Win_unlock), BLOCKS(Win_unlock_all), BLOCKS(Win_flush), BLOCKS(Win_flush_all),
    BLOCKS(File_open), BLOCKS(File_close), BLOCKS(File_sync), BLOCKS(File_read),
    BLOCKS(File_read_at), BLOCKS(File_read_all), BLOCKS(File_read_at_all), BLOCKS(File_write),
    BLOCKS(File_write_at), BLOCKS(File_write_all), BLOCKS(File_write_at_all),
};

#define WAITS(name) {call_and_wait, #name, false, false}

static const struct wait_rule thread_rules[] = {
    {call_and_wait, "sched_yield", true, false}, {call_system, "syscall", false, false},
    WAITS(pthread_cond_wait), WAITS(pthread_cond_timedwait), WAITS(pthread_cond_clockwait),
    WAITS(pthread_barrier_wait), WAITS(pthread_join), WAITS(cnd_wait), WAITS(thrd_join),
    WAITS(sem_wait), WAITS(sem_timedwait), WAITS(sem_clockwait),
    WAITS(sleep), WAITS(usleep), WAITS(nanosleep), WAITS(clock_nanosleep), WAITS(pause),
    WAITS(poll), WAITS(ppoll), WAITS(select), WAITS(epoll_wait), WAITS(waitpid), WAITS(sigwait),
};
/* clang-format on */

/* C's forms, the second with large counts, and then those that Fortran's compilers and modules
 * give to a name in lower case. */
static bool is_form_of(const char *symbol, const char *name)
{
    static const char *const c_endings[] = {"", "_c", NULL};
    static const char *const fortran_endings[] = {
        "_", "__", "_f08_", "_f08ts_", "_f08_large_", "_f08ts_large_", NULL};
    size_t length = 0;
    bool is_fortran = *symbol == 'm';
    for (; name[length]; length++) {
        bool lowers = is_fortran && name[length] >= 'A' && name[length] <= 'Z';
        if (symbol[length] != name[length] + (lowers ? 'a' - 'A' : 0))
            return false;
    }
    for (const char *const *ending = is_fortran ? fortran_endings : c_endings; *ending; ending++)
        if (strcmp(symbol + length, *ending) == 0)
            return true;
    return false;
}

/* The rule for a symbol that a module imports, or NULL. */
static call_wrapper *const *rule_of_mpi(const char *symbol)
{
    if (strncmp(symbol, "MPI_", 4) != 0 && strncmp(symbol, "mpi_", 4) != 0)
        return NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(mpi_rules); i++)
        if (is_form_of(symbol, mpi_rules[i].name))
            return &mpi_rules[i].wrapper;
    return NULL;
}

static call_wrapper *const *rule_of_threads(const char *symbol)
{
    for (size_t i = 0; i < ARRAY_LENGTH(thread_rules); i++)
        if (*symbol == *thread_rules[i].name && strcmp(symbol, thread_rules[i].name) == 0)
            return &thread_rules[i].wrapper;
    return NULL;
}

/* Which threads are covered. */

enum {
    /* A thread that has been joined takes a moment to leave the kernel's list. */
    ALONE_ATTEMPTS = 20,
    ALONE_PAUSE_US = 500,
};

static atomic_bool has_started, redirects;

/* Serves thrd_create as well, whose int comes back in the same register. */
static void *run_covered(void *argument)
{
    struct thread *thread = argument;
    void *(*routine)(void *) = thread->routine;
    thread_adopt(thread);
    cover_thread(thread);
    return routine(thread->argument);
}

struct start_rule {
    call_wrapper *wrapper;
    const char *name;
    unsigned routine; /* its place among the arguments; its own argument follows */
};

/* A runtime's workers have no work outside regions. */
static long start_thread(struct redirected_call *call)
{
    long *words = call->words + ((const struct start_rule *)call->rule)->routine;
    if (process_state == PROCESS_WAITING)
        cover_begin();
    const struct module *module = modules_find(words[0]);
    if (process_state != PROCESS_RECORDING || (module && module->is_runtime) ||
        words[0] == (long)run_covered)
        return redirect_pass_on(call);
    bool was_paused = span_pause(this_thread);
    struct thread *thread = thread_claim();
    span_resume(was_paused);
    if (!thread)
        return redirect_pass_on(call);
    thread->routine = (void *(*)(void *))words[0];
    thread->argument = (void *)words[1];
    words[0] = (long)run_covered;
    words[1] = (long)thread;
    long result = redirect_pass_on(call);
    if ((int)result != 0)
        thread->taken = false;
    return result;
}

/* Not in a handler of pthread_atfork, since an allocator's own may come after it. */
static long start_process(struct redirected_call *call)
{
    long result = redirect_pass_on(call);
    if ((pid_t)result == 0)
        cover_begin();
    return result;
}

/* The kernel refuses some namespaces to a process with threads. */
static long call_alone(struct redirected_call *call)
{
    long result = redirect_pass_on(call);
    if ((int)result == 0 || errno != EINVAL || !this_thread)
        return result;
    bool was_paused = span_pause(this_thread);
    background_stop();
    for (int i = 0; i < ALONE_ATTEMPTS && (int)result != 0 && errno == EINVAL; i++) {
        usleep(ALONE_PAUSE_US);
        result = redirect_pass_on(call);
    }
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    background_start();
    interruptions_restore(&interruptions);
    span_resume(was_paused);
    return result;
}

static const struct start_rule start_rules[] = {
    {start_thread, "pthread_create", 2},
    {start_thread, "thrd_create", 1},
    {start_process, "fork", 0},
    {call_alone, "unshare", 0},
    {call_alone, "setns", 0},
};

static call_wrapper *const *choose_rule(const char *symbol)
{
    if (settings.cover != COVER_PROGRAM)
        return rule_of_mpi(symbol);
    for (size_t i = 0; i < ARRAY_LENGTH(start_rules); i++)
        if (strcmp(symbol, start_rules[i].name) == 0)
            return &start_rules[i].wrapper;
    return rule_of_mpi(symbol) ?: rule_of_threads(symbol);
}

static void redirect(void)
{
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    redirects = true;
    redirect_imports(choose_rule);
    interruptions_restore(&interruptions);
}

void cover_thread(struct thread *thread)
{
    if (!redirects)
        redirect();
    if (thread->task.index == 0 && process_state == PROCESS_RECORDING)
        outside_enter(thread);
}

struct thread *cover_begin(void)
{
    if (process_state == PROCESS_WAITING)
        discover_process();
    if (process_state != PROCESS_RECORDING)
        return NULL;
    struct thread *thread = this_thread ?: thread_adopt(NULL);
    if (thread && !thread->task.call && thread->depth == 0)
        cover_thread(thread);
    return thread;
}

__attribute__((constructor(102))) static void cover_program(void)
{
    has_started = true;
    if (settings.cover == COVER_PROGRAM)
        cover_begin();
}

static __attribute__((noinline)) void note_new_modules(void)
{
    if (!has_started && process_state == PROCESS_WAITING) {
        if (!settings_may_cover_program())
            return;
        life_cycle_init();
        if (settings.cover == COVER_PROGRAM)
            redirect();
        return;
    }
    bool was_paused = span_pause(this_thread);
    if (settings.cover == COVER_PROGRAM)
        discover_modules();
    if (redirects)
        redirect();
    span_resume(was_paused);
}

/* The start files of every module call this, if it exists, once the module is relocated and before
 * its constructors run. Those of the libraries that the program needs run before ours, and may
 * start threads. */
HOOK void __gmon_start__(void);
HOOK void __gmon_start__(void)
{
    modules_announce_load();
    if (redirects || !has_started)
        note_new_modules();
}

/* Markers, the names that a program gives to stretches of its run. Each is an entry whose clock
 * runs while it is open. The entries that are met inside it name it, so that their work can be
 * added up for it. */

/* Of all that the thread has begun and not ended, whether or not they are recorded. */
static __thread unsigned nesting;

static void open_marker(struct thread *thread, const char *name)
{
    struct open_markers *markers = &thread->markers;
    if (markers->count == MARKER_DEPTH_MAX) {
        log_warning("markers nest more than %d deep; deeper ones are left out", MARKER_DEPTH_MAX);
        return;
    }
    struct region *entry = outside_entry(&(struct region_origin){
        .location = name && *name ? name : "(unnamed)",
        .role = TRACE_ROLE_MARKER,
        .marker = markers->count ? markers->open[markers->count - 1].entry : outside_marker(thread),
    });
    if (!entry)
        return;
    markers->open[markers->count++] =
        (struct open_marker){entry, nesting, thread->task.call && !thread->task.is_initial};
    sums_find(&thread->sums, &entry->scope, 0)->value[TRACE_CALLS]++;
    union_clock_step(&entry->calls, 1, quick_clock_ns() - process_origin_ns);
}

/* In a region the work stays the region's, and the marker gets a copy of the counts. */
static void change_marker(struct thread *thread, const char *name, bool opens)
{
    bool was_paused = span_pause(thread);
    if (opens)
        open_marker(thread, name);
    else
        thread_close_marker(thread, quick_clock_ns() - process_origin_ns);
    outside_announce_change(thread);
    span_resume(was_paused);
}

static void begin_marker(struct thread *thread, const char *name)
{
    nesting++;
    if (thread && !outside.is_paused)
        change_marker(thread, name, true);
}

HOOK void ucprof_begin(const char *name);
HOOK void ucprof_begin(const char *name)
{
    begin_marker(cover_begin(), name);
}

HOOK void ucprof_end(void);
HOOK void ucprof_end(void)
{
    struct thread *thread = this_thread;
    if (nesting == 0) {
        thread_warn_of_markers();
        return;
    }
    if (thread && thread->markers.count &&
        thread->markers.open[thread->markers.count - 1].nesting == nesting)
        change_marker(thread, NULL, false);
    nesting--;
}

/* Kokkos looks these up in the library that KOKKOS_TOOLS_LIBS names. Its labels are there whether
 * or not anybody wants a profile, so they start none. */
static void begin_label(const char *name)
{
    begin_marker(process_state == PROCESS_RECORDING ? cover_begin() : NULL, name);
}

#define KOKKOS_HOOK(name, parameters, action) \
    HOOK void kokkosp_##name parameters;      \
    HOOK void kokkosp_##name parameters       \
    {                                         \
        action;                               \
    }

#define KOKKOS_KERNEL(kind)                                                                   \
    KOKKOS_HOOK(begin_parallel_##kind, (const char *name, uint32_t device, uint64_t *kernel), \
                ((void)device, *kernel = 0, begin_label(name)))                               \
    KOKKOS_HOOK(end_parallel_##kind, (uint64_t kernel), ((void)kernel, ucprof_end()))

KOKKOS_KERNEL(for)
KOKKOS_KERNEL(reduce)
KOKKOS_KERNEL(scan)
KOKKOS_HOOK(push_profile_region, (const char *name), begin_label(name))
KOKKOS_HOOK(pop_profile_region, (void), ucprof_end())
