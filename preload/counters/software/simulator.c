#include "preload/counters/software/simulator.h"

#include "preload/counters/software/vectors.h"
#include "preload/shared/base/clock.h"
#include "preload/state/process.h"
#include "preload/support/isolation.h"
#include "preload/support/memory.h"
#include "preload/trace/info.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Which threads share which caches. */

enum {
    SIBLINGS_MAX = 7
};

/* A thread that waits at a barrier, or is between two regions, keeps its part of the core. */
static const uint64_t idle_after_ns = 100 * NS_PER_MS;

/* One CPU. Only the threads that run on it write here. */
struct cpu_place {
    struct llc *llc;
    struct siblings {
        unsigned count;
        uint16_t cpus[SIBLINGS_MAX];
    } siblings[CORE_LEVELS];
    const struct hierarchy *_Atomic user;
    _Atomic uint64_t used_ns;
    uint64_t batches, sharers[CORE_LEVELS]; /* the second is a sum over the first */
};

static struct groups {
    struct caches caches;
    bool exact;
    struct llc first;         /* CPU 0's */
    struct cpu_place unknown; /* where memory has run out */
    struct cpu_place *_Atomic places[CPUS_MAX];
    struct llc *_Atomic led_by[CPUS_MAX];
    struct llc *_Atomic used[CPUS_MAX];
    atomic_uint used_count;
    _Atomic uint64_t l2_bytes; /* of all threads */
    unsigned written_sharers[CORE_LEVELS];
} * groups;

static int init_llc(struct llc *llc)
{
    cpu_set_t cpus;
    caches_sharing(0, CACHE_LEVELS_MAX - 1, &cpus);
    return hierarchy_init_llc(llc, &groups->caches, CPU_COUNT(&cpus), groups->exact);
}

int llc_groups_open(const struct caches *caches, bool exact)
{
    groups = memory_map(sizeof *groups);
    if (!groups)
        return -ENOMEM;
    groups->caches = *caches;
    groups->exact = exact;
    groups->unknown.llc = &groups->first;
    for (int level = 0; level < CORE_LEVELS; level++)
        groups->written_sharers[level] = 1;
    return init_llc(&groups->first);
}

static struct llc *llc_of(unsigned cpu)
{
    cpu_set_t cpus;
    caches_sharing(cpu, CACHE_LEVELS_MAX - 1, &cpus);
    unsigned leader = 0;
    while (CPU_COUNT(&cpus) && !CPU_ISSET(leader, &cpus))
        leader++;
    if (groups->led_by[leader])
        return groups->led_by[leader];
    struct llc *own = leader ? memory_keep(sizeof *own) : NULL;
    struct llc *llc = own && init_llc(own) == 0 ? own : &groups->first, *none = NULL;
    if (atomic_compare_exchange_strong(&groups->led_by[leader], &none, llc))
        groups->used[groups->used_count++] = llc;
    return groups->led_by[leader];
}

static void find_siblings(struct siblings *siblings, unsigned cpu, unsigned level)
{
    cpu_set_t cpus;
    caches_sharing(cpu, level, &cpus);
    for (unsigned other = 0; other < CPU_SETSIZE && siblings->count < SIBLINGS_MAX; other++)
        if (other != cpu && CPU_ISSET(other, &cpus))
            siblings->cpus[siblings->count++] = other;
}

static void describe_place(void *number)
{
    unsigned cpu = *(unsigned *)number;
    struct cpu_place *place = memory_keep(sizeof *place), *none = NULL;
    if (place)
        place->llc = llc_of(cpu);
    /* What UCPROF_CACHE says of L1 and L2 holds for each thread, on any machine. */
    if (place && !settings.caches.count) {
        find_siblings(&place->siblings[CORE_L1], cpu, 0);
        find_siblings(&place->siblings[CORE_L2], cpu, groups->caches.count - 2);
    }
    atomic_compare_exchange_strong(&groups->places[cpu], &none, place ?: &groups->unknown);
}

/* Reading sysfs takes more of the stack than a thread may have left. */
static __attribute__((noinline)) void add_place(unsigned cpu)
{
    struct interruptions interruptions;
    interruptions_block(&interruptions);
    call_on_alternate_stack(describe_place, &cpu);
    interruptions_restore(&interruptions);
}

