#include "preload/counters/software/cache.h"

#include "preload/counters/software/vectors.h"
#include "preload/support/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* One level. */

#define INLINE static inline __attribute__((always_inline))

enum {
    PAGE_OFFSET_BITS = __builtin_ctz(LINES_PER_PAGE),
    VECTOR_WAYS = 8,
    DIRTY = 1,
    PREFETCHED_COLOURS = 64,
    PREFETCH_DISTANCE = 32,
    TRANSFERS = REQUEST_FILLED | REQUEST_WROTE_BACK,
};

static uint64_t cache_sets(struct cache_level geometry)
{
    return geometry.bytes / CACHE_LINE_BYTES / geometry.ways;
}

static unsigned count_offset_bits(struct cache_level geometry)
{
    return __builtin_ctzll(cache_sets(geometry) | LINES_PER_PAGE);
}

unsigned cache_colours(struct cache_level geometry)
{
    return cache_sets(geometry) >> count_offset_bits(geometry);
}

uint64_t cache_bytes(const struct cache *cache)
{
    return (cache->colours << cache->offset_bits) * cache->ways * CACHE_LINE_BYTES;
}

void cache_divide(struct cache *cache, unsigned sharers)
{
    unsigned ways = MAX(1, cache->all_ways / sharers);
    /* Evicted lines linger in the ways that are not in use. */
    for (size_t set = 0; ways > cache->ways && set < cache->line_count; set += cache->set_length)
        memset(cache->lines + set + cache->ways, 0, (ways - cache->ways) * sizeof *cache->lines);
    cache->ways = ways;
}

void repeat_filter_begin(struct repeat_filter *filter, const struct cache *cache)
{
    *filter = (struct repeat_filter){.offset_mask = (1U << cache->offset_bits) - 1};
}

static void cache_empty(const struct cache *cache)
{
    memset(cache->lines, 0, cache->line_count * sizeof *cache->lines);
}

/* Two ways to work on a set, whose length is that of its room. `find` returns a mask of the ways
 * that hold the line. `push` moves all ways back and `promote` those before one, over it; both then
 * put an entry first. `pull` moves those after a way forward, over it. */
struct set_operations {
    uint64_t (*find)(const uint32_t *set, unsigned length, uint32_t hash);
    void (*push)(uint32_t *set, unsigned length, uint32_t entry);
    void (*promote)(uint32_t *set, unsigned length, unsigned way, uint32_t entry);
    void (*pull)(uint32_t *set, unsigned length, unsigned way, unsigned ways);
};

static inline uint64_t find_in_turn(const uint32_t *set, unsigned length, uint32_t hash)
{
    for (unsigned way = 0; way < length; way++)
        if ((set[way] | DIRTY) == (hash | DIRTY))
            return UINT64_C(1) << way;
    return 0;
}

static inline void promote_in_turn(uint32_t *set, unsigned length, unsigned way, uint32_t entry)
{
    (void)length;
    memmove(set + 1, set, way * sizeof *set);
    set[0] = entry;
}

static inline void push_in_turn(uint32_t *set, unsigned length, uint32_t entry)
{
    promote_in_turn(set, length, length - 1, entry);
}

static inline void pull_in_turn(uint32_t *set, unsigned length, unsigned way, unsigned ways)
{
    (void)length;
    memmove(set + way, set + way + 1, (ways - 1 - way) * sizeof *set);
    set[ways - 1] = 0;
}

/* A cache while it serves one list. Its fields are copies, which stay in registers. */
struct serving {
    struct set_operations operations;
    uint32_t *lines;
    uint64_t colours, ways_in_use;
    unsigned offset_bits, length, ways;
    const uint32_t *last_set;
};

INLINE struct serving begin(struct set_operations operations, const struct cache *cache,
                            unsigned length)
{
    return (struct serving){
        operations,         cache->lines, cache->colours, UINT64_MAX >> (64 - cache->ways),
        cache->offset_bits, length,       cache->ways,    cache->lines};
}

INLINE uint32_t *set_of(const struct serving *cache, uint32_t hash)
{
    uint64_t colour = hash * cache->colours >> 32;
    uint64_t offset = hash & ((1U << cache->offset_bits) - 1);
    return cache->lines + (colour << cache->offset_bits | offset) * cache->length;
}

/* A model of many sets is not in the real caches, and a shared one may be in another core's. */
INLINE void prefetch(const struct serving *cache, const struct line_request *at,
                     const struct line_request *end)
{
    if (cache->colours >= PREFETCHED_COLOURS && at < end)
        __builtin_prefetch(set_of(cache, at->hash), 1);
}

