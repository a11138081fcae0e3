/* Children, new programs, and a process that rearranges its folders and descriptors. */
#include "tests/programs/scenario.h"

#include <fcntl.h>
#include <omp.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void await(pid_t child, int expected_status)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == expected_status);
}

NOINLINE static void in_child(int threads)
{
#pragma omp parallel num_threads(threads)
    add_up(7000);
}

SCENARIO(child)
{
    in_child(2);
}

static char *const child_command[] = {"/proc/self/exe", "child", NULL};

static void fork_child(int threads, void (*leave)(int))
{
    pid_t pid = fork();
    if (pid == 0) {
        in_child(threads);
        leave(3);
    }
    await(pid, 3);
}

/* libgomp cannot start a team in a child whose parent has had one. */
SCENARIO(forks)
{
    fork_child(2, exit);
    team_adds_up(1000);
    fork_child(1, exit);
    fork_child(1, _exit);
    team_adds_up(1000);
}

/* The other thread keeps the profiler busy while the copies are made. */
SCENARIO(forks_inside)
{
#pragma omp parallel for schedule(static, 1)
    for (int i = 0; i < 20; i++) {
        pid_t pid = fork();
        if (pid == 0)
            _exit(i);
        await(pid, i);
        add_up(1000);
    }
}

NOINLINE static void vfork_child(const char *program, int expected_status)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is under test */
    if (pid == 0) {
        execv(program, child_command);
        _exit(127);
    }
    await(pid, expected_status);
}

static void spawn_children(void)
{
    vfork_child(child_command[0], 0);
    vfork_child("missing", 127);
    pid_t pid;
    REQUIRE(posix_spawn(&pid, child_command[0], NULL, NULL, child_command, environ) == 0);
    await(pid, 0);
    int status = system("echo from the shell; exit 5");
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 5);
}

SCENARIO(spawns)
{
    team_adds_up(1000);
    spawn_children();
    team_adds_up(1000);
    REQUIRE(wait(NULL) == -1);
}

SCENARIO(spawns_inside)
{
#pragma omp parallel
    {
        add_up(1000);
#pragma omp master
        spawn_children();
        add_up(1000);
    }
}

SCENARIO(replaces_itself)
{
    team_adds_up(1000);
    REQUIRE(execl("missing", "missing", (char *)NULL) == -1);
    team_adds_up(1000);
    execv(child_command[0], child_command);
}

SCENARIO(replaces_itself_inside)
{
    team_adds_up(1000);
#pragma omp parallel
    if (omp_get_thread_num() == 1)
        execv(child_command[0], child_command);
}

SCENARIO(changes_folder)
{
    REQUIRE(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    team_adds_up(1000);
    REQUIRE(mkdir("further", 0700) == 0 && chdir("further") == 0);
    sleep_milliseconds(300);
    team_adds_up(1000);
}

/* What a daemon does. Afterwards every descriptor but one leads to the program's file. */
SCENARIO(closes_descriptors)
{
    team_adds_up(1000);
    sleep_milliseconds(300);
    const int limit = getdtablesize(), left_free = 10;
    for (int descriptor = 3; descriptor < limit; descriptor++)
        close(descriptor);
    int file = open("own-file", O_WRONLY | O_CREAT | O_APPEND, 0600);
    REQUIRE(file == 3);
    for (int descriptor = 4; descriptor < limit; descriptor++)
        REQUIRE(descriptor == left_free || dup2(file, descriptor) == descriptor);
    team_adds_up(1000);
    sleep_milliseconds(300);
    team_adds_up(1000);
    for (int descriptor = 3; descriptor < limit; descriptor++)
        REQUIRE(descriptor == left_free || fcntl(descriptor, F_GETFD) == 0);
    REQUIRE(write(file, "mine\n", 5) == 5);
}

/* With stderr closed, the program's next file takes its number. */
SCENARIO(closes_stderr)
{
    close(STDERR_FILENO);
    team_adds_up(1000);
    sleep_milliseconds(300);
    REQUIRE(open("own-file", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
    REQUIRE(write(STDERR_FILENO, "mine\n", 5) == 5);
    team_adds_up(1000);
}

static void region_at_exit(void)
{
#pragma omp parallel
    add_up(3000);
}

SCENARIO(exit_handler)
{
    team_adds_up(1000);
    atexit(region_at_exit);
}
