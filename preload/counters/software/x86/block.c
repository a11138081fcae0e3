#include "preload/counters/software/x86/block.h"

#include "preload/counters/software/block_tables.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"

#include <errno.h>
#include <sys/param.h>

/* Cutting code into blocks. */

enum {
    FOLLOWED_MAX = TRACE_BLOCK_SEGMENTS_MAX - 1,
    LOOKAHEAD_MAX = 32,
    ALWAYS_USED = 1 << RCX | 1 << RSP
};

/* Scratch registers come from the front: a callee keeps the others for its caller. */
static const enum gpr spare_order[] = {R11, R10, R9,  R8,  RDI, RSI, RDX,
                                       RAX, R15, R14, R13, R12, RBX, RBP};

struct usage {
    unsigned used, accesses, counters, followed;
};

/* The most accesses that it can need. */
static unsigned most_accesses(const struct instruction *instruction)
{
    unsigned accesses = 0;
    FOR_EACH_OPERAND (operand, instruction)
        if (instruction_accesses(instruction, operand))
            accesses +=
                instruction_lanes(instruction, operand) + 1 + instruction_repeats(instruction);
    return accesses;
}

static bool needs_counter(const struct instruction *instruction)
{
    ZydisRegister mask = instruction->decoded.avx.mask.reg;
    return instruction_repeats(instruction) ||
           (mask != ZYDIS_REGISTER_NONE && mask != ZYDIS_REGISTER_K0 &&
            flops_are_any(flops_of(instruction)));
}

static bool fits(struct usage *usage, const struct instruction *instruction)
{
    usage->used |= instruction->used;
    usage->accesses += most_accesses(instruction);
    usage->counters += needs_counter(instruction);
    return __builtin_popcount(usage->used) <= GPRS - 2 && usage->accesses <= BLOCK_ACCESSES_MAX &&
           usage->counters <= BLOCK_COUNTERS_MAX;
}

static bool may_follow(const struct instruction *instruction, const struct code_area *area,
                       struct usage *usage)
{
    uintptr_t target = instruction->target;
    return !area->changing && target >= area->start && target < area->end &&
           target != (uintptr_t)gate_leave && ++usage->followed <= FOLLOWED_MAX;
}

static void read_instructions(struct block *block, const struct code_area *area)
{
    struct usage usage = {.used = ALWAYS_USED, .counters = 1 + STRIDE_COUNTERS};
    while (block->length < BLOCK_INSTRUCTIONS_MAX) {
        struct instruction *instruction = &block->steps[block->length].instruction;
        instruction_decode(instruction, block->next, area->end);
        if (!fits(&usage, instruction) && block->length > 0)
            return;
        block->length++;
        enum flow flow = instruction->flow;
        bool transfers = flow == FLOW_JUMP || flow == FLOW_CALL;
        block->next = transfers ? instruction->target : instruction->next;
        block->jumped_back = flow == FLOW_JUMP && instruction->target <= instruction->address;
        if (flow > FLOW_CALL || block->jumped_back ||
            (transfers && !may_follow(instruction, area, &usage)))
            return;
    }
}

/* A loop gets a block of its own, apart from the code that leads into it. */
static void find_loop(struct block *block)
{
    const struct instruction *last = block_last(block);
    if (last->flow != FLOW_BRANCH)
        return;
    for (unsigned i = block->length; i-- > 0;) {
        if (block->steps[i].instruction.address != last->target)
            continue;
        block->loops = i == 0;
        if (i > 0) {
            block->next = last->target;
            block->length = i;
            block->leads_into_loop = true;
        }
        return;
    }
}

static bool flags_are_dead_at(uintptr_t address, const struct code_area *area)
{
    struct instruction instruction;
    for (int i = 0;
         i < LOOKAHEAD_MAX && !area->changing && address >= area->start && address < area->end;
         i++) {
        instruction_decode(&instruction, address, area->end);
        if (instruction.reads_flags || instruction.flow > FLOW_CALL)
            return false;
        if (instruction.kills_flags)
            return true;
        address = instruction.flow == FLOW_NEXT ? instruction.next : instruction.target;
    }
    return false;
}