static unsigned current_cpu(void)
{
    int cpu = sched_getcpu();
    return cpu >= 0 && cpu < CPUS_MAX ? cpu : 0;
}

static unsigned count_sharers(const struct siblings *siblings, const struct hierarchy *own,
                              uint64_t now_ns)
{
    unsigned sharers = 1;
    for (unsigned i = 0; i < siblings->count; i++) {
        const struct cpu_place *other = groups->places[siblings->cpus[i]];
        sharers += other && other->user != own && other->used_ns + idle_after_ns > now_ns;
    }
    return sharers;
}

void llc_groups_bind(struct hierarchy *hierarchy, uint64_t now_ns)
{
    unsigned cpu = current_cpu(), sharers[CORE_LEVELS];
    if (!groups->places[cpu])
        add_place(cpu);
    struct cpu_place *place = groups->places[cpu];
    atomic_store_explicit(&place->user, hierarchy, memory_order_relaxed);
    atomic_store_explicit(&place->used_ns, now_ns, memory_order_relaxed);
    place->batches++;
    for (int level = 0; level < CORE_LEVELS; level++)
        place->sharers[level] += sharers[level] =
            count_sharers(&place->siblings[level], hierarchy, now_ns);
    uint64_t counted = hierarchy->llc ? cache_bytes(&hierarchy->l2) : 0;
    hierarchy->llc = place->llc;
    hierarchy_divide(hierarchy, sharers);
    if (cache_bytes(&hierarchy->l2) != counted)
        groups->l2_bytes += cache_bytes(&hierarchy->l2) - counted;
}

bool llc_groups_know_here(void)
{
    return groups->places[current_cpu()] != NULL;
}

uint64_t llc_groups_bytes(void)
{
    unsigned count = groups->used_count;
    return (count ? count : 1) * groups->caches.level[groups->caches.count - 1].bytes +
           (groups->caches.llc_is_victim ? groups->l2_bytes : 0);
}

void llc_groups_empty(void)
{
    for (unsigned i = 0; i < groups->used_count; i++)
        if (groups->used[i])
            hierarchy_empty_llc(groups->used[i]);
}

static unsigned mean_sharers(enum core_level level)
{
    uint64_t batches = 0, sharers = 0;
    for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++) {
        const struct cpu_place *place = groups->places[cpu];
        batches += place ? place->batches : 0;
        sharers += place ? place->sharers[level] : 0;
    }
    return batches ? MAX(1, (sharers + batches / 2) / batches) : 1;
}

void llc_groups_write_sharing(void)
{
    static const char *const keys[CORE_LEVELS] = {"model.l1_threads", "model.l2_threads"};
    for (int level = 0; level < CORE_LEVELS; level++) {
        unsigned sharers = mean_sharers(level);
        if (sharers == groups->written_sharers[level])
            continue;
        char text[16];
        snprintf(text, sizeof text, "%u", groups->written_sharers[level] = sharers);
        trace_info_add(keys[level], text);
    }
}

/* From a batch of accesses to requests for lines. */

static_assert(ACCESS_WRITE << ACCESS_KIND_SHIFT == REQUEST_WRITES &&
                  ACCESS_STREAM << ACCESS_KIND_SHIFT == REQUEST_DISCARDS &&
                  (int)ACCESS_COUNTER_SHIFT == REQUEST_OWNER_SHIFT,
              "a plain access's tag serves as its request's");

enum {
    FEW_ACCESSES = 16,
    SKIPPING_STRETCH_TRIPS = 8,
    SLICE_ACCESSES = 512, /* few beside the lines of L1 */
};

/* A string instruction that faults can claim more than memory holds. */
static const uint64_t longest_range = UINT64_C(1) << 36;

static void enter_transfers(struct simulator *simulator, struct transfer_slot *slot,
                            enum traffic_level level, uint64_t transfer_bytes)
{
    if (slot->transfers)
        table_entry(&simulator->table, simulator->scope, slot->counter)
            ->bytes[level][simulator->stage[clock_of_level(level)]] +=
            slot->transfers * transfer_bytes;
    slot->transfers = 0;
}

