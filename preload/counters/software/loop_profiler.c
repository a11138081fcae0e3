#include "preload/counters/software/loop_profiler.h"

#include "preload/counters/software/block_tables.h"
#include "preload/support/arithmetic.h"
#include "preload/support/memory.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>

/* Following one block. */

enum {
    TRACK_EXECUTIONS_LEAST = 6,
    TRACK_EXECUTIONS_MOST = 48,
};

static uint64_t address_of(const struct access_site *site, const struct access *execution)
{
    return execution[site->access].address + site->distance;
}

static int64_t step_at(const struct access_site *site, const struct access *const *executions,
                       unsigned i)
{
    return (int64_t)(address_of(site, executions[i]) - address_of(site, executions[i - 1]));
}

/* Boyer and Moore's vote. Returns whether most steps have the one stride. */
static bool find_stride(const struct access_site *site, const struct access *const *executions,
                        unsigned count, int64_t *stride)
{
    unsigned lead = 0, votes = 0;
    for (unsigned i = 1; i < count; i++) {
        if (lead == 0)
            *stride = step_at(site, executions, i);
        lead += step_at(site, executions, i) == *stride ? 1 : -1;
    }
    for (unsigned i = 1; i < count; i++)
        votes += step_at(site, executions, i) == *stride;
    return 2 * votes >= count && !(site->flags & TRACE_STREAM_GATHERS);
}

/* Takes strides from some executions in a row, and addresses from the first of them. An execution
 * is given as its first access. */
static void track_begin(struct track *track, const struct access_site *sites, unsigned site_count,
                        const struct access *const *executions, unsigned count)
{
    track->sites = sites;
    track->site_count = site_count;
    track->regular_count = 0;
    memset(track->levels, 0, sizeof track->levels);
    memset(track->nest.trips, 0, sizeof track->nest.trips);
    for (unsigned i = 0; i < site_count; i++) {
        struct stream_sample *stream = &track->nest.streams[i];
        stream->address = address_of(&sites[i], executions[0]);
        stream->regular = find_stride(&sites[i], executions, count, &stream->strides[0]);
        if (!stream->regular)
            continue;
        track->regular_accesses[track->regular_count++] = sites[i].access;
        track->levels[0].stride += stream->strides[0];
    }
}

/* Between the first start and the second, a stream's stride holds its first address. */
static void learn_strides(struct track *track, unsigned depth, const struct access *execution,
                          uint64_t step)
{
    struct track_level *level = &track->levels[depth];
    level->run = ++level->starts;
    if (depth == 0) {
        level->starts = 2;
        return;
    }
    level->stride = step;
    for (unsigned i = 0; i < track->site_count; i++) {
        int64_t *stride = &track->nest.streams[i].strides[depth];
        *stride = (int64_t)(address_of(&track->sites[i], execution) -
                            (level->starts == 2 ? (uint64_t)*stride : 0));
    }
}

/* Two breaks in a row: what was taken for the stride was itself a break, or there is none. */
static void forget_from(struct track *track, unsigned depth)
{
    for (unsigned above = depth; above < TRACE_NEST_LEVELS; above++) {
        track->levels[above] = (struct track_level){.doubtful = above == depth};
        track->nest.trips[above] = 0;
    }
}

/* For every execution in turn. */
static void track_follow(struct track *track, const struct access *execution)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < track->regular_count; i++)
        sum += execution[track->regular_accesses[i]].address;
    for (unsigned depth = 0; depth < TRACE_NEST_LEVELS; depth++) {
        struct track_level *level = &track->levels[depth];
        uint64_t step = sum - level->last;
        level->last = sum;
        if (level->starts < 2) {
            learn_strides(track, depth, execution, step);
            return;
        }
        if (step == level->stride) {
            level->run++;
            level->doubtful = false;
            return;
        }
        if (depth > 0 && level->run == 1) {
            forget_from(track, depth);
            return;
        }
        /* The longest, since the last block of a blocked loop is a short one. */
        if (level->run_is_whole && level->run > track->nest.trips[depth])
            track->nest.trips[depth] = level->run;
        level->run_is_whole = true;
        level->run = 1;
    }
}

