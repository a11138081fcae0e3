/* The code cache: memory for translations, the links between them, and the tables that find them.
 * Unless it says otherwise, whatever changes it must hold the dispatcher's lock. */
#pragma once

#include "preload/counters/software/block_tables.h"
#include "preload/counters/software/x86/emitter.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Code buffers. Each belongs to one generation at a time, and is never unmapped. */

/* Forgets every buffer. Returns 0, or -errno if the system refuses writable code. */
int code_buffers_open(void);

/* One with room for a fragment, and if possible within reach of this code's RIP-relative operands.
 * NULL when memory has run out. */
struct code_buffer *code_buffer_near(const struct generation *owner, uintptr_t address);

/* For a fragment. */
bool code_buffer_make_room(struct code_buffer *buffer);

bool code_buffers_exist(void);

/* The one that holds this address, or NULL. */
struct code_buffer *code_buffer_holding(uintptr_t address);

/* The point that holds at this address of the buffer. It may be called at any moment. */
struct state_point code_buffer_find_point(const struct code_buffer *buffer, uintptr_t address);

/* Fragments, and their edges: the direct jumps that leave them. Each leads to a stub that enters
 * the dispatcher, until it is linked. */

/* Code that is charged exists twice. The runtime's serves both. */
enum version {
    VERSION_COUNTING,
    VERSION_RECORDING,
    VERSIONS,
    VERSION_ANY = VERSIONS
};

enum {
    NO_GROUP = -1
};

/* A piece of translated code with one way in. */
struct fragment {
    uint8_t *code;
    uint8_t *past_mark; /* for those who have marked `group` themselves */
    int group;
    bool charged;
    bool is_checked;  /* the program may rewrite its code */
    bool is_repeated; /* an earlier generation had a translation of the same code */
};

enum edge_kind {
    EDGE_FORWARD,
    EDGE_BACKWARD,   /* every cycle has one, so unlinking these recalls every thread */
    EDGE_BATCH_FULL, /* never linked */
    EDGE_STALE,      /* the program's code has changed, and needs a new translation */
};

struct edge {
    uintptr_t target;
    uint8_t *displacement, *stub;
    uint8_t *_Atomic link;
    uint8_t *_Atomic destination[VERSIONS]; /* lets the dispatcher do without the lock */
    int marked_group;
    unsigned next_armed;
    uint8_t kind, version;
    bool leaves_checked_code;
    atomic_bool armed;
};

struct edges {
    unsigned count;
    atomic_uint first_armed; /* 0 ends the list */
    atomic_bool are_cut;
    struct edge *all;
    struct growing memory;
};

/* Numbers start at 1. A fragment fills in those from `count` on, then commits them. */
bool edges_make_room(struct edges *edges, unsigned count);
void edges_commit(struct edges *edges, unsigned count);

void edge_link(struct edges *edges, struct edge *edge, const struct fragment *fragment);

/* A linked backward edge of the favoured version leads to its link from now on, until the other
 * version is favoured. So a switch rewrites only the edges that have run since the last one.
 * All may overlap with any change, and edge_arm with itself. */
void edge_arm(struct edges *edges, struct edge *edge);
bool edges_favour(enum version version); /* true if the armed edges have to be disarmed */
void edges_disarm(struct edges *edges);

/* The indirect-branch look-up. The low 16 bits of the target pick a chain of landing pads,
 * each of which compares it with one address, without touching a flag. */

enum {
    LOOKUP_SLOTS = 1 << 16
};

/* Aligned to its size, so that a slot's address is the table's with the target's bits put in. */
struct lookup_table {
    _Atomic uintptr_t slots[LOOKUP_SLOTS];
};

/* For context.table. */
static inline uintptr_t lookup_base(const struct lookup_table *table)
{
    return (uintptr_t)table / sizeof(uintptr_t);
}

/* Goes to the translation of the address in r11. That and rcx are spilled. r11 carries no argument
 * and no result, so the program seldom waits for it to come back from memory. */
void emit_lookup(struct emitter *emitter);

/* Falls through, with r11 and rcx still spilled, when this address is the target. Returns its way
 * in. */
const uint8_t *emit_landing_pad(struct emitter *emitter, const struct lookup_table *table,
                                uintptr_t address);

/* Once the pad and what follows it are committed. */
void lookup_add(struct lookup_table *table, uintptr_t address, const uint8_t *pad);

/* The block map: what has been made of the program's code at each address. */

struct known_block {
    uintptr_t address;
    atomic_uint same_hash;
    uint8_t rewrites;
    bool was_forgotten;
    struct edge *first_stale[VERSIONS];
    struct fragment fragments[VERSIONS]; /* that edges lead to */
    uint8_t *_Atomic landing[VERSIONS];  /* the code of those behind a landing pad */
};

/* Blocks are numbered from 1, and 0 ends a chain. Numbers fall along every chain, so a search ends
 * even while the chains are being rebuilt. */
struct block_map {
    unsigned count;
    atomic_uint chain_count;
    atomic_uint *first;
    struct known_block *blocks;
    struct growing chain_memory, block_memory;
};

/* May be called during a change, and may then miss one. NULL if there is none. */
struct known_block *block_map_find(const struct block_map *map, uintptr_t address);

/* Finds or adds one; NULL without memory. */
struct known_block *block_map_get(struct block_map *map, uintptr_t address);

/* The blocks that start in the range, and the look-up chains that they are in. */
void block_map_forget(struct block_map *map, struct lookup_table tables[VERSIONS], uintptr_t start,
                      uintptr_t end);

/* Translations are freed a generation at a time. Only the current one grows. When it is full, its
 * links are cut, so that each thread in it soon comes to the dispatcher and moves on. It is freed
 * when none holds it any more; one that sleeps there keeps that generation alone. */

struct generation {
    struct edges edges;
    struct block_map blocks;
    struct lookup_table *tables; /* by version */
    uint64_t serial;             /* from 1; 0 while it is free */
    unsigned first_counter;      /* those below were given out in earlier generations */
    size_t bytes;
    size_t repeated_bytes; /* the part for unchanged code that an earlier one had translated */
    struct generation *older;
};

/* What a thread is in, or NULL. Only that thread changes it. */
typedef struct generation *_Atomic generation_hold;

extern struct generation *_Atomic current_generation;

/* Returns 0 or -ENOMEM. */
int generations_open(void);

/* Keeps the current one from being freed, and returns it. It may overlap with any change. */
struct generation *generation_take(generation_hold *hold);

static inline void generation_let_go(generation_hold *hold)
{
    atomic_store_explicit(hold, NULL, memory_order_release);
}

/* Cuts the links of the current one. It must be renewed before anything is added. */
void generation_give_up(void);

/* Whether the current one is given up or full. If the program mostly wants the same code again, it
 * gets more room instead. */
bool generation_is_spent(void);

/* Starts another, and gives the last one up. False without memory. */
bool generations_renew(void);

void generations_free_unless(bool (*is_held)(const struct generation *generation));