/* Adds up by block first, since the table is slow to search. */
static void enter_traffic(struct traffic_observer *observer, enum traffic_level level,
                          const struct line_request *requests, size_t count,
                          uint64_t transfer_bytes)
{
    struct simulator *simulator = (struct simulator *)observer;
    uint64_t in_use = 0;
    for (const struct line_request *at = requests, *end = at + count; at < end;) {
        unsigned counter = access_counter(at->tag), transfers = 0;
        for (; at < end && access_counter(at->tag) == counter; at++)
            transfers += !!(at->tag & REQUEST_FILLED) + !!(at->tag & REQUEST_WROTE_BACK);
        struct transfer_slot *slot = &simulator->transfers[counter % TRANSFER_SLOTS];
        if (slot->counter != counter) {
            enter_transfers(simulator, slot, level, transfer_bytes);
            slot->counter = counter;
        }
        slot->transfers += transfers;
        in_use |= UINT64_C(1) << counter % TRANSFER_SLOTS;
    }
    for (; in_use; in_use &= in_use - 1)
        enter_transfers(simulator, &simulator->transfers[__builtin_ctzll(in_use)], level,
                        transfer_bytes);
}

static bool takes_every_line(const struct simulator *simulator)
{
    return simulator->stage[BY_BURST] != STAGE_SKIPPING;
}

static uint64_t hash_limit(const struct simulator *simulator)
{
    return takes_every_line(simulator) ? cache_every_hash : simulator->hierarchy.l2.hash_limit;
}

static size_t serve(struct simulator *simulator, size_t count)
{
    (takes_every_line(simulator) ? hierarchy_serve : hierarchy_serve_sample)(
        &simulator->hierarchy, simulator->requests, count, &simulator->observer);
    return 0;
}

/* These take the number of requests that wait, and return the new one. */
static inline size_t request_anew(struct simulator *simulator, size_t waiting, uint64_t address,
                                  uint32_t tag)
{
    repeat_filter_note(&simulator->repeats, address, tag);
    simulator->requests[waiting++] = (struct line_request){cache_hash(address), tag};
    return waiting < HIERARCHY_REQUESTS_MAX ? waiting : serve(simulator, waiting);
}

static inline size_t request(struct simulator *simulator, size_t waiting, uint64_t address,
                             uint32_t tag)
{
    return repeat_filter_knows(&simulator->repeats, address, tag)
               ? waiting
               : request_anew(simulator, waiting, address, tag);
}

static size_t request_range(struct simulator *simulator, size_t waiting, const struct access *range)
{
    uint64_t limit = hash_limit(simulator);
    uint64_t start = range[1].address;
    uint64_t end = start + MIN(range[2].address << access_element_log2(range->tag), longest_range);
    bool writes = access_kind_of(range->tag) == ACCESS_WRITE_RANGE;
    uint32_t tag = access_tag(writes ? ACCESS_WRITE : ACCESS_READ, 0, access_counter(range->tag));
    for (uint64_t at = start; at < end; at = (at | (CACHE_LINE_BYTES - 1)) + 1)
        if (cache_hash(at) < limit)
            waiting = request(simulator, waiting, at, tag);
    return waiting;
}

/* The filter comes first, since it settles most: no range passes for a repeat. */
static inline size_t request_access(struct simulator *simulator, size_t waiting,
                                    const struct access *access)
{
    uint32_t tag = access->tag;
    if (__builtin_expect(repeat_filter_knows(&simulator->repeats, access->address, tag), true))
        return waiting;
    if (__builtin_expect(access_kind_of(tag) > ACCESS_STREAM, false))
        return request_range(simulator, waiting, access);
    if (__builtin_expect(!(tag & ACCESS_LIVE), false))
        return waiting;
    return request_anew(simulator, waiting, access->address, tag);
}

#ifdef __x86_64__
/* An access is three words, so eight of them fill three vectors, and each lane holds each of an
 * access's words once. */
#define WORDS_OF_EIGHT(a, b, c, from_b, from_c, ...)                                             \
    _mm256_permutevar8x32_epi32(_mm256_blend_epi32(_mm256_blend_epi32(a, b, from_b), c, from_c), \
                                _mm256_setr_epi32(__VA_ARGS__))

WITH_VECTORS static inline __m256i hashes_of(__m256i lines)
{
    return _mm256_mullo_epi32(lines, _mm256_set1_epi32((int)cache_hash(CACHE_LINE_BYTES)));
}

/* For each mask of eight bits, the places of those that are set, a byte for each. */
#define PLACE(mask, bit) \
    ((uint64_t)((mask) >> (bit)&1) * (bit) << 8 * __builtin_popcount((mask) & ((1 << (bit)) - 1)))