/* Takes the run's trips at once, if they only go on at level 0's stride. Returns whether so. */
static bool track_skip(struct track *track, const struct run *run)
{
    struct track_level *level = &track->levels[0];
    uint64_t sum = 0, stride = 0;
    for (unsigned i = 0; i < track->regular_count; i++) {
        unsigned stream = track->regular_accesses[i];
        if (!run_leaves_out(run, stream))
            return false;
        sum += run->second[stream].address;
        stride += run_stride(run, stream);
    }
    if (level->starts < 2 || level->last != sum || level->stride != stride)
        return false;
    level->last += run->trips * stride;
    level->run += run->trips;
    level->doubtful = false;
    return true;
}

/* Brings nest.levels up to date. Returns whether following it further can tell more. */
static bool track_conclude(struct track *track)
{
    unsigned levels = 1;
    while (levels < TRACE_NEST_LEVELS && track->levels[levels].starts == 2 &&
           !track->levels[levels].doubtful)
        levels++;
    track->nest.levels = levels;
    for (unsigned i = 0; i < track->site_count; i++)
        if (track->nest.streams[i].regular && track->nest.streams[i].strides[levels - 1] != 0)
            return true;
    return false;
}

/* The table of nests. It is written seldom, and nobody ever waits for it. */

enum nest_need {
    NEEDS_NOTHING,
    NEEDS_ANY,
    NEEDS_LONGER, /* the outer loops may yet show */
};

enum {
    SLOTS = 2 * NESTS_MAX,
    OBSERVATIONS_MAX = 6,
    COPY_ATTEMPTS = 100,
};

struct nest_slot {
    _Atomic uint64_t key; /* 0 while it is free */
    _Atomic uint64_t accesses;
    atomic_uint levels, observations;
    struct nest_sample *nest; /* only as long as the block's streams need */
};

static struct nest_table {
    atomic_bool busy, full;
    unsigned slots_used;
    struct nest_slot slots[SLOTS];
} * table;

int nests_open(void)
{
    table = memory_map(sizeof *table);
    return table ? 0 : -ENOMEM;
}

static uint64_t key_of(unsigned region, unsigned counter)
{
    return ((uint64_t)region << COUNTER_BITS | counter) + 1;
}

/* The block's slot, or the free one where it would go. */
static struct nest_slot *find_slot(unsigned region, unsigned counter)
{
    for (unsigned i = block_hash(region, counter);; i++) {
        struct nest_slot *slot = &table->slots[i % SLOTS];
        uint64_t key = slot->key;
        if (!key || key == key_of(region, counter))
            return slot;
    }
}

static size_t nest_size(unsigned counter)
{
    return offsetof(struct nest_sample, streams) +
           shapes[counter].site_count * sizeof(struct stream_sample);
}

static enum nest_need nests_need(unsigned region, unsigned counter)
{
    const struct nest_slot *slot = find_slot(region, counter);
    if (!slot->key)
        return table->full ? NEEDS_NOTHING : NEEDS_ANY;
    return slot->observations < OBSERVATIONS_MAX ? NEEDS_LONGER : NEEDS_NOTHING;
}

static bool is_better(const struct nest_slot *slot, const struct track *track, uint64_t accesses)
{
    return track->nest.levels > slot->levels ||
           (track->nest.levels == slot->levels && accesses > slot->accesses + slot->accesses / 4);
}

static bool claim_slot(struct nest_slot *slot, uint64_t key, size_t size)
{
    if (table->full || !(slot->nest = memory_keep(size)))
        return false;
    slot->key = key;
    table->full = ++table->slots_used == NESTS_MAX;
    return true;
}

bool nests_are_full(void)
{
    return table->full;
}

static void keep_nest(unsigned region, const struct track *track, uint64_t accesses)
{
    unsigned counter = track->counter;
    struct nest_slot *slot = find_slot(region, counter);
    if (track->nest.levels < slot->levels ||
        (!slot->key && !claim_slot(slot, key_of(region, counter), nest_size(counter))))
        return;
    memcpy(slot->nest, &track->nest, nest_size(counter));
    slot->accesses = accesses;
    slot->levels = track->nest.levels;
}

/* Keeps the nests of one observation together, if any goes deeper or rests on clearly more accesses
 * than its block's last. */
