/* The cache model: one level, and a thread's hierarchy of its own L1 and L2 and the LLC of the core
 * that it runs on. */
#pragma once

#include "preload/shared/system/caches.h"

#include <stdbool.h>
#include <stdint.h>

/* One level of cache: set-associative, least recently used, write-back and write-allocate.
 *
 * A line's set comes from its offset in the page, as in hardware, and from a hash that stands for
 * the colour of the physical page. Keeping only the lowest colours gives an exact sample of the
 * sets, and a line is in the sample if its hash is small: one test serves every level.
 *
 * A level takes a whole list of requests and leaves the list for the next. */

/* Threads may share a cache without a lock: a race costs a line its place, and nothing else. */
struct cache {
    uint32_t *lines; /* hashes, newest first in each set; the lowest bit means dirty */
    size_t line_count;
    unsigned ways, all_ways; /* the first are those in use */
    unsigned set_length;     /* all the ways, rounded up to whole vectors */
    unsigned offset_bits;
    bool uses_vectors;
    uint64_t colours;
    uint64_t hash_limit;     /* lines with a smaller hash are simulated */
    uint64_t transfer_bytes; /* what one simulated transfer stands for */
};

struct line_request {
    uint32_t hash;
    uint32_t tag; /* the bits above the following are the caller's */
};

enum {
    REQUEST_WRITES = 1 << 1,
    REQUEST_DISCARDS = 1 << 2, /* a streaming store */
    REQUEST_IS_VICTIM = 1 << 3,
    /* What it has moved between the last cache that it met and the next. A write-back is charged
     * when the line turns dirty, to the code that made it so. */
    REQUEST_FILLED = 1 << 4,
    REQUEST_WROTE_BACK = 1 << 5,
    REQUEST_OWNER_SHIFT = 6,
};

static const uint64_t cache_every_hash = UINT64_C(1) << 32;

/* The factor was searched for so that its continued fraction, and that of its multiples by 2 to
 * 2^14, has only small terms: any run of lines at such a stride spreads evenly over the colours. */
static inline uint32_t cache_hash(uint64_t address)
{
    return (uint32_t)(address / CACHE_LINE_BYTES) * UINT32_C(0xd35a78bb);
}

unsigned cache_colours(struct cache_level geometry);

/* Returns 0 or -ENOMEM. */
int cache_init(struct cache *cache, struct cache_level geometry, unsigned sampled_colours);

/* Each serves requests for lines in its sample, and returns how many it has put in `passed`: those
 * that moved something, and those that discard. `passed` may be `requests`. */
size_t cache_serve(const struct cache *cache, const struct line_request *requests, size_t count,
                   struct line_request *passed);

enum {
    LINES_PER_PAGE = 4096 / CACHE_LINE_BYTES
};

/* A request for a line that is the newest of its set already changes nothing, unless it is the
 * first to write. Most are such repeats, and they cost less to find than to serve. */
struct repeat_filter {
    uint64_t newest[LINES_PER_PAGE]; /* an entry for each offset in the page */
    uint64_t offset_mask;
};

/* From here on, each request that the cache gets must be noted. */
void repeat_filter_begin(struct repeat_filter *filter, const struct cache *cache);

static inline uint64_t *repeat_filter_slot(struct repeat_filter *filter, uint64_t address)
{
    return &filter->newest[address / CACHE_LINE_BYTES & filter->offset_mask];
}

/* The line's address and the tag's lowest bits. Bit 0 must be set, since 0 stands for no line. */
static inline uint64_t repeat_filter_entry(uint64_t address, uint32_t tag)
{
    return (address & -(uint64_t)CACHE_LINE_BYTES) | (tag & (REQUEST_FILLED - 1));
}

/* The entry is the same, or differs only in that the line has been written. */
static inline bool repeat_filter_knows(struct repeat_filter *filter, uint64_t address, uint32_t tag)
{
    return *repeat_filter_slot(filter, address) - repeat_filter_entry(address, tag) <=
           REQUEST_WRITES;
}

static inline void repeat_filter_note(struct repeat_filter *filter, uint64_t address, uint32_t tag)
{
    *repeat_filter_slot(filter, address) =
        tag & REQUEST_DISCARDS ? 0 : repeat_filter_entry(address, tag);
}

/* Leaves in use the ways that one of so many threads gets. */
void cache_divide(struct cache *cache, unsigned sharers);

/* The size of the ways in use, in all sets. */
uint64_t cache_bytes(const struct cache *cache);

/* Bytes between a level and the one nearer the core. */
enum traffic_level {
    TRAFFIC_L2,
    TRAFFIC_LLC,
    TRAFFIC_DRAM,
    TRAFFIC_LEVELS
};

/* The levels that a core has to itself. */
enum core_level {
    CORE_L1,
    CORE_L2,
    CORE_LEVELS
};

enum {
    HIERARCHY_REQUESTS_MAX = 1024
};

struct llc {
    struct cache cache;
    struct cache snoop_filter; /* has lines only if the cache is a victim cache */
};

struct hierarchy {
    /* L1 has too few sets to sample. Without it, though, its hits would keep lines young in L2. So
     * the sampled lines pass through a miniature of it, as much smaller as they are fewer. */
    struct cache l1, miniature_l1, l2;
    struct llc *llc;
    bool exact; /* every set is simulated */
    uint64_t llc_fill_bytes;
    uint64_t llc_dirtied_bytes; /* of lines that were there already, and clean */
    struct line_request passed[2 * HIERARCHY_REQUESTS_MAX];
};

/* Is told of the requests that may have moved lines at a level, and of a transfer's bytes. */
struct traffic_observer {
    void (*observe)(struct traffic_observer *observer, enum traffic_level level,
                    const struct line_request *requests, size_t count, uint64_t transfer_bytes);
};

/* Both return 0 or -ENOMEM. With two levels, the first serves as L1 and as L2. `cpus` share
 * the LLC. */
int hierarchy_init_llc(struct llc *llc, const struct caches *caches, unsigned cpus, bool exact);
int hierarchy_init(struct hierarchy *hierarchy, const struct caches *caches, bool exact);

void hierarchy_divide(struct hierarchy *hierarchy, const unsigned sharers[CORE_LEVELS]);
void hierarchy_empty_llc(struct llc *llc);

/* Both overwrite the requests. The second takes only lines below L2's hash limit, and leaves out
 * the traffic between L1 and L2. */
void hierarchy_serve(struct hierarchy *hierarchy, struct line_request *requests, size_t count,
                     struct traffic_observer *observer);
void hierarchy_serve_sample(struct hierarchy *hierarchy, struct line_request *requests,
                            size_t count, struct traffic_observer *observer);
