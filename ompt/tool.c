#include "ompt/tool.h"

#include "ompt/binding.h"
#include "preload/discovery.h"
#include "preload/shared/base/array.h"
#include "preload/support/hook.h"
#include "preload/support/hot_path.h"
#include "preload/support/isolation.h"
#include "preload/support/log.h"

#include <omp-tools.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static __thread struct region *announced_region;
static __thread const void *announced_barrier;
static __thread const void *inner_barrier; /* the runtime's own, if the thread's last was one */
static atomic_bool started, finalized;

/* libomp starts no tool after a value that it does not know, either. */
static bool is_disabled(void)
{
    const char *setting = getenv("OMP_TOOL");
    return setting && *setting && strcasecmp(setting, "enabled") != 0;
}

static SLOW_PATH void announce_with_doubt(struct region *region)
{
    /* The runtime starts its tool inside the first fork, and then takes each announcement. */
    if (region && finalized)
        log_warning("some regions are not recorded: their runtime has ended OMPT, as it does "
                    "after a hard omp_pause_resource");
    else if (region && !started && is_disabled())
        log_warning("libomp's regions are not recorded: OMP_TOOL is set to %s", getenv("OMP_TOOL"));
    else if (region && program_has_thread_sanitizer())
        log_warning("libomp's regions are not recorded: ThreadSanitizer needs its own OMPT tool");
    else if (announced_region)
        log_warning("some regions are not recorded: their runtime has not started ucprof's OMPT "
                    "tool (is another tool preloaded first? NVHPC's needs linking with -mp=ompt)");
    announced_region = region;
}

void ompt_announce(struct region *region)
{
    /* With ThreadSanitizer the tool is never started. */
    if (RARELY(!started || finalized || announced_region))
        announce_with_doubt(region);
    else
        announced_region = region;
}

void ompt_announce_barrier(const void *address)
{
    announced_barrier = address;
}

enum wait_role {
    ROLE_NONE,
    ROLE_IN_PHASE, /* a barrier of the runtime's own, as in a reduction */
    ROLE_ENDS_PHASE,
    ROLE_ENDS_CALL,
};

/* By ompt_sync_region_t. Before OpenMP 5.1 the closing barrier was of kind 2 as well. */
static const enum wait_role wait_roles[] = {
    [1] = ROLE_ENDS_PHASE, /* any barrier */
    [2] = ROLE_ENDS_PHASE, /* implicit */
    [3] = ROLE_ENDS_PHASE, /* explicit */
    [4] = ROLE_IN_PHASE,   /* implementation */
    [8] = ROLE_ENDS_PHASE, /* of a worksharing construct */
    [9] = ROLE_ENDS_CALL,  /* of the parallel region */
};

enum {
    FORK_DEPTH_MAX = 2048 /* more than the calls that are recorded */
};

static const void *runtime_address;

/* The forking thread keeps track by itself: for GCC's code inside `teams`, libomp passes it the
 * data of the enclosing region. */
static __thread struct {
    call_ticket newest;
    unsigned depth;
    uint8_t is_call[FORK_DEPTH_MAX / NBBY];
} forks;

static void push_fork(struct region *region, const void *return_address)
{
    forks.newest = forks.depth < FORK_DEPTH_MAX ? call_begin(region, false, return_address) : 0;
    if (forks.newest)
        setbit(forks.is_call, forks.depth);
    forks.depth++;
}

static SLOW_PATH struct region *identify(struct region *announced, int flags,
                                         const void *return_address)
{
    if (flags & ompt_parallel_league)
        return NULL;
    struct region *region = announced ?: region_find(NULL, return_address, NULL);
    if (region && runtime_address) {
        discover_runtime(runtime_address);
        runtime_address = NULL;
    }
    return region;
}

static void on_parallel_begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *parallel,
                              unsigned requested, int flags, const void *return_address)
{
    (void)task, (void)frame, (void)requested;
    struct region *region = announced_region;
    announced_region = NULL;
    if (RARELY(!region || flags & ompt_parallel_league || runtime_address))
        region = identify(region, flags, return_address);
    push_fork(region, return_address);
    parallel->value = forks.newest;
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags,
                            const void *return_address)
{
    (void)parallel, (void)task, (void)flags, (void)return_address;
    if (forks.depth == 0 || --forks.depth >= FORK_DEPTH_MAX || isclr(forks.is_call, forks.depth))
        return;
    clrbit(forks.is_call, forks.depth);
    call_end();
}

static SLOW_PATH void begin_primary(unsigned threads)
{
    if (!forks.newest)
        return;
    call_set_threads(threads);
    work_begin(forks.newest, 0);
}

/* A task's data stays empty: libomp copies it to a place where it later asserts that it is. */
static void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                             ompt_data_t *task, unsigned threads, unsigned index, int flags)
{
    (void)task;
    if (endpoint != ompt_scope_begin || flags & ompt_task_initial)
        return;
    if (index == 0)
        begin_primary(threads);
    else if (parallel->value)
        work_begin(parallel->value, index);
    else
        work_end();
}

static bool is_in_program(const void *address)
{
    const struct module *module = modules_find((uintptr_t)address);
    return !module || !(module->is_ucprof || module->is_runtime);
}