#define PLACES(m)                                                                        \
    (PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) | \
     PLACE(m, 7))
#define PLACES_4(m) PLACES(m), PLACES((m) + 1), PLACES((m) + 2), PLACES((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)
static const uint64_t places[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192)};

WITH_VECTORS static inline __m128i places_of(unsigned mask)
{
    return _mm_loadl_epi64((const __m128i *)&places[mask]);
}

/* Returns a bit for each lane. */
WITH_VECTORS static inline unsigned at_most(__m256i hashes, __m256i most)
{
    return _mm256_movemask_ps((__m256)_mm256_cmpeq_epi32(_mm256_min_epu32(hashes, most), hashes));
}

/* Takes a multiple of eight. */
WITH_VECTORS static size_t pick_at_once(uint16_t *sampled, const struct access *accesses,
                                        size_t count, uint64_t limit)
{
    __m256i most = _mm256_set1_epi32((int)(limit - 1));
    uint16_t *end = sampled;
    __m128i first = _mm_setzero_si128();
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i += 8, first = _mm_add_epi16(first, _mm_set1_epi16(8))) {
        const __m256i *words = (const __m256i *)&accesses[i];
        __m256i a = _mm256_loadu_si256(words), b = _mm256_loadu_si256(words + 1),
                c = _mm256_loadu_si256(words + 2);
        __m256i low = WORDS_OF_EIGHT(a, b, c, 0x92, 0x24, 0, 3, 6, 1, 4, 7, 2, 5);
        __m256i high = WORDS_OF_EIGHT(a, b, c, 0x24, 0x49, 1, 4, 7, 2, 5, 0, 3, 6);
        __m256i lines = _mm256_srli_epi32(low, 6) | _mm256_slli_epi32(high, 32 - 6);
        unsigned mask = at_most(hashes_of(lines), most);
        _mm_storeu_si128((__m128i *)end, _mm_add_epi16(_mm_cvtepu8_epi16(places_of(mask)), first));
        end += __builtin_popcount(mask);
    }
    return end - sampled;
}
#endif

/* Free of branches, which sampling would make unpredictable. */
static size_t pick_sample(struct simulator *simulator, const struct access *accesses, size_t count)
{
    uint64_t limit = simulator->hierarchy.l2.hash_limit;
    size_t picked = 0, done = 0;
#ifdef __x86_64__
    if (simulator->hierarchy.l2.uses_vectors)
        picked = pick_at_once(simulator->sampled, accesses, done = count - count % 8, limit);
#endif
    for (size_t i = done; i < count; i++) {
        simulator->sampled[picked] = i;
        picked += cache_hash(accesses[i].address) < limit;
    }
    return picked;
}

/* Runs, whose addresses follow from their strides. */

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Returns how many there are. One that only comes to lines that its neighbour has just been in is
 * left out, unless all are wanted. */
static unsigned find_streams(struct stream *streams, const struct run *run, unsigned done,
                             bool wants_all)
{
    unsigned count = 0;
    for (unsigned i = 0; i < run->streams; i++) {
        if (!run_leaves_out(run, i))
            continue;
        uint64_t address = run_address(run, i, done);
        int64_t stride = run_stride(run, i);
        uint32_t tag = run->second[i].tag;
        if (count && !wants_all) {
            struct stream *last = &streams[count - 1];
            int64_t lead = (int64_t)(address - last->address);
            if (magnitude(lead) < CACHE_LINE_BYTES && stride == last->stride && tag == last->tag &&
                magnitude(stride) <= CACHE_LINE_BYTES) {
                last->address += (lead < 0) == (stride < 0) ? lead : 0;
                continue;
            }
        }
        streams[count++] = (struct stream){address, stride, tag};
    }
    return count;
}

/* A stream that stays in its line hits, unless the others can fill its set in one trip. So the
 * trips are taken as many at a time as leave out no line. */