/* Its value is taken off a counter on the way in and added on the way out, which changes flags. */
static void find_induction(struct block *block, const struct code_area *area)
{
    unsigned written = 0, written_twice = 0;
    const struct step *end = block->steps + block->length;
    for (const struct step *step = block->steps; step < end; step++) {
        written_twice |= written & step->instruction.written;
        written |= step->instruction.written;
    }
    for (const struct step *step = block->steps; step < end; step++) {
        int32_t stride = instruction_increment(&step->instruction);
        if (!stride || (step->instruction.written & written_twice))
            continue;
        if (block->steps[0].flags_dead && flags_are_dead_at(block->next, area)) {
            block->stride = stride;
            block->induction = __builtin_ctz(step->instruction.written);
        }
        return;
    }
}

static bool kills_flags_somewhere(const struct block *block)
{
    for (unsigned i = 0; i < block->length; i++)
        if (block->steps[i].instruction.kills_flags)
            return true;
    return false;
}

/* The first to spill of those that are not among `used`. There must be one. */
static enum gpr spare_register(unsigned used)
{
    const enum gpr *spare = spare_order;
    while (used & 1U << *spare)
        spare++;
    return *spare;
}

static void find_dead_flags_and_spares(struct block *block, const struct code_area *area)
{
    unsigned used = ALWAYS_USED;
    bool dead = block_last(block)->flow <= FLOW_CALL && !kills_flags_somewhere(block) &&
                flags_are_dead_at(block->next, area);
    for (struct step *step = block->steps + block->length; step-- > block->steps;) {
        dead = (dead || step->instruction.kills_flags) && !step->instruction.reads_flags;
        step->flags_dead = dead;
        used |= step->instruction.used;
    }
    block->used = used;
    block->spare[0] = spare_register(used);
    block->spare[1] = spare_register(used | 1U << block->spare[0]);
}

void block_decode(struct block *block, uintptr_t start, const struct code_area *area)
{
    block->start = block->next = start;
    block->module = area->module;
    block->length = 0;
    block->loops = block->leads_into_loop = false;
    block->stride = 0;
    read_instructions(block, area);
    find_loop(block);
    find_dead_flags_and_spares(block, area);
    if (block->loops)
        find_induction(block, area);
}

size_t block_native_size(const struct block *block)
{
    size_t size = 0;
    for (unsigned i = 0; i < block->length; i++)
        size += block->steps[i].instruction.decoded.length;
    return size;
}

/* Loops of several blocks. */

enum {
    LOOP_INSTRUCTIONS_MAX = 80,
    LOOP_SEARCH_BLOCKS_MAX = 32,
};

static bool suits_branchy_loop(const struct block *block)
{
    for (const struct step *step = block->steps; step < block->steps + block->length; step++)
        if (step->instruction.flow == FLOW_CALL || step->instruction.flow > FLOW_BRANCH ||
            needs_counter(&step->instruction))
            return false;
    return !block->loops;
}

/* Adds the blocks by which this address leads back to the head. Returns the number of its own. */
/* NOLINTNEXTLINE(misc-no-recursion): at most LOOP_BLOCKS_MAX deep */
static int search_loop(struct branchy_loop *loop, uintptr_t address, struct block *block,
                       const struct code_area *area)
{
    for (unsigned i = 0; i < loop->count; i++)
        if (loop->blocks[i].start == address)
            return i == 0 || loop->blocks[i].is_searched ? (int)i : OUT_OF_LOOP;
    if (loop->count == LOOP_BLOCKS_MAX || ++loop->searched > LOOP_SEARCH_BLOCKS_MAX ||
        address < loop->head || address >= area->end)
        return OUT_OF_LOOP;
    block_decode(block, address, area);
    if (!suits_branchy_loop(block))
        return OUT_OF_LOOP;

    unsigned number = loop->count++;
    struct loop_block *added = &loop->blocks[number];
    *added = (struct loop_block){
        .start = address,
        .next = block->next,
        .target = block_last(block)->flow == FLOW_BRANCH ? block_last(block)->target : 0,
        .used = block->used,
        .instructions = block->length,
        .bytes = block_native_size(block),
    };
    added->next_block = search_loop(loop, added->next, block, area);
    added->target_block = search_loop(loop, added->target, block, area);
    added->is_searched = true;
    if (added->next_block != OUT_OF_LOOP || added->target_block != OUT_OF_LOOP)
        return (int)number;
    loop->count = number;
    return OUT_OF_LOOP;
}

