/* The program's own signal handlers, entered from inside regions. */
#include "tests/programs/hazards/signals.h"

#include "tests/programs/scenario.h"

#include <errno.h>
#include <execinfo.h>
#include <omp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

void handle(int number, signal_handler *handler, int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

void *map_page(int protection)
{
    void *page = mmap(NULL, getpagesize(), protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    return page;
}

static void set_timer(long microseconds)
{
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    REQUIRE(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static atomic_int ticks;

static void on_tick(int number)
{
    add_up(100); /* NOLINT(bugprone-signal-handler): it only computes */
    ticks += number == SIGALRM;
}

/* Ticks land anywhere: in the loop, in the runtime and in the profiler. */
SCENARIO(timer_signals)
{
    REQUIRE(signal(SIGALRM, on_tick) == SIG_DFL);
    set_timer(200);
    for (int call = 0; call < 200; call++) {
        double sum = 0;
#pragma omp parallel for reduction(+ : sum)
        for (int i = 1; i <= 100000; i++)
            sum += i;
        REQUIRE(sum == 5000050000.0);
    }
    set_timer(0);
    REQUIRE(ticks > 0);
}

static int wake_up[2];

static void feed_on_fifth_tick(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGALRM && info && context);
    if (++ticks == 5)
        REQUIRE(write(wake_up[1], "x", 1) == 1);
}

/* A blocked call fails with EINTR, or with SA_RESTART is made again by the kernel. */
SCENARIO(interrupted_system_calls)
{
    REQUIRE(pipe(wake_up) == 0);
#pragma omp parallel num_threads(1)
    {
        char byte;
        handle(SIGALRM, feed_on_fifth_tick, SA_RESTART);
        set_timer(2000);
        REQUIRE(read(wake_up[0], &byte, 1) == 1);
        add_up(1000);
        handle(SIGALRM, feed_on_fifth_tick, 0);
        REQUIRE(read(wake_up[0], &byte, 1) == -1 && errno == EINTR);
        set_timer(0);
        add_up(1000);
    }
}

static void unprotect_page(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGSEGV && context && info->si_code == SEGV_ACCERR);
    REQUIRE(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE) == 0);
    ticks++;
}

static void use_signal_stack(void)
{
    static char stacks[2][65536];
    stack_t stack = {.ss_sp = stacks[omp_get_thread_num()], .ss_size = sizeof *stacks};
    REQUIRE(sigaltstack(&stack, NULL) == 0);
}

/* Every page faults once in the middle of a loop, on a stack of the handler's own. */
SCENARIO(faults_repaired)
{
    handle(SIGSEGV, unprotect_page, SA_ONSTACK);
#pragma omp parallel
    {
        use_signal_stack();
        long page = getpagesize(), n = 100000;
        double *values =
            mmap(NULL, n * sizeof *values, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(values != MAP_FAILED);
        for (long i = 0; i < n; i++)
            values[i] += (double)i;
        for (long i = 0; i < n; i++)
            REQUIRE(values[i] == (double)i);
#pragma omp barrier
        REQUIRE(ticks == 2 * ((n * (long)sizeof *values + page - 1) / page));
    }
}

static _Thread_local sigjmp_buf recovery;

static void jump_to_recovery(int number, siginfo_t *info, void *context)
{
    REQUIRE(info && context);
    siglongjmp(recovery, number);
}

NOINLINE static bool can_read(const volatile char *address)
{
    if (sigsetjmp(recovery, 1))
        return false;
    (void)*address;
    return true;
}

SCENARIO(faults_left_by_jump)
{
    const char *forbidden = map_page(PROT_NONE);
    handle(SIGSEGV, jump_to_recovery, 0);
#pragma omp parallel for
    for (int i = 0; i < 20; i++) {
        add_up(1000);
        REQUIRE(!can_read(forbidden) && can_read(""));
    }
    team_adds_up(1000);
}

NOINLINE static long descend(long depth)
{
    volatile long frame = depth;
    return depth < 0 ? 0 : descend(depth + 1) + frame;
}

/* The handler has a stack of its own, and there is no room on the thread's for anything else. */
SCENARIO(stack_overflow)
{
    handle(SIGSEGV, jump_to_recovery, SA_ONSTACK);
#pragma omp parallel
    if (omp_get_thread_num() == 1) {
        use_signal_stack();
        if (sigsetjmp(recovery, 1) == 0)
            descend(0);
        puts("recovered");
    }
    team_adds_up(1000);
}

static _Thread_local void *caller_of_faulting_code;

static void find_caller(int number, siginfo_t *info, void *context)
{
    void *frames[64];
    int count = backtrace(frames, 64);
    bool found = false;
    for (int i = 0; i < count; i++)
        found |= frames[i] == caller_of_faulting_code;
    REQUIRE(found);
    unprotect_page(number, info, context);
}

NOINLINE static void touch(volatile char *address)
{
    caller_of_faulting_code = __builtin_return_address(0);
    __asm__ volatile("" ::: "memory");
    *address = 1;
}

/* What a crash reporter does. */
SCENARIO(backtrace_from_handler)
{
    /* The first backtrace loads a library, which a handler must not. */
    void *frame;
    backtrace(&frame, 1);
    handle(SIGSEGV, find_caller, 0);
#pragma omp parallel
    {
        touch(map_page(PROT_NONE));
        add_up(1000);
    }
    REQUIRE(ticks == 2);
}

/* The program reads back its own actions and masks, never the profiler's. */
SCENARIO(signal_settings)
{
    handle(SIGUSR1, unprotect_page, SA_RESTART);
    signal(SIGUSR2, on_tick);
    team_adds_up(1000);
#pragma omp parallel
#pragma omp master
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigset_t blocked;
        REQUIRE(sigaction(number, NULL, &action) == 0);
        REQUIRE(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0);
        printf("%d: default %d, ours %d, flags %x, blocked %d\n", number,
               action.sa_handler == SIG_DFL,
               action.sa_sigaction == unprotect_page || action.sa_handler == on_tick,
               action.sa_flags & (SA_SIGINFO | SA_RESTART | SA_ONSTACK | SA_NODEFER),
               sigismember(&blocked, number));
    }
    REQUIRE(signal(SIGUSR2, SIG_DFL) == on_tick);
}

/* Every thread of the program blocks the signal. Any other thread would take it and die. */
SCENARIO(signal_waited_for)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
#pragma omp parallel
    {
        REQUIRE(pthread_sigmask(SIG_BLOCK, &wanted, NULL) == 0);
        add_up(1000);
    }
    REQUIRE(kill(getpid(), SIGTERM) == 0);
    sleep_milliseconds(50);
    int number;
    REQUIRE(sigwait(&wanted, &number) == 0 && number == SIGTERM);
}
