#include "preload/counters/software/x86/code_cache.h"

#include "preload/support/memory.h"

#include <errno.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* Code buffers. */

static const uintptr_t gibibyte = 1 << 30, reach = 3 * gibibyte / 2;

static const uintptr_t largest_heap = 1024 * gibibyte, largest_stack = 1024 * gibibyte;
static const uintptr_t fixed_program_start = 4 << 20; /* of one that is not position-independent */

static struct code_buffer *_Atomic newest_buffer;

static void *map_code(uintptr_t place, size_t size)
{
    if (!memory_reserve(size))
        return NULL;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED_NOREPLACE : 0);
    void *code = mmap((void *)place, size, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    if (code != MAP_FAILED)
        return code;
    memory_release(size);
    return NULL;
}

int code_buffers_open(void)
{
    newest_buffer = NULL;
    void *trial = map_code(0, 1);
    if (!trial)
        return -errno;
    memory_unmap(trial, 1);
    return 0;
}

static bool is_near(const uint8_t *code, uintptr_t address)
{
    return MAX((uintptr_t)code, address) - MIN((uintptr_t)code, address) < reach;
}

static uintptr_t stack_top(void)
{
    return getauxval(AT_RANDOM);
}

/* How far down the main thread's stack may grow, if by no more than `most`. */
static uintptr_t stack_bottom(uintptr_t most)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_STACK, &limit);
    return stack_top() - MIN(limit.rlim_cur, MIN(most, stack_top() / 2));
}

static bool leaves_the_stack_room(uintptr_t place)
{
    return place + gibibyte < stack_bottom(UINTPTR_MAX);
}

/* Such as a trampoline, or the vDSO of some kernels. Other code is in the stack's way itself. */
static bool is_on_or_above_the_stack(uintptr_t address)
{
    return address >= stack_bottom(largest_stack);
}

static bool leaves_the_heap_room(uintptr_t place)
{
    uintptr_t heap_end = (uintptr_t)sbrk(0);
    return place + CODE_BUFFER_BYTES <= heap_end || place - MIN(place, heap_end) > largest_heap;
}

static struct code_buffer *create_buffer(uintptr_t place, size_t size)
{
    uint8_t *code = map_code(place, size);
    struct code_buffer *buffer = code ? memory_keep(sizeof *buffer) : NULL;
    struct growing memory;
    struct state_point *points = buffer
                                     ? growing_open(&memory, FRAGMENT_POINTS_MAX * sizeof *points,
                                                    (size + FRAGMENT_POINTS_MAX) * sizeof *points)
                                     : NULL;
    if (!points) {
        memory_unmap(code, size);
        return NULL;
    }
    madvise(code, size, MADV_NOHUGEPAGE);
    *buffer = (struct code_buffer){.code = code,
                                   .free = code,
                                   .end = code + size,
                                   .points = points,
                                   .point_memory = memory,
                                   .older = newest_buffer};
    newest_buffer = buffer;
    return buffer;
}

/* Below the code where there is room, else above it where nothing grows. */
static struct code_buffer *create_near(uintptr_t address)
{
    if (is_on_or_above_the_stack(address))
        return NULL;
    uintptr_t start = address & -(uintptr_t)CODE_BUFFER_BYTES;
    struct code_buffer *buffer = NULL;
    for (uintptr_t down = 2 * CODE_BUFFER_BYTES; !buffer && down < MIN(gibibyte, start);
         down += 2 * CODE_BUFFER_BYTES)
        buffer = create_buffer(start - down, CODE_BUFFER_BYTES);
    for (uintptr_t up = CODE_BUFFER_BYTES; !buffer && up < reach - CODE_BUFFER_BYTES;
         up += 2 * CODE_BUFFER_BYTES)
        if (leaves_the_heap_room(start + up) && leaves_the_stack_room(start + up))
            buffer = create_buffer(start + up, CODE_BUFFER_BYTES);
    if (!buffer && address < reach)
        buffer = create_buffer(fixed_program_start / 2, fixed_program_start / 2);
    return buffer;
}