/* A way out that stays before `end` leads to a call or an inner loop, and is taken too often. */
bool branchy_loop_find(struct branchy_loop *loop, uintptr_t head, uintptr_t end,
                       struct block *scratch, const struct code_area *area)
{
    loop->head = head;
    loop->count = loop->searched = 0;
    if (search_loop(loop, head, scratch, area) == OUT_OF_LOOP)
        return false;
    unsigned used = 0, instructions = 0;
    for (const struct loop_block *at = loop->blocks; at < loop->blocks + loop->count; at++) {
        if ((at->next_block == OUT_OF_LOOP && at->next - head < end - head) ||
            (at->target_block == OUT_OF_LOOP && at->target - head < end - head))
            return false;
        used |= at->used;
        instructions += at->instructions;
    }
    if (instructions > LOOP_INSTRUCTIONS_MAX || __builtin_popcount(used) + loop->count > GPRS)
        return false;
    for (struct loop_block *at = loop->blocks; at < loop->blocks + loop->count; at++) {
        at->trips = spare_register(used);
        used |= 1U << at->trips;
    }
    return true;
}

/* What counting a block costs. */

/* In tenths of an instruction, as real code pays for them. A look-up seems cheap because it always
 * comes with a counter. */
static const struct {
    unsigned counter, careful_counter, trip_register, loop_entry, mask;
    /* The program's own indirect jump already waits for a slow prediction; its return does not. */
    unsigned jump_lookup, return_lookup;
} tenths = {56, 100, 6, 25, 100, 30, 45};

/* Reading the stamp, or else spilling and comparing, and a cycle for each word of the code. */
unsigned checking_cost(const struct block *block, bool compares_each_time)
{
    const unsigned stamp_tenths = 60, fixed_tenths = 130, word_tenths = 20;
    size_t words = (block_last(block)->next - block->start) / 8;
    return compares_each_time ? fixed_tenths + word_tenths * words : stamp_tenths;
}

unsigned register_counting_cost(void)
{
    return tenths.trip_register;
}

/* For one execution of the block's counting version, in tenths of an instruction. */
static void counting_cost(const struct block *block, uint16_t added[COST_KINDS])
{
    bool has_dead_flags = false;
    for (const struct step *step = block->steps; step < block->steps + block->length; step++) {
        has_dead_flags |= step->flags_dead;
        added[COST_BLOCK] += step->extra.counter ? tenths.mask : 0;
    }
    bool looks_up = flow_is_indirect(block_last(block)->flow);
    if (block->loops)
        added[COST_BLOCK] += block->stride ? 0 : tenths.trip_register;
    else
        added[COST_BLOCK] += has_dead_flags || looks_up ? tenths.counter : tenths.careful_counter;
    if (looks_up)
        added[COST_CALL] +=
            block_last(block)->flow == FLOW_RETURN ? tenths.return_lookup : tenths.jump_lookup;
    added[COST_LOOP] += block->leads_into_loop ? tenths.loop_entry : 0;
}

/* What a block is worth. */

bool access_is_recorded(const struct instruction *instruction, const ZydisDecodedOperand *operand,
                        bool every_access)
{
    /* A branch's own access comes after the block has stored the cursor. */
    if (!instruction_accesses(instruction, operand) || instruction->flow != FLOW_NEXT)
        return false;
    ZydisRegister base = operand->mem.base;
    bool fixed =
        operand->mem.index == ZYDIS_REGISTER_NONE &&
        (base == ZYDIS_REGISTER_NONE || base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_RSP);
    return !fixed || (every_access && base != ZYDIS_REGISTER_NONE);
}

static void add_flops(struct weight *weight, struct flops flops, unsigned lanes)
{
    weight->dot_operations[flops.dot_kind] += flops.dot_per_lane * lanes;
    weight->has_dot_products |= flops.dot_per_lane > 0;
    if (!flops.per_lane)
        return;
    unsigned kind = trace_flop_counter(flops.precision, flops.width) - TRACE_FLOPS;
    weight->flops[kind] += flops.per_lane * lanes;
    weight->flop_kinds |= 1U << kind;
}

static void add_accesses(struct weight *weight, const struct instruction *instruction,
                         bool every_access)
{
    FOR_EACH_OPERAND (operand, instruction) {
        if (!instruction_accesses(instruction, operand))
            continue;
        unsigned lanes = instruction_lanes(instruction, operand), bytes = lanes * operand->size / 8;
        bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
        bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        weight->l1_bytes += bytes * (reads + writes);
        if (instruction_streams(instruction))
            weight->streamed_bytes += bytes;
        if (access_is_recorded(instruction, operand, every_access))
            weight->accesses += lanes;
    }
}

static bool writes_register(const struct instruction *instruction, ZydisRegister name)
{
    FOR_EACH_OPERAND (operand, instruction)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    /* xrstor loads every mask without naming one. */
    return instruction->decoded.meta.category == ZYDIS_CATEGORY_XSAVE;
}

