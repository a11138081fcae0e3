/* libgomp has no OMPT, so each of its entry points that starts a team is wrapped, and the team runs
 * a trampoline in place of the region's body. */
#include "ompt/gomp_runtime.h"
#include "ompt/scope.h"
#include "ompt/tool.h"
#include "preload/region.h"
#include "preload/support/hook.h"
#include "preload/support/memory.h"

#include <stdalign.h>
#include <stddef.h>

typedef void body_function(void *data);

/* What the workers are told. It fills one cache line. */
struct team {
    alignas(64) void *reductions; /* GOMP_parallel_reductions reads the first word of the data */
    body_function *body;
    void *data;
    struct region *region; /* NULL: the call is passed on as it came */
    const struct gomp_runtime *runtime;
    bool has_tasks;
};

/* What the forking thread keeps until the join. */
struct fork {
    struct team team;
    struct gomp_runtime scratch;
    bool uses_last_team;
};

/* A region that is called again and again finds this unchanged, and in its workers' caches. */
static __thread struct team last_team;
static __thread bool last_team_busy;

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

static bool is_same_team(const struct team *a, const struct team *b)
{
    return a->reductions == b->reductions && a->body == b->body && a->data == b->data &&
           a->region == b->region && a->runtime == b->runtime && a->has_tasks == b->has_tasks;
}

/* Replaces the body and its data by the trampoline's, if the call is to be recorded here. */
static void begin_team(struct fork *fork, body_function **body, void **data, void *reductions,
                       const void *call_site)
{
    struct region *region = region_find(&(struct region_origin){*body, call_site, NULL});
    const struct gomp_runtime *runtime = gomp_runtime_for(region, *body, &fork->scratch);
    if (runtime->has_ompt)
        ompt_announce(region);
    if (runtime->has_ompt || !call_begin(region)) {
        fork->team = (struct team){.runtime = runtime};
        return;
    }
    bool has_tasks = region_is_counting(region) && call_may_have_tasks();
    fork->team = (struct team){reductions, *body, *data, region, runtime, has_tasks};
    fork->uses_last_team = !last_team_busy;
    last_team_busy = true;
    if (fork->uses_last_team && !is_same_team(&last_team, &fork->team))
        last_team = fork->team;
    *body = trampoline;
    *data = fork->uses_last_team ? &last_team : &fork->team;
}

static void end_team(const struct fork *fork)
{
    if (!fork->team.region)
        return;
    last_team_busy = !fork->uses_last_team;
    /* The region itself may have loaded the first library with tasks. */
    if (!fork->team.has_tasks && region_is_counting(fork->team.region) && call_may_have_tasks()) {
        share_may_miss_tasks();
        share_begin((struct share){fork->team.region, 0});
    }
    call_end();
}

#define UNPACK(...) __VA_ARGS__
#define CALL_SITE __builtin_return_address(0)
#define REAL(fork, suffix) \
    ((__typeof__(&GOMP_parallel##suffix))(fork).team.runtime->parallel##suffix)

#define WRAP(suffix, parameters, arguments)                                              \
    HOOK void GOMP_parallel##suffix(body_function *body, void *data, UNPACK parameters); \
    HOOK void GOMP_parallel##suffix(body_function *body, void *data, UNPACK parameters)  \
    {                                                                                    \
        struct fork fork;                                                                \
        begin_team(&fork, &body, &data, NULL, CALL_SITE);                                \
        REAL(fork, suffix)(body, data, UNPACK arguments);                                \
        end_team(&fork);                                                                 \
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
    struct fork fork;
    begin_team(&fork, &body, &data, *(void **)data, CALL_SITE);
    unsigned team_size = REAL(fork, _reductions)(body, data, threads, flags);
    end_team(&fork);
    return team_size;
}

/* Before GCC 4.9, the program starts the team, runs the body itself and then ends the team. The
 * team's description outlives the first call, so each thread keeps a stack of them. */
struct open_team {
    struct fork fork;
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
        begin_team(&open->fork, &body, &data, NULL, CALL_SITE);                          \
        REAL(open->fork, suffix)(body, data, UNPACK arguments);                          \
        if (open->fork.team.region)                                                      \
            join_team(&open->fork.team);                                                 \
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
    if (open->fork.team.region)
        leave_team(&open->fork.team);
    REAL(open->fork, _end)();
    innermost = open->outer;
    end_team(&open->fork);
}