INLINE void prefetch_first(const struct serving *cache, const struct line_request *requests,
                           size_t count)
{
    for (size_t i = 0; i < MIN(count, PREFETCH_DISTANCE); i++)
        prefetch(cache, requests + i, requests + count);
}

/* Returns the transfers. A fill leaves the entry that it evicts in `victim`. */
INLINE uint32_t touch(struct serving *cache, uint32_t hash, bool writes, uint32_t *victim)
{
    uint32_t *set = set_of(cache, hash);
    uint64_t found = cache->operations.find(set, cache->length, hash) & cache->ways_in_use;
    bool is_again = set == cache->last_set;
    cache->last_set = set;
    if (!found) {
        *victim = set[cache->ways - 1];
        cache->operations.push(set, cache->length, (hash & ~DIRTY) | writes);
        return REQUEST_FILLED | writes * REQUEST_WROTE_BACK;
    }
    /* Streams at one offset in their pages take turns in a set. With the way known from a branch,
     * the next request need not wait for this search. Other requests would make the branch
     * unpredictable, and in fewer sets, lines meet at random. */
    if (cache->offset_bits == PAGE_OFFSET_BITS && (is_again & (found == 1 << 1))) {
        uint32_t second = set[1];
        cache->operations.promote(set, VECTOR_WAYS, 1, second | writes);
        return (writes & ~second) * REQUEST_WROTE_BACK;
    }
    uint32_t entry = set[__builtin_ctzll(found)];
    cache->operations.promote(set, cache->length, __builtin_ctzll(found), entry | writes);
    return (writes & ~entry) * REQUEST_WROTE_BACK;
}

/* Takes the line out. Returns its entry, or 0. */
INLINE uint32_t take(const struct serving *cache, uint32_t hash)
{
    uint32_t *set = set_of(cache, hash);
    uint64_t found = cache->operations.find(set, cache->length, hash) & cache->ways_in_use;
    if (!found)
        return 0;
    uint32_t entry = set[__builtin_ctzll(found)];
    cache->operations.pull(set, cache->length, __builtin_ctzll(found), cache->ways);
    return entry;
}

INLINE size_t serve(struct serving cache, const struct line_request *requests, size_t count,
                    struct line_request *passed, bool with_victims)
{
    struct line_request *next = passed;
    prefetch_first(&cache, requests, count);
    for (const struct line_request *at = requests; at < requests + count; at++) {
        uint32_t hash = at->hash, tag = at->tag, moved = 0, victim = 0;
        prefetch(&cache, at + PREFETCH_DISTANCE, requests + count);
        if (__builtin_expect(tag & REQUEST_DISCARDS, false))
            take(&cache, hash);
        else if (!(moved = touch(&cache, hash, tag & REQUEST_WRITES, &victim)))
            continue;
        *next++ = (struct line_request){hash, (tag & ~TRANSFERS) | moved};
        /* The bit that DIRTY stands in for is the same throughout a set. */
        if (with_victims && victim)
            *next++ =
                (struct line_request){(victim & ~DIRTY) | (hash & DIRTY),
                                      (tag & -(1U << REQUEST_OWNER_SHIFT)) | REQUEST_IS_VICTIM |
                                          (victim & DIRTY) * REQUEST_WRITES};
    }
    return next - passed;
}

INLINE size_t serve_as_victim(struct serving cache, struct serving filter,
                              const struct line_request *requests, size_t count,
                              struct line_request *passed)
{
    struct line_request *next = passed;
    prefetch_first(&cache, requests, count);
    prefetch_first(&filter, requests, count);
    for (const struct line_request *at = requests; at < requests + count; at++) {
        uint32_t hash = at->hash, tag = at->tag, dropped;
        bool writes = tag & REQUEST_WRITES;
        prefetch(&cache, at + PREFETCH_DISTANCE, requests + count);
        prefetch(&filter, at + PREFETCH_DISTANCE, requests + count);
        if (tag & REQUEST_IS_VICTIM) {
            touch(&cache, hash, writes | (take(&filter, hash) & DIRTY), &dropped);
        } else if (tag & REQUEST_DISCARDS) {
            take(&filter, hash);
            take(&cache, hash);
        } else {
            uint32_t taken = take(&cache, hash);
            uint32_t moved = touch(&filter, hash, writes | (taken & DIRTY), &dropped);
            if (taken)
                moved &= taken & DIRTY ? 0 : REQUEST_WROTE_BACK;
            if (moved)
                *next++ = (struct line_request){hash, (tag & ~TRANSFERS) | moved};
        }
    }
    return next - passed;
}

