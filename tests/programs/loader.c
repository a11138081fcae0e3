/* A program at a fixed address, without tasks of its own, that loads late_plugin.so. */
#include "tests/programs/scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *load(void *unused)
{
    (void)unused;
    void *plugin = dlopen(arguments[0], RTLD_NOW);
    REQUIRE(plugin);
    return plugin;
}

static void do_nothing(void)
{
}

NOINLINE static void on_one_thread(void (*function)(void))
{
#pragma omp parallel
#pragma omp master
    function();
}

SCENARIO(late_tasks)
{
    on_one_thread(do_nothing);
    on_one_thread((void (*)(void))dlsym(load(NULL), "make_tasks"));
}

SCENARIO(nesting_constructor)
{
    setenv("CONSTRUCTOR", "nests", 1);
    load(NULL);
}

SCENARIO(constructor_meets_first_region)
{
    pthread_t loading;
    setenv("CONSTRUCTOR", "waits", 1);
    REQUIRE(pthread_create(&loading, NULL, load, NULL) == 0);
    usleep(100000);
    team_adds_up(1000);
    REQUIRE(pthread_join(loading, NULL) == 0);
}

SCENARIO(heap_grows)
{
    team_adds_up(1000);
    for (int step = 0; step < 32; step++)
        REQUIRE(sbrk(64 << 20) != (void *)-1);
}
