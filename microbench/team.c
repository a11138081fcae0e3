#include "microbench/team.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum {
    STACK_BYTES = 256 << 10, /* hundreds of default stacks can exhaust `ulimit -v` */
};

/* A semaphore each, so that a job for few threads does not wake the others. */
struct member {
    struct team *team;
    pthread_t thread;
    sem_t start;
    int result;
};

struct team {
    team_job *job; /* NULL tells the members to end */
    void *context;
    sem_t finished;
    unsigned size;
    struct member members[];
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0 && errno == EINTR)
        continue;
}

static void *serve(void *argument)
{
    struct member *member = argument;
    struct team *team = member->team;
    for (wait_for(&member->start); team->job; wait_for(&member->start)) {
        member->result = team->job(team->context, member - team->members);
        sem_post(&team->finished);
    }
    return NULL;
}

int team_run(struct team *team, unsigned threads, team_job *job, void *context)
{
    team->job = job;
    team->context = context;
    for (unsigned seat = 0; seat < threads; seat++)
        sem_post(&team->members[seat].start);
    for (unsigned seat = 0; seat < threads; seat++)
        wait_for(&team->finished);
    for (unsigned seat = 0; seat < threads; seat++)
        if (team->members[seat].result < 0)
            return team->members[seat].result;
    return 0;
}

static int add_member(struct team *team)
{
    struct member *member = &team->members[team->size];
    member->team = team;
    sem_init(&member->start, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&member->thread, &attributes, serve, member);
    pthread_attr_destroy(&attributes);
    team->size += error == 0;
    return -error;
}

static int pin(void *placement, unsigned seat)
{
    return placement_pin(placement, seat);
}

int team_new(struct team **team, const struct placement *placement, unsigned size,
             struct failure *failure)
{
    struct team *made = calloc(1, sizeof *made + size * sizeof(struct member));
    int result = made ? sem_init(&made->finished, 0, 0) : -ENOMEM;
    while (result == 0 && made->size < size)
        result = add_member(made);
    if (result == 0)
        result = team_run(made, size, pin, (void *)placement);
    if (result < 0) {
        team_delete(made);
        return fail(failure, -result,
                    "cannot start and pin %u threads: %s; try fewer with --threads", size,
                    strerror(-result));
    }
    *team = made;
    return 0;
}

void team_delete(struct team *team)
{
    if (!team)
        return;
    team->job = NULL;
    for (unsigned seat = 0; seat < team->size; seat++) {
        sem_post(&team->members[seat].start);
        pthread_join(team->members[seat].thread, NULL);
        sem_destroy(&team->members[seat].start);
    }
    sem_destroy(&team->finished);
    free(team);
}