static struct weight *add_counter(struct block *block, struct step *step, ZydisRegister mask,
                                  unsigned lanes)
{
    step->extra = (struct extra_count){block->counters, mask, lanes};
    block->weights[block->counters] = (struct weight){0};
    return &block->weights[block->counters++];
}

/* Instructions under the same value of a mask share its count. */
static struct weight *mask_weight(struct block *block, struct step *step, struct flops flops)
{
    for (struct step *earlier = step; earlier-- > block->steps;) {
        if (writes_register(&earlier->instruction, flops.mask))
            break;
        if (earlier->extra.mask == flops.mask && earlier->extra.lanes == flops.lanes)
            return &block->weights[earlier->extra.counter];
    }
    return add_counter(block, step, flops.mask, flops.lanes);
}

void block_weigh(struct block *block, bool every_access)
{
    struct weight *whole = &block->weights[0];
    *whole = (struct weight){0};
    block->counters = 1;
    for (unsigned i = 0; block->stride && i < STRIDE_COUNTERS; i++)
        block->weights[block->counters++] = (struct weight){.stride = block->stride};
    for (struct step *step = block->steps; step < block->steps + block->length; step++) {
        const struct instruction *instruction = &step->instruction;
        step->extra = (struct extra_count){0};
        step->flops = step->l1_bytes = 0;
        if (instruction->flow == FLOW_UNSUPPORTED)
            continue;
        uint32_t bytes_before = whole->l1_bytes;
        whole->instructions++;
        bool repeats = instruction_repeats(instruction);
        add_accesses(repeats ? add_counter(block, step, ZYDIS_REGISTER_NONE, 0) : whole,
                     instruction, every_access);
        struct flops flops = flops_of(instruction);
        if (flops_are_any(flops) && flops.mask != ZYDIS_REGISTER_NONE)
            add_flops(mask_weight(block, step, flops), flops, 1);
        else if (flops_are_any(flops))
            add_flops(whole, flops, flops.lanes);
        step->flops = flops.mask == ZYDIS_REGISTER_NONE ? flops.per_lane * flops.lanes : 0;
        step->l1_bytes = whole->l1_bytes - bytes_before;
    }
    counting_cost(block, whole->added_tenths);
}

void block_weigh_cost_alone(struct block *block)
{
    block->counters = 1;
    block->weights[0] = (struct weight){.is_cost_alone = true};
    for (struct step *step = block->steps; step < block->steps + block->length; step++) {
        step->extra = (struct extra_count){0};
        step->flops = step->l1_bytes = 0;
    }
    counting_cost(block, block->weights[0].added_tenths);
}

/* A block's counters, and its entry in the table of shapes. */

static int32_t after_first_call(const struct block *block)
{
    for (const struct step *step = block->steps; step < block->steps + block->length; step++)
        if (step->instruction.flow == FLOW_CALL || step->instruction.flow == FLOW_INDIRECT_CALL)
            return block_distance_to(block, step->instruction.next);
    return NO_SUCCESSOR;
}

static void describe_segments(const struct block *block, struct block_shape *shape)
{
    struct block_segment *segment = &shape->segments[0];
    shape->segment_count = 1;
    for (const struct step *step = block->steps; step < block->steps + block->length; step++) {
        enum flow flow_before = step == block->steps ? FLOW_NEXT : step[-1].instruction.flow;
        if (flow_before == FLOW_JUMP || flow_before == FLOW_CALL) {
            bool is_called = segment->is_called || flow_before == FLOW_CALL;
            segment = &shape->segments[shape->segment_count++];
            segment->offset = block_distance_to(block, step->instruction.address);
            segment->is_called = is_called;
        }
        if (step->extra.counter)
            shape[step->extra.counter].segment_of_extra = shape->segment_count - 1;
        if (step->instruction.flow == FLOW_UNSUPPORTED)
            continue;
        segment->code_bytes += step->instruction.decoded.length;
        segment->instructions++;
        segment->flops += step->flops;
        segment->l1_bytes += step->l1_bytes;
    }
}