bool code_buffer_make_room(struct code_buffer *buffer)
{
    return buffer->free + FRAGMENT_BYTES_MAX <= buffer->end &&
           growing_reach(&buffer->point_memory,
                         (buffer->point_count + FRAGMENT_POINTS_MAX) * sizeof(struct state_point));
}

static bool is_small(const struct code_buffer *buffer)
{
    return buffer->end - buffer->code < CODE_BUFFER_BYTES;
}

/* Translation may go on far away when a buffer is full, and always does after a small one. The end
 * is kept for bridges, without which each jump from the old code to the new would pass through the
 * dispatcher. */
static bool has_room(const struct code_buffer *buffer)
{
    return buffer->end - buffer->free > (buffer->end - buffer->code) / (is_small(buffer) ? 4 : 16);
}

static bool takes_fragments(struct code_buffer *buffer)
{
    return has_room(buffer) && code_buffer_make_room(buffer);
}

bool code_buffers_exist(void)
{
    return newest_buffer != NULL;
}

static struct code_buffer *find_or_create(const struct generation *owner, uintptr_t address)
{
    static uintptr_t crowded; /* code near which nothing could be mapped */
    struct code_buffer *distant = NULL, *empty = NULL;
    bool may_create = crowded != address / gibibyte + 1;
    for (struct code_buffer *buffer = newest_buffer; buffer; buffer = buffer->older) {
        bool is_usable = (!buffer->owner || buffer->owner == owner) && takes_fragments(buffer);
        if (is_usable && is_near(buffer->code, address)) {
            if (buffer->owner)
                return buffer;
            empty = buffer;
        }
        may_create &= !is_near(buffer->code, address) || !is_small(buffer);
        distant = is_usable ? buffer : distant;
    }
    if (empty)
        return empty;
    struct code_buffer *created = may_create ? create_near(address) : NULL;
    if (created)
        return created;
    crowded = address / gibibyte + 1;
    return distant ? distant : create_buffer(0, CODE_BUFFER_BYTES);
}

struct code_buffer *code_buffer_near(const struct generation *owner, uintptr_t address)
{
    struct code_buffer *buffer = find_or_create(owner, address);
    if (buffer)
        buffer->owner = owner;
    return buffer;
}

/* Gives their pages back, and lets other generations have them. */
static void empty_buffers(const struct generation *owner)
{
    for (struct code_buffer *buffer = newest_buffer; buffer; buffer = buffer->older) {
        if (buffer->owner != owner)
            continue;
        buffer->owner = NULL;
        buffer->free = buffer->code;
        buffer->point_count = 0;
        madvise(buffer->code, buffer->end - buffer->code, MADV_DONTNEED);
        growing_clear(buffer->point_memory);
    }
}

struct code_buffer *code_buffer_holding(uintptr_t address)
{
    struct code_buffer *buffer = newest_buffer;
    while (buffer && (address < (uintptr_t)buffer->code || address >= (uintptr_t)buffer->end))
        buffer = buffer->older;
    return buffer;
}

struct state_point code_buffer_find_point(const struct code_buffer *buffer, uintptr_t address)
{
    unsigned low = 0, high = buffer->point_count;
    while (high - low > 1) {
        unsigned middle = low + (high - low) / 2;
        if (buffer->points[middle].offset <= address - (uintptr_t)buffer->code)
            low = middle;
        else
            high = middle;
    }
    return buffer->points[low];
}

/* Edges. */

enum {
    EDGES_MAX = 16 * COUNTERS_MAX
};

static _Atomic enum version favoured;

/* From zeros or from any earlier state, whose memory is given back. False without memory. */
static bool edges_reset(struct edges *edges)
{
    if (edges->all)
        growing_clear(edges->memory);
    else
        edges->all = growing_open(&edges->memory, 1, EDGES_MAX * sizeof *edges->all);
    edges->count = EXIT_LOOKUP + 1;
    edges->first_armed = 0;
    edges->are_cut = false;
    return edges->all;
}

bool edges_make_room(struct edges *edges, unsigned count)
{
    return growing_reach(&edges->memory, (edges->count + count) * sizeof *edges->all);
}