struct service {
    const struct cache *cache, *snoop_filter;
    bool with_victims;
    const struct line_request *requests;
    size_t count;
    struct line_request *passed;
};

/* In these two, a field gets the value that it has already. That gives the common geometries loops
 * of their own, with constants in place of the fields. */
INLINE size_t serve_in_role(struct serving cache, struct service job)
{
    if (!job.snoop_filter && !job.with_victims && cache.colours == 1) {
        cache.colours = 1;
        return serve(cache, job.requests, job.count, job.passed, false);
    }
    if (!job.snoop_filter)
        return serve(cache, job.requests, job.count, job.passed, job.with_victims);
    struct serving filter = begin(cache.operations, job.snoop_filter, job.snoop_filter->set_length);
    filter.colours = cache.colours;
    filter.offset_bits = cache.offset_bits;
    if (filter.length != VECTOR_WAYS)
        return serve_as_victim(cache, filter, job.requests, job.count, job.passed);
    filter.length = VECTOR_WAYS;
    return serve_as_victim(cache, filter, job.requests, job.count, job.passed);
}

INLINE size_t serve_sets_of(struct set_operations operations, unsigned length, struct service job)
{
    struct serving cache = begin(operations, job.cache, length);
    if (cache.offset_bits != PAGE_OFFSET_BITS)
        return serve_in_role(cache, job);
    cache.offset_bits = PAGE_OFFSET_BITS;
    return serve_in_role(cache, job);
}

#ifdef __x86_64__
WITH_VECTORS static inline __m256i load_ways(const uint32_t *first)
{
    return _mm256_load_si256((const __m256i *)first);
}

