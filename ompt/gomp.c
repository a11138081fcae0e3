/* libgomp has no OMPT, so each of its entry points that starts a team is wrapped, and the team runs
 * a trampoline in place of the region's body. */
#include "ompt/gomp_runtime.h"
#include "ompt/scope.h"
#include "ompt/tool.h"
#include "preload/region.h"
#include "preload/support/hook.h"
#include "preload/support/memory.h"

#include <stddef.h>

typedef void body_function(void *data);

struct team {
    void *reductions; /* GOMP_parallel_reductions reads the first word of the data */
    body_function *body;
    void *data;
    struct region *region; /* NULL: the call is passed on as it came */
    const struct gomp_runtime *runtime;
    bool has_tasks;
    struct gomp_runtime scratch;
};

static void join_team(const struct team *team)
{
    unsigned index = team->runtime->thread_num();
    if (index == 0)
        call_set_threads(team->runtime->num_threads());
    if (team->has_tasks && team->runtime->cancellation)
        share_may_miss_tasks();
    share_begin((struct share){team->region, index});
}

/* Deferred tasks run in the closing barrier, after every trampoline has returned. A barrier of our
 * own runs them while they still count, but would hang after `cancel parallel`. */
static void leave_team(const struct team *team)
{
    if (team->has_tasks && !team->runtime->cancellation)
        team->runtime->barrier();
    share_end();
}

static void trampoline(void *argument)
{
    const struct team *team = argument;
    join_team(team);
    team->body(team->data);
    leave_team(team);
}

/* Replaces the body and its data by the trampoline's, if the call is to be recorded here. */
static void begin_team(struct team *team, body_function **body, void **data, const void *call_site)
{
    struct region *region = region_find(&(struct region_origin){*body, call_site, NULL});
    team->runtime = gomp_runtime_for(region, *body, &team->scratch);
    team->region = NULL;
    if (team->runtime->has_ompt) {
        ompt_announce(region);
    } else if (call_begin(region)) {
        team->region = region;
        team->body = *body;
        team->data = *data;
        team->has_tasks = region_is_counting(region) && modules_make_tasks();
        *body = trampoline;
        *data = team;
    }
}

static void end_team(const struct team *team)
{
    if (team->region)
        call_end();
}

#define UNPACK(...) __VA_ARGS__
#define CALL_SITE __builtin_return_address(0)
#define REAL(team, suffix) ((__typeof__(&GOMP_parallel##suffix))(team).runtime->parallel##suffix)

#define WRAP(suffix, parameters, arguments)                                              \
    HOOK void GOMP_parallel##suffix(body_function *body, void *data, UNPACK parameters); \
    HOOK void GOMP_parallel##suffix(body_function *body, void *data, UNPACK parameters)  \
    {                                                                                    \
        struct team team;                                                                \
        begin_team(&team, &body, &data, CALL_SITE);                                      \
        REAL(team, suffix)(body, data, UNPACK arguments);                                \
        end_team(&team);                                                                 \
    }

#define WRAP_CHUNKED(suffix)                                                                      \
    WRAP(suffix, (unsigned threads, long start, long end, long step, long chunk, unsigned flags), \
         (threads, start, end, step, chunk, flags))
#define WRAP_RUNTIME(suffix)                                                          \
    WRAP(suffix, (unsigned threads, long start, long end, long step, unsigned flags), \
         (threads, start, end, step, flags))

WRAP(, (unsigned threads, unsigned flags), (threads, flags))
WRAP(_sections, (unsigned threads, unsigned count, unsigned flags), (threads, count, flags))
WRAP_CHUNKED(_loop_static)
WRAP_CHUNKED(_loop_dynamic)
WRAP_CHUNKED(_loop_guided)
WRAP_CHUNKED(_loop_nonmonotonic_dynamic)
WRAP_CHUNKED(_loop_nonmonotonic_guided)
WRAP_RUNTIME(_loop_runtime)
WRAP_RUNTIME(_loop_nonmonotonic_runtime)
WRAP_RUNTIME(_loop_maybe_nonmonotonic_runtime)

HOOK unsigned GOMP_parallel_reductions(body_function *body, void *data, unsigned threads,
                                       unsigned flags);
HOOK unsigned GOMP_parallel_reductions(body_function *body, void *data, unsigned threads,
                                       unsigned flags)
{
    struct team team;
    team.reductions = *(void **)data;
    begin_team(&team, &body, &data, CALL_SITE);
    unsigned team_size = REAL(team, _reductions)(body, data, threads, flags);
    end_team(&team);
    return team_size;
}

/* Before GCC 4.9, the program starts the team, runs the body itself and then ends the team. The
 * team's description outlives the first call, so each thread keeps a stack of them. */
struct open_team {
    struct team team;
    struct open_team *outer, *inner;
};

static __thread struct open_team *innermost, *outermost;
static __thread unsigned teams_without_memory;

static struct open_team *push_team(void)
{
    struct open_team **slot = innermost ? &innermost->inner : &outermost;
    if (!*slot && !teams_without_memory)
        *slot = memory_keep(sizeof **slot);
    if (!*slot || teams_without_memory) {
        teams_without_memory++;
        return NULL;
    }
    (*slot)->outer = innermost;
    return innermost = *slot;
}

#define WRAP_START(suffix, parameters, arguments)                                        \
    HOOK void GOMP_parallel##suffix(body_function *body, void *data, UNPACK parameters); \
    HOOK void GOMP_parallel##suffix(body_function *body, void *data, UNPACK parameters)  \
    {                                                                                    \
        struct open_team *open = push_team();                                            \
        if (!open) {                                                                     \
            __typeof__(&GOMP_parallel##suffix) real = scope_find(body, __func__);        \
            real(body, data, UNPACK arguments);                                          \
            return;                                                                      \
        }                                                                                \
        begin_team(&open->team, &body, &data, CALL_SITE);                                \
        REAL(open->team, suffix)(body, data, UNPACK arguments);                          \
        if (open->team.region)                                                           \
            join_team(&open->team);                                                      \
    }

#define WRAP_CHUNKED_START(suffix)                                                      \
    WRAP_START(suffix, (unsigned threads, long start, long end, long step, long chunk), \
               (threads, start, end, step, chunk))

WRAP_START(_start, (unsigned threads), (threads))
WRAP_START(_sections_start, (unsigned threads, unsigned count), (threads, count))
WRAP_CHUNKED_START(_loop_static_start)
WRAP_CHUNKED_START(_loop_dynamic_start)
WRAP_CHUNKED_START(_loop_guided_start)
WRAP_START(_loop_runtime_start, (unsigned threads, long start, long end, long step),
           (threads, start, end, step))

HOOK void GOMP_parallel_end(void);
HOOK void GOMP_parallel_end(void)
{
    if (teams_without_memory || !innermost) {
        teams_without_memory -= teams_without_memory > 0;
        ((__typeof__(&GOMP_parallel_end))scope_find(CALL_SITE, __func__))();
        return;
    }
    struct open_team *open = innermost;
    if (open->team.region)
        leave_team(&open->team);
    REAL(open->team, _end)();
    innermost = open->outer;
    end_team(&open->team);
}
