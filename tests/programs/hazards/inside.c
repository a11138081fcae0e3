/* What ordinary code does inside a region. */
#include "tests/programs/scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fenv.h>
#include <omp.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

NOINLINE static void jump_from_depth(jmp_buf target, int depth)
{
    add_up(1000);
    if (depth == 1)
        longjmp(target, 7);
    if (depth > 1)
        jump_from_depth(target, depth - 1);
    add_up(1000000);
}

NOINLINE static void jump_and_land(void)
{
    jmp_buf target;
    if (setjmp(target) != 7)
        jump_from_depth(target, 3);
    add_up(1000);
}

SCENARIO(long_jumps)
{
#pragma omp parallel for
    for (int i = 0; i < 100; i++)
        jump_and_land();
}

static _Thread_local ucontext_t thread_context, coroutine_context;

static void coroutine(void)
{
    for (;;) {
        add_up(1000);
        REQUIRE(swapcontext(&coroutine_context, &thread_context) == 0);
    }
}

SCENARIO(coroutines)
{
#pragma omp parallel
    {
        char stack[32768];
        REQUIRE(getcontext(&coroutine_context) == 0);
        coroutine_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        makecontext(&coroutine_context, coroutine, 0);
        for (int i = 0; i < 50; i++)
            REQUIRE(swapcontext(&thread_context, &coroutine_context) == 0);
    }
}

/* Prints the frames that lie in exported functions of this program, with their offsets. */
NOINLINE void traced_inner(void)
{
    void *frames[64];
    int count = backtrace(frames, 64);
    REQUIRE(count > 2 && frames[1] == __builtin_return_address(0));
    for (int i = 0; i < count; i++) {
        Dl_info found;
        REQUIRE(dladdr(frames[i], &found));
        const char *name = found.dli_sname ? found.dli_sname : "";
        if (strncmp(name, "traced_", 7) == 0 || strcmp(name, "main") == 0)
            printf("%s+%td\n", name, (char *)frames[i] - (char *)found.dli_saddr);
    }
}

NOINLINE void traced_outer(void)
{
    traced_inner();
    add_up(1000);
}

SCENARIO(backtraces)
{
#pragma omp parallel for ordered schedule(static, 1)
    for (int i = 0; i < 2; i++) {
#pragma omp ordered
        traced_outer();
    }
}

SCENARIO(system_calls)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
#pragma omp parallel
    for (long i = 0; i < 100; i++) {
        long received = -1, before = milliseconds_now();
        if (omp_get_thread_num() == 0)
            REQUIRE(write(ends[1], &i, sizeof i) == sizeof i);
        else
            REQUIRE(read(ends[0], &received, sizeof i) == sizeof i && received == i);
        REQUIRE(syscall(SYS_getpid) == getpid());
        REQUIRE(close(-1) == -1 && errno == EBADF);
        REQUIRE(milliseconds_now() >= before);
        add_up(1000);
    }
}

/* Each thread's mode and flags must survive from one region to the next, for long enough that the
 * profiler has had to write some of its trace. */
SCENARIO(floating_point_state)
{
    static volatile double one = 1, three = 3, zero = 0, thirds[2];
    static volatile long double long_thirds[2];
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD};
    for (int call = 0; call < 30; call++) {
#pragma omp parallel
        {
            int thread = omp_get_thread_num();
            REQUIRE(fesetround(modes[thread]) == 0 && feclearexcept(FE_ALL_EXCEPT) == 0);
            add_up(100000);
            REQUIRE(fetestexcept(FE_ALL_EXCEPT) == 0);
            thirds[thread] = one / zero;
            REQUIRE(fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO);
            thirds[thread] = one / three;
            long_thirds[thread] = (long double)one / three;
        }
        sleep_milliseconds(10);
        REQUIRE(fetestexcept(FE_ALL_EXCEPT) == (FE_DIVBYZERO | FE_INEXACT));
        REQUIRE(fegetround() == FE_UPWARD);
    }
    REQUIRE(thirds[0] > thirds[1] && long_thirds[0] > long_thirds[1]);
    printf("%a %a %La %La\n", thirds[0], thirds[1], long_thirds[0], long_thirds[1]);
}

/* A team of one, because a runtime's own waiting can change errno. */
SCENARIO(errno_survives)
{
    omp_set_num_threads(1);
    omp_get_num_procs();
    for (int call = 0; call < 20000; call++) {
        volatile int *error = &errno;
        *error = EDOM;
#pragma omp parallel
        {
            REQUIRE(call == 0 || *error == EDOM);
            *error = ERANGE;
            add_up(10);
            REQUIRE(*error == ERANGE);
        }
        REQUIRE(*error == ERANGE);
    }
}

/* The argument is the thread that leaves. The other has done its work and waits for ever. */
static void leave_from_region(void (*leave)(int))
{
    long leaver = number_argument(0);
    team_adds_up(1000);
    printf("still in the buffer\n");
#pragma omp parallel
    {
        add_up(5000);
#pragma omp barrier
        if (omp_get_thread_num() == leaver)
            leave(42);
        pause();
    }
}

static void say_goodbye(void)
{
    puts("exit handler");
}

SCENARIO(exit_inside)
{
    atexit(say_goodbye);
    leave_from_region(exit);
}

SCENARIO(immediate_exit_inside)
{
    leave_from_region(_exit);
}

NOINLINE static void cancelled_region(void)
{
#pragma omp parallel
    {
        add_up(1000);
        if (omp_get_thread_num() == 0) {
            sleep_milliseconds(20);
#pragma omp cancel parallel
        }
#pragma omp barrier
        add_up(1000000);
    }
}

NOINLINE static void cancelled_loop(void)
{
#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 1000; i++) {
#pragma omp cancel for if (i == 10)
        }
        add_up(3000);
    }
}

SCENARIO(cancellation)
{
    REQUIRE(omp_get_cancellation());
    cancelled_loop();
    cancelled_region();
}