/* A store to code makes every core that runs it start over. */
static void aim(const struct edge *edge, const uint8_t *destination)
{
    if (jump_destination(edge->displacement) != destination)
        jump_aim(edge->displacement, destination);
}

static bool may_be_armed(const struct edges *edges, const struct edge *edge)
{
    return edge->version == favoured && !edges->are_cut;
}

void edge_arm(struct edges *edges, struct edge *edge)
{
    if (edge->kind != EDGE_BACKWARD || !edge->link || !may_be_armed(edges, edge))
        return;
    aim(edge, edge->link);
    if (!atomic_exchange(&edge->armed, true)) {
        unsigned first = edges->first_armed;
        do
            edge->next_armed = first;
        while (!atomic_compare_exchange_weak(&edges->first_armed, &first, edge - edges->all));
    }
    if (!may_be_armed(edges, edge))
        aim(edge, edge->stub);
}

static void set_link(struct edges *edges, struct edge *edge, uint8_t *link)
{
    aim(edge, link && edge->kind != EDGE_BACKWARD ? link : edge->stub);
    edge->link = link;
    edge_arm(edges, edge);
}

void edges_commit(struct edges *edges, unsigned count)
{
    for (; count > 0; count--) {
        struct edge *edge = &edges->all[edges->count++];
        set_link(edges, edge, edge->link);
    }
}

/* For a destination in another buffer, or the way into checked code. */
static uint8_t *build_bridge(const struct edge *edge, const uint8_t *destination, bool ends_epoch)
{
    struct code_buffer *buffer = code_buffer_holding((uintptr_t)edge->displacement);
    if (!code_buffer_make_room(buffer))
        return NULL;
    uint8_t *bridge = buffer->free;
    struct emitter emitter;
    emitter_begin(&emitter, buffer);
    emitter_stand_at(&emitter, POINT_FIXED, edge->target);
    if (ends_epoch)
        emit_new_epoch(&emitter);
    emit_far_jump(&emitter, (uintptr_t)destination);
    return emitter_commit(&emitter) ? bridge : NULL;
}

void edge_link(struct edges *edges, struct edge *edge, const struct fragment *fragment)
{
    if (edge->link || edge->kind == EDGE_BATCH_FULL ||
        (edge->version == VERSION_ANY && fragment->charged))
        return;
    uint8_t *destination =
        fragment->group == edge->marked_group ? fragment->past_mark : fragment->code;
    bool ends_epoch = fragment->is_checked && !edge->leaves_checked_code;
    if (ends_epoch || !jump_reaches(edge->displacement, destination))
        destination = build_bridge(edge, destination, ends_epoch);
    set_link(edges, edge, destination);
}

/* Leads each to its stub, for good. */
static void edges_cut(struct edges *edges)
{
    edges->are_cut = true;
    for (unsigned number = EXIT_LOOKUP + 1; number < edges->count; number++)
        aim(&edges->all[number], edges->all[number].stub);
}

bool edges_favour(enum version version)
{
    return atomic_exchange(&favoured, version) != version;
}

void edges_disarm(struct edges *edges)
{
    for (unsigned number = atomic_exchange(&edges->first_armed, 0); number;) {
        struct edge *edge = &edges->all[number];
        number = edge->next_armed;
        edge->armed = false;
        aim(edge, edge->stub);
    }
}

/* The indirect-branch look-up. */

/* One for each version, to be cleared before use. NULL without memory. */
static struct lookup_table *lookup_tables_map(void)
{
    void *space = memory_map((VERSIONS + 1) * sizeof(struct lookup_table));
    return (struct lookup_table *)roundup((uintptr_t)space, sizeof(struct lookup_table));
}

/* Of the chain that this address belongs to. */
static void lookup_cut_chain(struct lookup_table *table, uintptr_t address)
{
    atomic_store_explicit(&table->slots[address % LOOKUP_SLOTS], (uintptr_t)gate_lookup_miss,
                          memory_order_relaxed);
}

static bool lookup_has_chain(const struct lookup_table *table, uintptr_t address)
{
    return table->slots[address % LOOKUP_SLOTS] != (uintptr_t)gate_lookup_miss;
}

