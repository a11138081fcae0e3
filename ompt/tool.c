#include "ompt/tool.h"

#include "ompt/scope.h"
#include "preload/region.h"
#include "preload/support/hook.h"
#include "preload/support/log.h"
#include "preload/support/shield.h"

#include <omp-tools.h>
#include <stdlib.h>
#include <string.h>

static __thread struct region *announced_region;
static atomic_bool started, finalized;

static bool is_disabled(void)
{
    const char *setting = getenv("OMP_TOOL");
    return setting && strcasecmp(setting, "disabled") == 0;
}

void ompt_announce(struct region *region)
{
    /* The runtime starts its tool inside the first fork, and then takes each announcement. */
    if (region && finalized)
        log_warning("some regions are not recorded: their runtime has ended OMPT, as it does "
                    "after a hard omp_pause_resource");
    else if (region && !started && is_disabled())
        log_warning("libomp's regions are not recorded: OMP_TOOL is set to disabled");
    else if (announced_region)
        log_warning("some regions are not recorded: their runtime has not started ucprof's OMPT "
                    "tool (is another tool preloaded first?)");
    announced_region = region;
}

/* Lives in an implicit task's data, which alone survives until a worker's late callbacks. */
union task_note {
    uint64_t value;
    struct {
        uint32_t region_plus_one; /* 0 in explicit tasks and in regions that are not recorded */
        uint32_t index : 31;
        uint32_t waiting : 1; /* in a barrier, with its share ended */
    };
};

/* OpenMP 5.1's kind for the closing barrier. Before it, loop barriers had the same kind. */
enum {
    BARRIER_IMPLICIT = 2,
    BARRIER_IMPLICIT_PARALLEL = 9
};

static const void *runtime_address;

static void begin_share_of(union task_note note)
{
    share_begin((struct share){region_by_id(note.region_plus_one - 1), note.index});
}

static void on_parallel_begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *parallel,
                              unsigned requested, int flags, const void *return_address)
{
    (void)task, (void)frame, (void)requested;
    struct region *region = announced_region;
    announced_region = NULL;
    if (flags & ompt_parallel_league)
        region = NULL;
    else if (!region)
        region = region_find(&(struct region_origin){.call_site = return_address});
    if (region && runtime_address) {
        region_note_runtime(runtime_address);
        runtime_address = NULL;
    }
    parallel->ptr = call_begin(region) ? region : NULL;
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags,
                            const void *return_address)
{
    (void)task, (void)return_address;
    if (parallel->ptr && !(flags & ompt_parallel_league))
        call_end();
}

static void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                             ompt_data_t *task, unsigned threads, unsigned index, int flags)
{
    if (endpoint != ompt_scope_begin)
        return;
    struct region *region = flags & ompt_task_initial ? NULL : parallel->ptr;
    task->value = 0;
    if (!region)
        return;
    if (index == 0)
        call_set_threads(threads);
    task->value = (union task_note){.region_plus_one = region->id + 1, .index = index}.value;
    share_begin((struct share){region, index});
}

/* A worker hears of the end of the closing barrier only when it is next used, so its share ends
 * where a barrier that may be the closing one begins. Only the others end with their region. */
static void on_sync_region(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                           ompt_data_t *parallel, ompt_data_t *task, const void *return_address)
{
    (void)return_address;
    if (((int)kind != BARRIER_IMPLICIT && (int)kind != BARRIER_IMPLICIT_PARALLEL) || !task)
        return;
    union task_note note = {task->value};
    if (!note.region_plus_one)
        return;
    note.waiting = endpoint == ompt_scope_begin;
    task->value = note.value;
    if (note.waiting)
        share_end();
    else if (parallel && (int)kind == BARRIER_IMPLICIT)
        begin_share_of(note);
}

/* Tasks that a waiting thread picks up are shares of their own. */
static void on_task_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next)
{
    (void)status;
    union task_note from = {prior ? prior->value : 0}, to = {next ? next->value : 0};
    if (to.waiting)
        share_end();
    else if (from.waiting)
        begin_share_of(from);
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
    set_callback(ompt_callback_task_schedule, (ompt_callback_t)on_task_schedule);
    return 1;
}

static void finalize(ompt_data_t *tool)
{
    (void)tool;
    finalized = true;
}

static void warn_of_other_tools(void)
{
    struct shield shield;
    shield_raise(&shield);
    const char *libraries = getenv("OMP_TOOL_LIBRARIES");
    void *next = dlsym(RTLD_NEXT, "ompt_start_tool");
    Dl_info other;
    if (next && !scope_find_beside(next, "__kmpc_fork_call") && dladdr(next, &other))
        log_warning_later("the OMPT tool %s is not started: a runtime takes only one",
                          other.dli_fname);
    else if (libraries && *libraries && !strstr(libraries, "libucprof"))
        log_warning_later("OMP_TOOL_LIBRARIES is not used: a runtime takes only one OMPT tool");
    dlerror();
    shield_lower(&shield);
}

HOOK ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime);
HOOK ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version, (void)runtime;
    static ompt_start_tool_result_t result = {initialize, finalize, {0}};
    warn_of_other_tools();
    return &result;
}