static void describe_block(const struct block *block, unsigned counter)
{
    const struct instruction *last = block_last(block);
    bool branches = last->flow == FLOW_BRANCH || last->flow == FLOW_RCX_BRANCH;
    struct block_shape *shape = &shapes[counter];
    shape->module = block->module;
    shape->start = block->start;
    shape->successors[TRACE_NEXT] =
        flow_is_indirect(last->flow) ? NO_SUCCESSOR : block_distance_to(block, block->next);
    shape->successors[TRACE_BRANCH_TARGET] =
        branches ? block_distance_to(block, last->target) : NO_SUCCESSOR;
    shape->successors[TRACE_AFTER_CALL] = after_first_call(block);
    describe_segments(block, shape);
}

/* Counters are never freed, since every thread's figures rest on them. So code that comes and goes
 * without end gets only so many blocks with their own. That is generated code, and the libraries
 * that are loaded once so many different ones have been closed. */
enum {
    PASSING_BLOCKS_MAX = 1 << 16,
    CLOSED_LIBRARIES_MAX = 64,
    FIRST_SLOT_BITS = 12,
};

struct __attribute__((packed)) counter_key {
    uint64_t key; /* 0 if it is free */
    uint32_t counter;
};

static struct counter_keys {
    unsigned count, bits;
    struct counter_key *slots;
} counter_keys;

static unsigned passing_blocks;

void block_counters_open(void)
{
    counter_keys = (struct counter_keys){0};
    passing_blocks = 0;
}

static struct counter_key *find_counter_key(uint64_t key)
{
    for (unsigned i = mix_key(key, counter_keys.bits);; i++) {
        struct counter_key *slot = &counter_keys.slots[i & ((1U << counter_keys.bits) - 1)];
        if (!slot->key || slot->key == key)
            return slot;
    }
}

static bool make_room_for_blocks(unsigned count)
{
    struct counter_keys old = counter_keys;
    if (2 * (old.count + count) <= 1U << old.bits)
        return true;
    unsigned bits = MAX(old.bits + 1, (unsigned)FIRST_SLOT_BITS);
    struct counter_key *slots = memory_map(sizeof *slots << bits);
    if (!slots)
        return false;
    counter_keys = (struct counter_keys){old.count, bits, slots};
    for (unsigned i = 0; old.slots && i < 1U << old.bits; i++)
        if (old.slots[i].key)
            *find_counter_key(old.slots[i].key) = old.slots[i];
    memory_unmap(old.slots, sizeof *slots << old.bits);
    return true;
}

int block_counters_make_room(unsigned count)
{
    unsigned all = weights_in_use() + count;
    if (all > COUNTERS_MAX)
        return -ENOSPC;
    return weights_make_room(all) && shapes_make_room(all) && make_room_for_blocks(count) ? 0
                                                                                          : -ENOMEM;
}

/* FNV-1a. */
static uint64_t add_to_key(uint64_t key, const void *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; size--; byte++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): words as bytes */
        key = (key ^ *byte) * UINT64_C(0x100000001b3);
    return key;
}

static uint64_t key_of_code(const struct block *block)
{
    const uintptr_t place[] = {block->start, (uintptr_t)block->module, block->stride};
    uint64_t key = add_to_key(1, place, sizeof place);
    for (const struct step *step = block->steps; step < block->steps + block->length; step++)
        key = add_to_key(key, step->instruction.bytes, step->instruction.decoded.length);
    return key ?: 1;
}

static uint64_t key_of_worth(const struct block *block)
{
    return add_to_key(2, block->weights, block->counters * sizeof *block->weights) ?: 1;
}

static bool is_passing(const struct module *module)
{
    unsigned closed = 0;
    for (const struct module *other = module; other; other = other->older)
        closed += !other->loaded;
    return !module || closed > CLOSED_LIBRARIES_MAX;
}

struct block_counters block_counters_find(const struct block *block)
{
    uint64_t key = key_of_code(block);
    struct counter_key *slot = find_counter_key(key);
    bool are_shared = false;
    if (!slot->key && is_passing(block->module)) {
        are_shared = passing_blocks == PASSING_BLOCKS_MAX;
        passing_blocks += !are_shared;
    }
    if (are_shared) {
        log_warning_later("the program ran more than %d different blocks of generated or reloaded "
                          "code; further ones are counted, but functions and loops do not tell "
                          "them apart: count fewer regions with UCPROF_EXCLUDE",
                          PASSING_BLOCKS_MAX);
        slot = find_counter_key(key = key_of_worth(block));
    }
    if (!slot->key) {
        *slot = (struct counter_key){key, weights_add(block->weights, block->counters)};
        counter_keys.count++;
        describe_block(block, slot->counter);
        if (are_shared)
            shapes[slot->counter].module = NULL;
    }
    return (struct block_counters){slot->counter, are_shared};
}