/* Marks those of the ways from `first` on that are below the limit. */
WITH_VECTORS static inline __m256i ways_below(unsigned limit, unsigned first)
{
    return _mm256_cmpgt_epi32(
        _mm256_set1_epi32((int)limit),
        _mm256_add_epi32(_mm256_set1_epi32((int)first), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

WITH_VECTORS static inline uint64_t equal_ways(__m256i a, __m256i b)
{
    return (unsigned)_mm256_movemask_ps((__m256)_mm256_cmpeq_epi32(a, b));
}

WITH_VECTORS static inline uint64_t find_at_once(const uint32_t *set, unsigned length,
                                                 uint32_t hash)
{
    __m256i dirty = _mm256_set1_epi32(DIRTY), wanted = _mm256_set1_epi32((int)hash) | dirty;
    uint64_t found = 0;
    for (unsigned first = 0; first < length; first += VECTOR_WAYS)
        found |= equal_ways(load_ways(set + first) | dirty, wanted) << first;
    return found;
}

/* These write whole vectors. A store to one way would have its address late, and all later loads
 * would wait for that. */
WITH_VECTORS static inline void move_back(uint32_t *set, unsigned length, bool is_push,
                                          unsigned way, uint32_t entry)
{
    __m256i carried = _mm256_set1_epi32((int)entry);
    for (unsigned first = 0; first < length; first += VECTOR_WAYS) {
        __m256i entries = load_ways(set + first);
        __m256i turned =
            _mm256_permutevar8x32_epi32(entries, _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
        __m256i moved = _mm256_blend_epi32(turned, carried, 1);
        if (!is_push)
            moved = _mm256_blendv_epi8(entries, moved, ways_below(way + 1, first));
        _mm256_store_si256((__m256i *)(set + first), moved);
        carried = turned;
    }
}

WITH_VECTORS static inline void push_at_once(uint32_t *set, unsigned length, uint32_t entry)
{
    move_back(set, length, true, 0, entry);
}

WITH_VECTORS static inline void promote_at_once(uint32_t *set, unsigned length, unsigned way,
                                                uint32_t entry)
{
    move_back(set, length, false, way, entry);
}

WITH_VECTORS static inline void pull_at_once(uint32_t *set, unsigned length, unsigned way,
                                             unsigned ways)
{
    __m256i carried = _mm256_setzero_si256();
    for (unsigned first = length; first > 0;) {
        first -= VECTOR_WAYS;
        __m256i entries = load_ways(set + first);
        __m256i turned =
            _mm256_permutevar8x32_epi32(entries, _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 0));
        __m256i moved = _mm256_blend_epi32(turned, carried, 0x80) & ways_below(ways - 1, first);
        _mm256_store_si256((__m256i *)(set + first),
                           _mm256_blendv_epi8(moved, entries, ways_below(way, first)));
        carried = turned;
    }
}

/* The common lengths get loops of their own. */
WITH_VECTORS __attribute__((flatten)) static size_t serve_at_once(struct service job)
{
    const struct set_operations operations = {find_at_once, push_at_once, promote_at_once,
                                              pull_at_once};
    if (job.cache->set_length == VECTOR_WAYS)
        return serve_sets_of(operations, VECTOR_WAYS, job);
    if (job.cache->set_length == 2 * VECTOR_WAYS)
        return serve_sets_of(operations, 2 * VECTOR_WAYS, job);
    return serve_sets_of(operations, job.cache->set_length, job);
}
#endif

static size_t run(struct service job)
{
#ifdef __x86_64__
    if (job.cache->uses_vectors)
        return serve_at_once(job);
#endif
    return serve_sets_of(
        (struct set_operations){find_in_turn, push_in_turn, promote_in_turn, pull_in_turn},
        job.cache->set_length, job);
}

size_t cache_serve(const struct cache *cache, const struct line_request *requests, size_t count,
                   struct line_request *passed)
{
    return run((struct service){cache, NULL, false, requests, count, passed});
}

/* Adds the lines that it evicts, so `passed` is another list, with room for twice as many. */
static size_t cache_serve_with_victims(const struct cache *cache,
                                       const struct line_request *requests, size_t count,
                                       struct line_request *passed)
{
    return run((struct service){cache, NULL, true, requests, count, passed});
}

/* The cache holds only victims. The snoop filter has the lines that are in a cache above it, from
 * where any core gets them without going to memory. */
static size_t cache_serve_as_victim(const struct cache *cache, const struct cache *snoop_filter,
                                    const struct line_request *requests, size_t count,
                                    struct line_request *passed)
{
    return run((struct service){cache, snoop_filter, false, requests, count, passed});
}

int cache_init(struct cache *cache, struct cache_level geometry, unsigned sampled_colours)
{
    uint64_t colours = cache_colours(geometry);
    unsigned offset_bits = count_offset_bits(geometry);
    unsigned set_length = roundup(geometry.ways, VECTOR_WAYS);
    size_t lines = ((size_t)sampled_colours << offset_bits) * set_length;
    *cache = (struct cache){
        .lines = memory_map(lines * sizeof *cache->lines),
        .line_count = lines,
        .ways = geometry.ways,
        .all_ways = geometry.ways,
        .set_length = set_length,
        .offset_bits = offset_bits,
        .uses_vectors = cpu_has_vectors(),
        .colours = colours,
        .hash_limit = (cache_every_hash * sampled_colours + colours - 1) / colours,
        .transfer_bytes = (CACHE_LINE_BYTES * colours + sampled_colours / 2) / sampled_colours,
    };
    return cache->lines ? 0 : -ENOMEM;
}

/* The hierarchy. */

enum {
    L2_SAMPLING = 16,
    LLC_SAMPLING = 64,
    LEAST_LLC_SETS = 256,
    LEAST_L2_SETS = 64,
    LEAST_FILTER_WAYS = 8,
};

static struct cache_level l2_geometry(const struct caches *caches)
{
    return caches->level[caches->count - 2];
}

static struct cache_level llc_geometry(const struct caches *caches)
{
    return caches->level[caches->count - 1];
}

static uint64_t sample_colours(struct cache_level geometry, unsigned one_in, unsigned least_sets)
{
    uint64_t colours = cache_colours(geometry);
    uint64_t sets_per_colour = cache_sets(geometry) / colours;
    return MIN(colours, MAX(colours / one_in, howmany(least_sets, sets_per_colour)));
}

static uint64_t llc_colours(const struct caches *caches, bool exact)
{
    return sample_colours(llc_geometry(caches), exact ? 1 : LLC_SAMPLING, LEAST_LLC_SETS);
}

int hierarchy_init_llc(struct llc *llc, const struct caches *caches, unsigned cpus, bool exact)
{
    struct cache_level geometry = llc_geometry(caches);
    *llc = (struct llc){0};
    int result = cache_init(&llc->cache, geometry, llc_colours(caches, exact));
    if (result < 0 || !caches->llc_is_victim)
        return result;
    /* The same sets, with room for twice what the L2s hold, since those fill them unevenly. */
    uint64_t way_bytes = cache_sets(geometry) * CACHE_LINE_BYTES;
    uint64_t ways = howmany(2 * cpus * l2_geometry(caches).bytes, way_bytes);
    geometry.ways = MIN(MAX(ways, LEAST_FILTER_WAYS), CACHE_WAYS_MAX);
    geometry.bytes = geometry.ways * way_bytes;
    return cache_init(&llc->snoop_filter, geometry, llc_colours(caches, exact));
}

void hierarchy_empty_llc(struct llc *llc)
{
    cache_empty(&llc->cache);
    if (llc->snoop_filter.lines)
        cache_empty(&llc->snoop_filter);
}

/* With no more ways than L2, so that it cannot hide L2's conflicts. */
static struct cache_level miniature_of(struct cache_level l1, const struct cache *l2)
{
    uint64_t sets = MAX(1, cache_sets(l1) * CACHE_LINE_BYTES / l2->transfer_bytes);
    unsigned ways = MIN(l1.ways, l2->ways);
    sets = UINT64_C(1) << (63 - __builtin_clzll(sets));
    return (struct cache_level){sets * ways * CACHE_LINE_BYTES, ways};
}

int hierarchy_init(struct hierarchy *hierarchy, const struct caches *caches, bool exact)
{
    struct cache_level l1 = caches->level[0], l2 = l2_geometry(caches);
    /* The LLC's sample must lie within L2's, which feeds it. */
    uint64_t feeding = howmany(llc_colours(caches, exact) * cache_colours(l2),
                               cache_colours(llc_geometry(caches)));
    uint64_t own = sample_colours(l2, exact ? 1 : L2_SAMPLING, LEAST_L2_SETS);
    hierarchy->exact = exact;
    int result = cache_init(&hierarchy->l1, l1, cache_colours(l1))
                     ?: cache_init(&hierarchy->l2, l2, MAX(own, feeding));
    if (result < 0 || exact)
        return result;
    struct cache_level miniature = miniature_of(l1, &hierarchy->l2);
    return cache_init(&hierarchy->miniature_l1, miniature, cache_colours(miniature));
}

void hierarchy_divide(struct hierarchy *hierarchy, const unsigned sharers[CORE_LEVELS])
{
    cache_divide(&hierarchy->l1, sharers[CORE_L1]);
    cache_divide(&hierarchy->l2, sharers[CORE_L2]);
    if (!hierarchy->exact)
        cache_divide(&hierarchy->miniature_l1, MAX(sharers[CORE_L1], sharers[CORE_L2]));
}

/* Free of branches, which sampling would make unpredictable. */
static size_t keep_sample(const struct cache *cache, const struct line_request *requests,
                          size_t count, struct line_request *kept)
{
    uint64_t limit = cache->hash_limit;
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        struct line_request request = kept[length] = requests[i];
        length += request.hash < limit;
    }
    return length;
}

static void serve_from_l2(struct hierarchy *hierarchy, const struct line_request *requests,
                          size_t count, struct traffic_observer *observer)
{
    struct llc *llc = hierarchy->llc;
    struct line_request *passed = hierarchy->passed;
    bool is_victim = llc->snoop_filter.lines;
    count = (is_victim ? cache_serve_with_victims : cache_serve)(&hierarchy->l2, requests, count,
                                                                 passed);
    observer->observe(observer, TRAFFIC_LLC, passed, count, hierarchy->l2.transfer_bytes);
    if (!hierarchy->exact)
        count = keep_sample(&llc->cache, passed, count, passed);
    count = is_victim
                ? cache_serve_as_victim(&llc->cache, &llc->snoop_filter, passed, count, passed)
                : cache_serve(&llc->cache, passed, count, passed);
    observer->observe(observer, TRAFFIC_DRAM, passed, count, llc->cache.transfer_bytes);
    size_t fills = 0;
    for (size_t i = 0; i < count; i++)
        fills += !!(passed[i].tag & REQUEST_FILLED);
    hierarchy->llc_dirtied_bytes += (count - fills) * llc->cache.transfer_bytes;
    hierarchy->llc_fill_bytes += fills * llc->cache.transfer_bytes;
}

void hierarchy_serve_sample(struct hierarchy *hierarchy, struct line_request *requests,
                            size_t count, struct traffic_observer *observer)
{
    count = cache_serve(&hierarchy->miniature_l1, requests, count, requests);
    serve_from_l2(hierarchy, requests, count, observer);
}

void hierarchy_serve(struct hierarchy *hierarchy, struct line_request *requests, size_t count,
                     struct traffic_observer *observer)
{
    struct line_request *passed = hierarchy->exact ? requests : hierarchy->passed;
    size_t missed = cache_serve(&hierarchy->l1, requests, count, passed);
    observer->observe(observer, TRAFFIC_L2, passed, missed, CACHE_LINE_BYTES);
    if (hierarchy->exact)
        serve_from_l2(hierarchy, passed, missed, observer);
    else
        hierarchy_serve_sample(hierarchy, requests,
                               keep_sample(&hierarchy->l2, requests, count, requests), observer);
}