static size_t request_every_line(struct simulator *simulator, size_t waiting, const struct run *run,
                                 unsigned done, unsigned trips)
{
    bool may_conflict = run->streams > simulator->hierarchy.l1.ways;
    struct stream *end =
        simulator->streams + find_streams(simulator->streams, run, done, may_conflict);
    uint64_t fastest = may_conflict ? CACHE_LINE_BYTES : 1;
    for (const struct stream *stream = simulator->streams; stream < end; stream++)
        fastest = MAX(fastest, magnitude(stream->stride));
    uint64_t at_a_time = MAX(1, CACHE_LINE_BYTES / fastest);
    for (uint64_t trip = 0; trip < trips;) {
        trip = MIN(trip + at_a_time, trips);
        for (const struct stream *stream = simulator->streams; stream < end; stream++)
            waiting =
                request(simulator, waiting, stream->address + trip * stream->stride, stream->tag);
    }
    return waiting;
}

/* Through a stream's next trips, or through their lines if those are fewer. */
struct walk {
    uint64_t address;
    int64_t stride;
    unsigned steps;
};

static inline struct walk walk_of(const struct stream *stream, unsigned trips)
{
    uint64_t first = stream->address + stream->stride, pace = magnitude(stream->stride);
    if (pace >= CACHE_LINE_BYTES)
        return (struct walk){first, stream->stride, trips};
    unsigned behind = (stream->stride < 0 ? ~first : first) % CACHE_LINE_BYTES;
    return (struct walk){first, stream->stride < 0 ? -CACHE_LINE_BYTES : CACHE_LINE_BYTES,
                         (behind + (trips - 1) * pace) / CACHE_LINE_BYTES + 1};
}

#ifdef __x86_64__
WITH_VECTORS static size_t pick_lines_at_once(struct simulator *simulator, unsigned streams,
                                              unsigned trips)
{
    __m256i most = _mm256_set1_epi32((int)(simulator->hierarchy.l2.hash_limit - 1));
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    size_t picked = 0;
    for (const struct stream *at = simulator->streams; at < simulator->streams + streams; at++) {
        struct walk walk = walk_of(at, trips);
        __m256i tags = _mm256_set1_epi32((int)at->tag);
        /* Whole lines and the bytes beyond them apart, so that 32 bits will do. */
        __m256i lines = _mm256_mullo_epi32(lanes, _mm256_set1_epi32((int)(walk.stride >> 6)));
        __m256i bytes = _mm256_mullo_epi32(lanes, _mm256_set1_epi32((int)(walk.stride & 63)));
        for (int left = (int)walk.steps; left > 0;
             left -= 8, walk.address += 8 * (uint64_t)walk.stride) {
            __m256i beyond = _mm256_add_epi32(bytes, _mm256_set1_epi32((int)(walk.address & 63)));
            __m256i own = _mm256_add_epi32(lines, _mm256_set1_epi32((int)(walk.address >> 6)));
            own = _mm256_add_epi32(own, _mm256_srli_epi32(beyond, 6));
            unsigned mask = _bzhi_u32(at_most(hashes_of(own), most), MIN(left, 8));
            _mm256_storeu_si256(
                (__m256i *)&simulator->picked_lines[picked],
                _mm256_permutevar8x32_epi32(own, _mm256_cvtepu8_epi32(places_of(mask))));
            _mm256_storeu_si256((__m256i *)&simulator->picked_tags[picked], tags);
            picked += __builtin_popcount(mask);
        }
    }
    return picked;
}
#endif

/* Leaves the lines of the streams' walks that are in the sample. Returns how many there are. */
static size_t pick_lines(struct simulator *simulator, unsigned streams, unsigned trips)
{
#ifdef __x86_64__
    if (simulator->hierarchy.l2.uses_vectors)
        return pick_lines_at_once(simulator, streams, trips);
#endif
    size_t picked = 0;
    for (const struct stream *at = simulator->streams; at < simulator->streams + streams; at++) {
        struct walk walk = walk_of(at, trips);
        for (unsigned step = 0; step < walk.steps; step++, walk.address += walk.stride) {
            simulator->picked_lines[picked] = walk.address / CACHE_LINE_BYTES;
            simulator->picked_tags[picked] = at->tag;
            picked += cache_hash(walk.address) < simulator->hierarchy.l2.hash_limit;
        }
    }
    return picked;
}

/* Stream by stream: a stretch is so short beside L2 that the order in it hardly matters. */
static size_t request_stretch(struct simulator *simulator, size_t waiting, unsigned streams,
                              unsigned trips)
{
    size_t picked = pick_lines(simulator, streams, trips);
    for (size_t i = 0; i < picked; i++)
        waiting =
            request(simulator, waiting, (uint64_t)simulator->picked_lines[i] * CACHE_LINE_BYTES,
                    simulator->picked_tags[i]);
    return waiting;
}