static void lookup_clear(struct lookup_table *table)
{
    for (unsigned slot = 0; slot < LOOKUP_SLOTS; slot++)
        lookup_cut_chain(table, slot);
}

void emit_lookup(struct emitter *emitter)
{
    emitter->kind = POINT_IN_R11;
    EMIT(emitter, MOV, gpr(RCX, 8), CONTEXT(table));
    EMIT(emitter, MOV, gpr(RCX, 2), gpr(R11, 2));
    EMIT(emitter, JMP, memory(ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_RCX, sizeof(uintptr_t), 0, 8));
    emitter->spilled = 0;
}

/* `loop` and `jrcxz` alone branch without flags. The first falls through on a hit, which saves a
 * taken branch, but only AMD's cores run it fast. */
const uint8_t *emit_landing_pad(struct emitter *emitter, const struct lookup_table *table,
                                uintptr_t address)
{
    __builtin_cpu_init();
    bool uses_loop = __builtin_cpu_is("amd");
    uintptr_t next_pad = table->slots[address % LOOKUP_SLOTS];
    emitter_stand_at(emitter, POINT_IN_R11, 0);
    emitter->spilled = 1U << R11 | 1U << RCX;
    const uint8_t *miss = emitter->at;
    if (uses_loop)
        emit_far_jump(emitter, next_pad);

    const uint8_t *pad = emitter->at;
    EMIT(emitter, MOV, gpr(RCX, 8), immediate(uses_loop - (int64_t)address));
    EMIT(emitter, LEA, gpr(RCX, 8), memory(ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R11, 1, 0, 8));
    uint8_t *jump =
        emit_short_jump(emitter, uses_loop ? ZYDIS_MNEMONIC_LOOP : ZYDIS_MNEMONIC_JRCXZ);
    if (uses_loop) {
        *jump = miss - emitter->at;
    } else {
        emit_far_jump(emitter, next_pad);
        emit_label(emitter, jump);
    }
    emitter_stand_at(emitter, POINT_FIXED, address);
    return pad;
}

void lookup_add(struct lookup_table *table, uintptr_t address, const uint8_t *pad)
{
    table->slots[address % LOOKUP_SLOTS] = (uintptr_t)pad;
}

/* The block map. */

enum {
    FIRST_CHAINS = 1 << 14,
    BLOCKS_PER_CHAIN = 2,
    BLOCKS_MAX = 4 * COUNTERS_MAX,
};

/* From zeros or from any earlier state, whose memory is given back. False without memory. */
static bool block_map_reset(struct block_map *map)
{
    map->count = 0;
    map->chain_count = FIRST_CHAINS;
    if (map->first)
        growing_clear(map->chain_memory);
    else
        map->first = growing_open(&map->chain_memory, FIRST_CHAINS * sizeof *map->first,
                                  BLOCKS_MAX * sizeof *map->first);
    if (map->blocks)
        growing_clear(map->block_memory);
    else
        map->blocks = growing_open(&map->block_memory, 1, BLOCKS_MAX * sizeof *map->blocks);
    return map->first && map->blocks;
}

/* Neighbouring blocks stay neighbours, and those at a regular distance are still spread. */
static atomic_uint *chain_of(const struct block_map *map, uintptr_t address)
{
    return &map->first[(mix_key(address >> 10, 32) + (address >> 2)) & (map->chain_count - 1)];
}

struct known_block *block_map_find(const struct block_map *map, uintptr_t address)
{
    for (unsigned number = *chain_of(map, address); number; number = map->blocks[number].same_hash)
        if (map->blocks[number].address == address)
            return &map->blocks[number];
    return NULL;
}

static void add_to_chain(struct block_map *map, unsigned number)
{
    atomic_uint *first = chain_of(map, map->blocks[number].address);
    atomic_store_explicit(&map->blocks[number].same_hash, *first, memory_order_release);
    atomic_store_explicit(first, number, memory_order_release);
}

