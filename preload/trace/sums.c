#include "preload/trace/sums.h"

#include "preload/shared/format/varint.h"
#include "preload/state/process.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/trace/file.h"

#include <string.h>

enum {
    ENTRY_BYTES_MAX = (4 + 2 * TRACE_SUMS) * VARINT_MAX_BYTES
};

struct union_clock top_level_calls;

static SLOW_PATH struct sums *sums_create(struct sums_table *table, const struct scope *scope,
                                          unsigned index, struct sums **link)
{
    struct sums *sums = memory_keep(sizeof *sums);
    if (!sums) {
        log_out_of_memory();
        return &table->discarded;
    }
    sums->scope = scope;
    sums->index = index;
    sums->older = table->newest;
    table->newest = sums;
    return *link = sums;
}

struct sums *sums_search(struct sums_table *table, const struct scope *scope, unsigned index)
{
    struct sums **link = &table->by_hash[mix_key((uintptr_t)scope + index, SUMS_HASH_BITS)];
    for (; *link; link = &(*link)->same_hash)
        if ((*link)->scope == scope && (*link)->index == index)
            return table->recent = *link;
    return sums_create(table, scope, index, link);
}

struct sums *sums_unassigned(struct sums_table *table, struct sums *call)
{
    if (call == &table->discarded)
        return call;
    return call->unassigned ?: sums_create(table, call->scope, call->index, &call->unassigned);
}

static void move(struct sums *from, struct sums *to, unsigned number)
{
    uint64_t value = from->value[number];
    from->value[number] = 0;
    to->value[number] += value;
}

void sums_assign(struct sums *unassigned, struct sums *phase)
{
    phase->mask |= unassigned->mask;
    for (uint64_t mask = unassigned->mask; mask; mask &= mask - 1)
        move(unassigned, phase, __builtin_ctzll(mask));
    for (unsigned number = TRACE_BUSY_NS; number < TRACE_SUMS; number++)
        move(unassigned, phase, number);
}

void sums_writer_open(void)
{
    top_level_calls = (struct union_clock){0};
}

struct changes {
    unsigned count;
    struct {
        unsigned number;
        int64_t amount;
    } items[TRACE_SUMS];
};

static void note_change(struct changes *changes, unsigned number, uint64_t value, uint64_t *written)
{
    if (value == *written)
        return;
    changes->items[changes->count].number = number;
    changes->items[changes->count++].amount = (int64_t)(value - *written);
    *written = value;
}

static bool write_changes(const struct sums *sums, const struct changes *changes)
{
    if (changes->count == 0)
        return false;
    uint8_t *at = member_extend_chunk(TRACE_CHUNK_SUMS, ENTRY_BYTES_MAX);
    at = varint_put(varint_put(at, sums->scope->id), sums->index);
    at = varint_put(varint_put(at, sums->largest_team), changes->count);
    for (unsigned i = 0; i < changes->count; i++)
        at = varint_put(varint_put(at, changes->items[i].number),
                        trace_fold_sign(changes->items[i].amount));
    member_pause_chunk(at);
    return true;
}

bool sums_write(const struct sums_table *table, unsigned scopes, bool anew)
{
    bool any = false;
    for (struct sums *sums = table->newest; sums; sums = sums->older) {
        if (sums->scope->id >= scopes)
            continue;
        sums->written = sums->written ?: memory_keep(sizeof sums->value);
        if (!sums->written) {
            log_out_of_memory();
            continue;
        }
        if (anew)
            memset(sums->written, 0, sizeof sums->value);
        const volatile uint64_t *value = sums->value;
        uint64_t mask = sums->mask;
        struct changes changes;
        changes.count = 0;
        for (unsigned number = 0; number < TRACE_SUMS; number++)
            if (number >= TRACE_BUSY_NS || mask >> number & 1)
                note_change(&changes, number, value[number], &sums->written[number]);
        any |= write_changes(sums, &changes);
    }
    return any;
}

static bool move_open_work(struct open_work *written, const struct open_work *now)
{
    struct changes changes;
    changes.count = 0;
    for (unsigned number = 0; number < TRACE_SUMS; number++)
        note_change(&changes, number, now ? now->value[number] : 0, &written->value[number]);
    return write_changes(&(struct sums){.scope = written->scope, .index = written->index},
                         &changes);
}

bool sums_write_open_work(struct open_work *written, const struct open_work *now, bool anew)
{
    if (anew)
        *written = (struct open_work){0};
    bool is_over = written->scope && (written->scope != now->scope || written->index != now->index);
    bool any = is_over && move_open_work(written, NULL);
    written->scope = now->scope;
    written->index = now->scope ? now->index : 0;
    return (now->scope && move_open_work(written, now)) || any;
}

/* The present of a running clock can be later than the moment at which its call then says that it
 * left, so the change has a sign. */
static uint64_t read_union(struct union_clock *clock)
{
    enum {
        SPARE_BITS = 64 - UNION_TIME_BITS
    };
    uint64_t leader_word = clock->leader_word, word = clock->word;
    bool runs = (word | leader_word) >> UNION_TIME_BITS;
    uint64_t ns = union_clock_ns(word, leader_word, runs ? process_age_ns() : 0);
    return clock->read_ns += (int64_t)((ns - clock->read_ns) << SPARE_BITS) >> SPARE_BITS;
}

void sums_write_unions(unsigned scopes, bool anew)
{
    for (unsigned id = 0; id < scopes; id++) {
        const struct scope *scope = scope_by_id(id);
        if (scope->kind != TRACE_SCOPE_REGION)
            continue;
        struct union_clock *clock = &scope->region->calls;
        if (anew)
            clock->written_ns = 0;
        struct changes changes;
        changes.count = 0;
        note_change(&changes, TRACE_UNION_NS, read_union(clock), &clock->written_ns);
        if (changes.count)
            write_changes(&(struct sums){.scope = scope}, &changes);
    }
}

uint64_t sums_top_level_ns(void)
{
    return read_union(&top_level_calls);
}