/* In trips. Streams that skip lines may crowd into a few sets, where the order does matter. */
static unsigned stretch_of(const struct stream *streams, unsigned count)
{
    unsigned trip_bytes = 0;
    bool skips_lines = false;
    for (const struct stream *at = streams; at < streams + count; at++) {
        trip_bytes += MIN(magnitude(at->stride), CACHE_LINE_BYTES);
        skips_lines |= magnitude(at->stride) > CACHE_LINE_BYTES;
    }
    unsigned trips = STRETCH_LINES * CACHE_LINE_BYTES / MAX(trip_bytes, 1);
    return skips_lines ? MIN(trips, SKIPPING_STRETCH_TRIPS) : trips;
}

static size_t request_sampled_lines(struct simulator *simulator, size_t waiting,
                                    const struct run *run, unsigned done, unsigned trips)
{
    struct stream *streams = simulator->streams;
    unsigned count = find_streams(streams, run, done, false);
    unsigned stretch = stretch_of(streams, count), left = trips;
    for (; left > stretch; left -= stretch) {
        waiting = request_stretch(simulator, waiting, count, stretch);
        for (unsigned i = 0; i < count; i++)
            streams[i].address += (uint64_t)streams[i].stride * stretch;
    }
    return request_stretch(simulator, waiting, count, left);
}

/* For a few trips, since it needs no preparing. */
static size_t request_each_access(struct simulator *simulator, size_t waiting,
                                  const struct run *run, unsigned done, unsigned trips)
{
    uint64_t limit = hash_limit(simulator);
    for (unsigned trip = done + 1; trip <= done + trips; trip++)
        for (unsigned i = 0; i < run->streams; i++) {
            uint64_t address = run_address(run, i, trip);
            if (cache_hash(address) < limit && run_leaves_out(run, i))
                waiting = request(simulator, waiting, address, run->second[i].tag);
        }
    return waiting;
}

struct progress {
    const struct access *accesses;
    size_t done, count; /* of the accesses, or of those that are picked */
    size_t waiting;
};

static inline void request_recorded_before(struct simulator *simulator, struct progress *at,
                                           size_t position)
{
    size_t done = at->done, waiting = at->waiting;
    const struct access *accesses = at->accesses;
    if (takes_every_line(simulator))
        for (; done < position; done++)
            waiting = request_access(simulator, waiting, &accesses[done]);
    else
        for (; done < at->count && simulator->sampled[done] < position; done++)
            waiting = request_access(simulator, waiting, &accesses[simulator->sampled[done]]);
    at->done = done;
    at->waiting = waiting;
}

/* The streams that are left out and those that are recorded take turns, a slice of trips each. */
static inline void request_run(struct simulator *simulator, struct progress *at,
                               const struct run *run)
{
    for (unsigned done = 0, trips; done < run->trips; done += trips) {
        request_recorded_before(simulator, at, run->position + (size_t)done * run->recorded);
        trips = run->trips - done;
        if (run->recorded && trips * run->streams > SLICE_ACCESSES)
            trips = SLICE_ACCESSES / run->streams;
        at->waiting = (trips * run->streams <= FEW_ACCESSES ? request_each_access
                       : takes_every_line(simulator)
                           ? request_every_line
                           : request_sampled_lines)(simulator, at->waiting, run, done, trips);
    }
}

void simulator_run(struct simulator *simulator, const struct batch *batch)
{
    struct progress at = {.accesses = batch->accesses};
    if (!takes_every_line(simulator))
        at.count = pick_sample(simulator, batch->accesses, batch->count);
    struct hierarchy *hierarchy = &simulator->hierarchy;
    repeat_filter_begin(&simulator->repeats,
                        takes_every_line(simulator) ? &hierarchy->l1 : &hierarchy->miniature_l1);
    simulator->observer.observe = enter_traffic;
    for (size_t number = 0; number < batch->run_count; number++) {
        struct run run = batch_run(batch, number);
        request_run(simulator, &at, &run);
    }
    request_recorded_before(simulator, &at, batch->count);
    if (at.waiting)
        serve(simulator, at.waiting);
}