static void keep_chains_short(struct block_map *map)
{
    unsigned chains = map->chain_count;
    if (map->count < BLOCKS_PER_CHAIN * chains ||
        !growing_reach(&map->chain_memory, 2 * sizeof *map->first * chains))
        return;
    for (unsigned chain = 0; chain < chains; chain++)
        atomic_store_explicit(&map->first[chain], 0, memory_order_relaxed);
    map->chain_count = 2 * chains;
    for (unsigned number = 1; number <= map->count; number++)
        add_to_chain(map, number);
}

struct known_block *block_map_get(struct block_map *map, uintptr_t address)
{
    struct known_block *block = block_map_find(map, address);
    if (block || !growing_reach(&map->block_memory, (map->count + 2) * sizeof *block))
        return block;
    keep_chains_short(map);
    block = &map->blocks[++map->count];
    block->address = address;
    add_to_chain(map, map->count);
    return block;
}

static void forget(struct known_block *block, struct lookup_table tables[VERSIONS])
{
    for (enum version version = 0; version < VERSIONS; version++)
        if (block->landing[version])
            lookup_cut_chain(&tables[version], block->address);
    *block = (struct known_block){
        .address = block->address, .same_hash = block->same_hash, .was_forgotten = true};
}

void block_map_forget(struct block_map *map, struct lookup_table tables[VERSIONS], uintptr_t start,
                      uintptr_t end)
{
    bool any = false;
    struct known_block *block, *last = map->blocks + map->count;
    for (block = map->blocks + 1; block <= last; block++) {
        if (block->address >= start && block->address < end) {
            forget(block, tables);
            any = true;
        }
    }
    for (block = map->blocks + 1; any && block <= last; block++)
        for (enum version version = 0; version < VERSIONS; version++)
            if (block->landing[version] && !lookup_has_chain(&tables[version], block->address))
                block->landing[version] = NULL;
}

/* Generations. */

enum {
    FIRST_ROOM_BYTES = 64 << 20
};

struct generation *_Atomic current_generation;

static struct generation *newest_generation;
static uint64_t last_serial;
static size_t room_bytes;

int generations_open(void)
{
    current_generation = newest_generation = NULL;
    room_bytes = FIRST_ROOM_BYTES;
    return generations_renew() ? 0 : -ENOMEM;
}

/* If it is still current after the hold can be seen, whoever renews it will see the hold. */
struct generation *generation_take(generation_hold *hold)
{
    struct generation *generation;
    do
        *hold = generation = current_generation;
    while (generation != current_generation);
    return generation;
}

bool generation_is_spent(void)
{
    const struct generation *generation = current_generation;
    if (generation->bytes >= room_bytes && generation->repeated_bytes > generation->bytes / 2)
        room_bytes *= 2;
    return generation->bytes >= room_bytes || generation->edges.are_cut;
}

static bool reset_tables(struct generation *generation)
{
    return edges_reset(&generation->edges) && block_map_reset(&generation->blocks);
}

static void clear_look_ups(struct generation *generation)
{
    for (enum version version = 0; version < VERSIONS; version++)
        lookup_clear(&generation->tables[version]);
}

void generation_give_up(void)
{
    edges_cut(&current_generation->edges);
    clear_look_ups(current_generation);
}

static struct generation *find_free(void)
{
    struct generation *generation = newest_generation;
    while (generation && generation->serial)
        generation = generation->older;
    if (!generation && (generation = memory_keep(sizeof *generation))) {
        generation->older = newest_generation;
        newest_generation = generation;
    }
    return generation;
}

bool generations_renew(void)
{
    struct generation *next = find_free();
    if (!next || !reset_tables(next) || !(next->tables = next->tables ?: lookup_tables_map()))
        return false;
    clear_look_ups(next);
    next->serial = ++last_serial;
    next->first_counter = weights_in_use();
    next->bytes = next->repeated_bytes = 0;
    if (current_generation && !current_generation->edges.are_cut)
        generation_give_up();
    current_generation = next;
    return true;
}

void generations_free_unless(bool (*is_held)(const struct generation *generation))
{
    for (struct generation *generation = newest_generation; generation;
         generation = generation->older) {
        if (!generation->serial || generation == current_generation || is_held(generation))
            continue;
        generation->serial = 0;
        empty_buffers(generation);
        reset_tables(generation);
    }
}
