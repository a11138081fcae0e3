#include "preload/counters/software/window.h"

#include "preload/background.h"
#include "preload/counters/software/translator.h"
#include "preload/platform/clock.h"
#include "preload/support/shield.h"

#include <pthread.h>
#include <sys/param.h>

/* A window is a warming and a measuring phase of equal length. As the run ages they lengthen, to
 * fill larger caches, and the gap grows from two windows to six: a slowdown of at most 1.5 at
 * first, and 1.17 in the end. The longest cycle keeps checkpoints under a second apart. */
static const uint64_t shortest_phase_ns = 8 * NS_PER_MS, longest_phase_ns = 40 * NS_PER_MS;
static const uint64_t mature_age_ns = 4 * NS_PER_SECOND;
enum {
    YOUNG_GAP_PHASES = 4,
    MATURE_GAP_PHASES = 12
};

_Atomic enum phase window_phase;

static struct schedule {
    pthread_mutex_t lock;
    bool for_ever;
    uint64_t born_ns, change_ns, random;
} schedule;

static void enter(enum phase phase)
{
    bool switches = (phase == PHASE_SKIPPING) != (window_phase == PHASE_SKIPPING);
    window_phase = phase;
    if (switches)
        translator_set_recording(phase != PHASE_SKIPPING);
}

void window_open(bool for_ever)
{
    schedule =
        (struct schedule){PTHREAD_MUTEX_INITIALIZER, for_ever, clock_now_ns(), UINT64_MAX, 0};
    window_phase = for_ever ? PHASE_MEASURING : PHASE_WARMING;
    translator_set_recording(true);
}

static uint64_t with_age(uint64_t young, uint64_t mature, uint64_t now_ns)
{
    uint64_t age_ns = MIN(now_ns - schedule.born_ns, mature_age_ns);
    return young + (mature - young) * age_ns / mature_age_ns;
}

static uint64_t length_of(enum phase phase, uint64_t now_ns)
{
    uint64_t phase_ns = with_age(shortest_phase_ns, longest_phase_ns, now_ns);
    if (phase != PHASE_SKIPPING)
        return phase_ns;
    /* Gaps vary by a quarter, so that windows do not fall in step with the program. */
    uint64_t gap_ns = with_age(YOUNG_GAP_PHASES * phase_ns, MATURE_GAP_PHASES * phase_ns, now_ns);
    schedule.random = schedule.random * UINT64_C(6364136223846793005) + 1;
    return gap_ns * 3 / 4 + (schedule.random >> 32) % (gap_ns / 2);
}

void window_restart(uint64_t now_ns)
{
    if (schedule.for_ever)
        return;
    struct shield shield;
    shield_raise(&shield);
    pthread_mutex_lock(&schedule.lock);
    enter(PHASE_WARMING);
    schedule.change_ns = now_ns + shortest_phase_ns;
    pthread_mutex_unlock(&schedule.lock);
    background_wake();
    shield_lower(&shield);
}

uint64_t window_tick(uint64_t now_ns)
{
    static const enum phase following[] = {
        [PHASE_WARMING] = PHASE_MEASURING,
        [PHASE_MEASURING] = PHASE_SKIPPING,
        [PHASE_SKIPPING] = PHASE_WARMING,
    };
    pthread_mutex_lock(&schedule.lock);
    if (now_ns >= schedule.change_ns) {
        enter(following[window_phase]);
        schedule.change_ns = now_ns + length_of(window_phase, now_ns);
    }
    uint64_t change_ns = schedule.change_ns;
    pthread_mutex_unlock(&schedule.lock);
    return change_ns;
}