static SLOW_PATH void begin_wait(enum wait_role role, const ompt_data_t *task,
                                 const void *return_address)
{
    /* `copyprivate` has two such barriers in one call, and no other to end its phase. */
    if (role == ROLE_IN_PHASE && return_address && return_address == inner_barrier &&
        is_in_program(return_address))
        role = ROLE_ENDS_PHASE;
    inner_barrier = role == ROLE_IN_PHASE && !announced_barrier ? return_address : NULL;
    if (announced_barrier)
        barrier_enter(announced_barrier);
    else if (role == ROLE_IN_PHASE)
        work_pause();
    else
        barrier_enter(role == ROLE_ENDS_PHASE ? return_address : NULL);
    announced_barrier = NULL;
    wait_set_task(task);
}

/* The same for a barrier that only the join follows. */
static inline void begin_last_wait(const ompt_data_t *task)
{
    inner_barrier = NULL;
    last_wait_begin(task);
}

static SLOW_PATH void leave_barrier(void)
{
    wait_set_task(NULL);
    barrier_leave();
    work_resume();
}

/* A worker hears of the end of the closing barrier only when it is next used, and without its
 * region. */
static void end_wait(enum wait_role role, const ompt_data_t *parallel, const ompt_data_t *task)
{
    if (!parallel || role == ROLE_ENDS_CALL)
        last_wait_end();
    else if (task == wait_task())
        leave_barrier();
}

static void on_sync_region(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                           ompt_data_t *parallel, ompt_data_t *task, const void *return_address)
{
    enum wait_role role = kind < ARRAY_LENGTH(wait_roles) ? wait_roles[kind] : ROLE_NONE;
    if (role == ROLE_NONE || !task)
        return;
    if (endpoint != ompt_scope_begin)
        end_wait(role, parallel, task);
    else if (RARELY(!parallel || !parallel->value))
        return;
    else if (!announced_barrier &&
             (role == ROLE_ENDS_CALL || (role == ROLE_ENDS_PHASE && !return_address)))
        begin_last_wait(task);
    else
        begin_wait(role, task, return_address);
}

/* In a large team, the threads combine their results inside a barrier. */
static void on_reduction(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                         ompt_data_t *parallel, ompt_data_t *task, const void *return_address)
{
    (void)kind, (void)parallel, (void)return_address;
    if (!task || task != wait_task())
        return;
    if (endpoint == ompt_scope_begin)
        work_resume();
    else
        work_pause();
}

/* Tasks that a waiting thread picks up are work. */
static void on_task_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next)
{
    (void)status;
    const void *waiting = wait_task();
    if (waiting && next == waiting)
        work_pause();
    else if (waiting && prior == waiting)
        work_resume();
}

/* The program's omp_control_tool. */
static int on_control_tool(uint64_t command, uint64_t modifier, void *argument,
                           const void *return_address)
{
    enum {
        START = 1,
        PAUSE = 2,
        END = 4,
        SUCCESS = 0,
        IGNORED = 1,
    };
    static atomic_bool has_ended;
    (void)modifier, (void)argument, (void)return_address;
    if (has_ended || (command != START && command != PAUSE && command != END))
        return IGNORED;
    has_ended = command == END;
    profile_set_paused(command != START);
    return SUCCESS;
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *tool)
{
    (void)device, (void)tool;
    ompt_set_callback_t set_callback = (ompt_set_callback_t)lookup("ompt_set_callback");
    if (!set_callback)
        return 0;
    runtime_address = (const void *)lookup;
    started = true;
    set_callback(ompt_callback_parallel_begin, (ompt_callback_t)on_parallel_begin);
    set_callback(ompt_callback_parallel_end, (ompt_callback_t)on_parallel_end);
    set_callback(ompt_callback_implicit_task, (ompt_callback_t)on_implicit_task);
    set_callback(ompt_callback_sync_region, (ompt_callback_t)on_sync_region);
    set_callback(ompt_callback_reduction, (ompt_callback_t)on_reduction);
    set_callback(ompt_callback_task_schedule, (ompt_callback_t)on_task_schedule);
    set_callback(ompt_callback_control_tool, (ompt_callback_t)on_control_tool);
    return 1;
}

static void finalize(ompt_data_t *tool)
{
    (void)tool;
    finalized = true;
}

static void warn_of_other_tools(void)
{
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    const char *libraries = getenv("OMP_TOOL_LIBRARIES");
    void *next = dlsym(RTLD_NEXT, "ompt_start_tool");
    Dl_info other;
    if (next && !binding_find_beside(next, "__kmpc_fork_call") && dladdr(next, &other))
        log_warning_later("the OMPT tool %s is not started: a runtime takes only one",
                          other.dli_fname);
    else if (libraries && *libraries && !strstr(libraries, "libucprof"))
        log_warning_later("OMP_TOOL_LIBRARIES is not used: a runtime takes only one OMPT tool");
    dlerror();
    interruptions_restore(&interruptions);
}

HOOK ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime);
HOOK ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version, (void)runtime;
    static ompt_start_tool_result_t result = {initialize, finalize, {0}};
    /* The runtime then starts Archer, without which the sanitizer reports false races. */
    if (program_has_thread_sanitizer())
        return NULL;
    warn_of_other_tools();
    return &result;
}
