/* Cuts the program's code into blocks, works out what each is worth, and gives it counters. A block
 * is a run of instructions that execute equally often. It depends on its first address alone, so
 * that both versions of the code agree on it. */
#pragma once

#include "preload/counters/software/x86/code_area.h"
#include "preload/counters/software/x86/context.h"
#include "preload/counters/software/x86/instruction.h"

enum {
    BLOCK_INSTRUCTIONS_MAX = TRACE_BLOCK_INSTRUCTIONS_MAX,
    BLOCK_BYTES_MAX = BLOCK_INSTRUCTIONS_MAX * ZYDIS_MAX_INSTRUCTION_LENGTH,
    BLOCK_COUNTERS_MAX = 8
};

/* What is added to a counter of its own, before an instruction whose work is not fixed. */
struct extra_count {
    unsigned counter;   /* counted from the block's first; 0 for none */
    ZydisRegister mask; /* its set bits among the lowest `lanes`; if none, rcx */
    unsigned lanes;
};

struct step {
    struct instruction instruction;
    bool flags_dead; /* before it */
    struct extra_count extra;
    uint32_t flops, l1_bytes; /* its part in the block's first weight */
};

struct block {
    const struct module *module;
    uintptr_t start;
    uintptr_t next; /* where control goes on, unless the last instruction takes it elsewhere */
    bool loops;     /* it ends in a branch to its own start */
    bool leads_into_loop;
    bool jumped_back;  /* it ends in a direct jump to a lower address */
    unsigned used;     /* the registers of its instructions, and always rcx and rsp */
    enum gpr spare[2]; /* two others */
    /* A loop that moves a register by the same amount each time needs no counting inside. */
    int32_t stride;
    enum gpr induction;
    unsigned length;
    struct step steps[BLOCK_INSTRUCTIONS_MAX];
    unsigned counters;
    struct weight weights[BLOCK_COUNTERS_MAX];
};

/* Follows direct calls and forward jumps within the area. */
void block_decode(struct block *block, uintptr_t start, const struct code_area *area);

static inline const struct instruction *block_last(const struct block *block)
{
    return &block->steps[block->length - 1].instruction;
}

static inline int32_t block_distance_to(const struct block *block, uintptr_t address)
{
    int64_t distance = (int64_t)(address - block->start);
    return distance == (int32_t)distance ? (int32_t)distance : NO_SUCCESSOR;
}

size_t block_native_size(const struct block *block);

enum {
    LOOP_BLOCKS_MAX = 6,
    OUT_OF_LOOP = -1,
};

/* A small loop with branches inside. Its head is the first block, and every cycle passes that. */
struct branchy_loop {
    uintptr_t head;
    unsigned count, searched;
    struct loop_block {
        uintptr_t start, next, target; /* the last is 0 without a branch */
        int next_block, target_block;  /* or OUT_OF_LOOP */
        unsigned used, instructions, bytes;
        bool is_searched;
        enum gpr trips;                                /* a register that the loop does not use */
        uint8_t *code, *jump_to_next, *jump_to_target; /* for whoever emits it */
    } blocks[LOOP_BLOCKS_MAX];
};

/* `end` is that of a jump back to the head. Returns false if there is no such loop. */
bool branchy_loop_find(struct branchy_loop *loop, uintptr_t head, uintptr_t end,
                       struct block *scratch, const struct code_area *area);

/* The work that counting adds to one execution of a block, in tenths of an instruction, where its
 * counter is in a register. */
unsigned register_counting_cost(void);

/* The same for the check of code that may be rewritten. */
unsigned checking_cost(const struct block *block, bool compares_each_time);

/* Works out what one execution is worth: fills in the block's weights and its steps' extra counts.
 */
void block_weigh(struct block *block, bool every_access);

/* The same for code that is not charged, and is worth only the cost of counting it. */
void block_weigh_cost_alone(struct block *block);

/* Whether the cache model is shown this access. Short of every_access, it is spared those at fixed
 * places and in the stack frame, which stay in L1. */
bool access_is_recorded(const struct instruction *instruction, const ZydisDecodedOperand *operand,
                        bool every_access);

/* Which counters a block has. They outlast its translations, and all copies share them, so that the
 * traffic of the copy that records speaks for the one that only counts. Calls must not overlap. */

struct block_counters {
    unsigned first;
    bool are_shared; /* with other code that is worth the same */
};

void block_counters_open(void);

/* For so many further counters, and as many blocks. Returns 0, -ENOSPC or -ENOMEM. */
int block_counters_make_room(unsigned count);

/* Of a block that has been weighed. Code that has changed is another block. */
struct block_counters block_counters_find(const struct block *block);