static void nests_offer(unsigned region, const struct track *tracks, unsigned count,
                        uint64_t accesses)
{
    bool any_is_better = false;
    for (unsigned i = 0; i < count; i++)
        any_is_better |= is_better(find_slot(region, tracks[i].counter), &tracks[i], accesses);
    if (!any_is_better || atomic_exchange(&table->busy, true))
        return;
    for (unsigned i = 0; i < count; i++)
        keep_nest(region, &tracks[i], accesses);
    table->busy = false;
}

/* Counts a long observation of the block. A few are all that it gets. */
static void nests_note_observation(unsigned region, unsigned counter, bool conclusive)
{
    struct nest_slot *slot = find_slot(region, counter);
    if (slot->key == key_of(region, counter))
        slot->observations += conclusive ? OBSERVATIONS_MAX : 1;
}

bool nests_copy(unsigned region, unsigned counter, struct nest_sample *copy)
{
    /* A thread can be stopped for good while it writes, as when a signal handler exits. */
    for (unsigned attempt = 0; atomic_exchange(&table->busy, true); attempt++) {
        if (attempt == COPY_ATTEMPTS)
            return false;
        sched_yield();
    }
    const struct nest_slot *slot = find_slot(region, counter);
    bool found = slot->key != 0;
    if (found)
        memcpy(copy, slot->nest, nest_size(counter));
    table->busy = false;
    return found;
}

/* Choosing what to observe. */

/* In accesses. Brief and long observations each get an allowance, and then a small share of all. */
enum {
    SMALLEST_BATCH = 64,
    BRIEF_ALLOWANCE = 1 << 20,
    LONG_ALLOWANCE = 1 << 23,
    SHARE_ONE_IN = 32,
    LONGEST_OBSERVATION = 1 << 23,
    LONGEST_ABSENCE = 1 << 17,
};

enum {
    TRIES_MAX = 24 /* each may search a whole batch */
};

struct slice {
    const struct access *first, *end;
};

/* A string instruction's further accesses have no tag, and its block has no sites. */
static unsigned accesses_at(const struct access *execution, struct slice batch)
{
    unsigned accesses = execution->tag ? shapes[access_counter(execution->tag)].accesses : 0;
    return accesses <= batch.end - execution ? accesses : 0;
}

static const struct access *after(const struct access *execution, struct slice batch)
{
    return execution + (accesses_at(execution, batch) ?: 1);
}

/* The block's first execution that starts at `from` or later, or the batch's end. */
static const struct access *find_execution(unsigned counter, const struct access *from,
                                           struct slice batch)
{
    while (from < batch.end && (access_counter(from->tag) != counter || !accesses_at(from, batch)))
        from++;
    return from;
}

static struct track *track_of(struct observation *observation, unsigned counter)
{
    for (unsigned i = 0; i < observation->track_count; i++)
        if (observation->tracks[i].counter == counter)
            return &observation->tracks[i];
    return NULL;
}

/* Some executions of one block in a row. */
struct executions {
    const struct access *executions[TRACK_EXECUTIONS_MOST];
    unsigned count;
};

/* Returns whether they are enough to tell strides from. */
static bool find_run(struct executions *run, const struct access *first, struct slice batch)
{
    run->count = 0;
    for (const struct access *at = first; at < batch.end && run->count < TRACK_EXECUTIONS_MOST;
         at = find_execution(access_counter(first->tag), after(at, batch), batch))
        run->executions[run->count++] = at;
    return run->count >= TRACK_EXECUTIONS_LEAST;
}

static bool keeps_pace(const struct executions *run, const struct executions *leader)
{
    unsigned last = MIN(run->count, leader->count) - 1;
    size_t own = run->executions[last] - run->executions[0];
    size_t leaders = leader->executions[last] - leader->executions[0];
    return 2 * MAX(own, leaders) < 3 * MIN(own, leaders);
}

static void add_track(struct observation *observation, const struct executions *run,
                      uint32_t moment)
{
    unsigned counter = access_counter(run->executions[0]->tag);
    struct track *track = &observation->tracks[observation->track_count++];
    track->counter = counter;
    track->nest.moment = moment;
    track_begin(track, shapes_sites(&shapes[counter]), shapes[counter].site_count, run->executions,
                run->count);
}

/* Takes the blocks of one iteration: those from an execution of this block up to its next that run
 * about as often. A rare branch must not take a loop's blocks apart into different observations,
 * since addresses compare only within one. */
static bool begin_observation(struct observation *observation, unsigned region, unsigned counter,
                              struct slice batch, uint32_t moment)
{
    observation->region = region;
    observation->track_count = observation->accesses = observation->accesses_since_met = 0;
    struct executions leader, other;
    if (!find_run(&leader, find_execution(counter, batch.first, batch), batch))
        return false;
    add_track(observation, &leader, moment);
    unsigned tries = 0;
    for (const struct access *at = leader.executions[0];
         at < leader.executions[1] && observation->track_count < OBSERVED_BLOCKS_MAX &&
         tries < TRIES_MAX;
         at = after(at, batch)) {
        if (!accesses_at(at, batch) || track_of(observation, access_counter(at->tag)))
            continue;
        tries++;
        if (find_run(&other, at, batch) && keeps_pace(&other, &leader))
            add_track(observation, &other, moment);
    }
    return true;
}

static void follow_recorded(struct observation *observation, struct slice slice)
{
    for (const struct access *at = slice.first; at < slice.end;) {
        unsigned accesses = accesses_at(at, slice), length = accesses ?: 1;
        uint32_t tag = at->tag;
        struct track *track = accesses ? track_of(observation, access_counter(tag)) : NULL;
        if (track)
            observation->accesses_since_met = 0;
        /* The trips of a loop need no look-up, for which each would wait. */
        do {
            if (track)
                track_follow(track, at);
            at += length;
        } while (length <= slice.end - at && at->tag == tag);
    }
}

static void follow_run(struct observation *observation, const struct run *run)
{
    unsigned counter = access_counter(run->second->tag);
    struct track *track = track_of(observation, counter);
    if (!track || shapes[counter].accesses != run->streams || track_skip(track, run))
        return;
    for (unsigned trip = 1; trip <= run->trips; trip++) {
        run_unroll(run, trip, observation->trip);
        track_follow(track, observation->trip);
    }
}

/* Returns whether more batches can tell more. */
static bool observe(struct observation *observation, const struct batch *batch)
{
    const struct access *done = batch->accesses;
    for (size_t number = 0; number < batch->run_count; number++) {
        struct run run = batch_run(batch, number);
        if (run.trips == 0)
            continue;
        follow_recorded(observation, (struct slice){done, batch->accesses + run.position});
        follow_run(observation, &run);
        done = batch->accesses + run.position + (size_t)run.trips * run.recorded;
    }
    follow_recorded(observation, (struct slice){done, batch->accesses + batch->count});
    observation->accesses += batch_size(batch);
    bool is_open = false;
    for (unsigned i = 0; i < observation->track_count; i++)
        is_open |= track_conclude(&observation->tracks[i]);
    nests_offer(observation->region, observation->tracks, observation->track_count,
                observation->accesses);
    return is_open;
}

static void end_observation(struct loop_profiler *profiler, bool conclusive)
{
    const struct observation *observation = &profiler->lengthy;
    for (unsigned i = 0; i < observation->track_count; i++)
        nests_note_observation(observation->region, observation->tracks[i].counter, conclusive);
    profiler->is_observing = false;
}

static void observe_further(struct loop_profiler *profiler, unsigned region,
                            const struct batch *batch)
{
    struct observation *observation = &profiler->lengthy;
    observation->accesses_since_met += batch_size(batch);
    bool is_open = true;
    if (region == observation->region) {
        profiler->seen_at_length += batch_size(batch);
        is_open = observe(observation, batch) && observation->accesses < LONGEST_OBSERVATION;
    }
    if (!is_open || observation->accesses_since_met > LONGEST_ABSENCE)
        end_observation(profiler, !is_open);
}

/* A region's first observation is free, or the long loops before it would use up the allowance. */
static bool may_observe_at_length(const struct loop_profiler *profiler, unsigned region)
{
    return !isset(profiler->region_observed, region) ||
           profiler->seen_at_length < LONG_ALLOWANCE + profiler->offered / SHARE_ONE_IN;
}

static bool may_observe_briefly(const struct loop_profiler *profiler)
{
    return profiler->seen_briefly < BRIEF_ALLOWANCE + profiler->offered / SHARE_ONE_IN;
}

static enum nest_need need_of(unsigned region, unsigned counter)
{
    return shapes[counter].accesses ? nests_need(region, counter) : NEEDS_NOTHING;
}

static uint32_t draw_from(struct loop_profiler *profiler)
{
    return mix_next(&profiler->random, (uintptr_t)profiler | 1);
}

static void profile_accesses(struct loop_profiler *profiler, unsigned region,
                             const struct access *accesses, size_t count)
{
    const struct batch *batch = &(struct batch){.accesses = accesses, .count = count};
    struct slice all = {accesses, accesses + count};
    bool was_observing = profiler->is_observing;
    if (was_observing)
        observe_further(profiler, region, batch);
    if (count < SMALLEST_BATCH)
        return;
    profiler->offered += count;
    uint32_t draw = draw_from(profiler);
    unsigned counter = access_counter(accesses[draw % count].tag);
    enum nest_need need = need_of(region, counter);
    if (need != NEEDS_NOTHING && !was_observing && may_observe_at_length(profiler, region)) {
        profiler->is_observing = begin_observation(&profiler->lengthy, region, counter, all, draw);
        if (profiler->is_observing) {
            setbit(profiler->region_observed, region);
            observe_further(profiler, region, batch);
        } else {
            profiler->seen_at_length += count;
        }
    } else if (need == NEEDS_ANY && may_observe_briefly(profiler)) {
        profiler->seen_briefly += count;
        if (begin_observation(&profiler->brief, region, counter, all, draw))
            observe(&profiler->brief, batch);
    }
}

/* The block of a random access, among those that are recorded and those of the runs. */
static unsigned draw_counter(struct loop_profiler *profiler, const struct batch *batch)
{
    size_t draw = draw_from(profiler) % batch_size(batch);
    if (draw < batch->count)
        return access_counter(batch->accesses[draw].tag);
    size_t low = 0, high = batch->run_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *((size_t)batch->run_starts[middle].clock <= draw - batch->count ? &low : &high) = middle;
    }
    struct run run = batch_run(batch, low);
    return access_counter((run.trips ? run.second : batch->accesses)->tag);
}

/* Writes out the accesses that the runs stand for, and profiles them a batch's length at a time. */
static void profile_unrolled(struct loop_profiler *profiler, unsigned region,
                             const struct batch *batch)
{
    size_t length = 0, done = 0;
    for (size_t number = 0; number <= batch->run_count; number++) {
        struct run run = number < batch->run_count ? batch_run(batch, number)
                                                   : (struct run){.position = batch->count};
        while (done < run.position)
            profiler->unrolled[length++] = batch->accesses[done++];
        for (unsigned trip = 1; trip <= run.trips; trip++) {
            if (length >= BATCH_ACCESSES) {
                profile_accesses(profiler, region, profiler->unrolled, length);
                length = 0;
            }
            run_unroll(&run, trip, profiler->unrolled + length);
            length += run.streams;
        }
        done += (size_t)run.trips * run.recorded;
    }
    profile_accesses(profiler, region, profiler->unrolled, length);
}

void loop_profiler_add(struct loop_profiler *profiler, unsigned region, const struct batch *batch)
{
    if (batch->run_accesses == 0) {
        profile_accesses(profiler, region, batch->accesses, batch->count);
        return;
    }
    enum nest_need need = need_of(region, draw_counter(profiler, batch));
    if ((need != NEEDS_NOTHING && !profiler->is_observing &&
         may_observe_at_length(profiler, region)) ||
        (need == NEEDS_ANY && may_observe_briefly(profiler))) {
        profile_unrolled(profiler, region, batch);
        return;
    }
    if (profiler->is_observing)
        observe_further(profiler, region, batch);
    profiler->offered += batch_size(batch);
}

void loop_profiler_break_off(struct loop_profiler *profiler)
{
    if (profiler->is_observing)
        end_observation(profiler, false);
}
