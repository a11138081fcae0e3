#include "preload/counters/software/x86/fragment.h"

#include "preload/counters/software/x86/block.h"
#include "preload/counters/software/x86/code_check.h"
#include "preload/counters/software/x86/recording.h"
#include "preload/support/memory.h"

#include <errno.h>

/* The ways out of a fragment. Stubs and constants come after its code, off the hot path. */

enum {
    EXITS_MAX = 64,
    CONSTANTS_MAX = 128
};

struct exits {
    struct emitter *emitter;
    struct edges *edges;
    uintptr_t fragment_start;
    enum version version;
    bool is_checked;
    int marked_group;
    unsigned count, constant_count;
    struct {
        unsigned spilled;
        struct held held;
    } stubs[EXITS_MAX];
    struct {
        uint8_t *displacement;
        uintptr_t value;
    } constants[CONSTANTS_MAX];
};

/* For gates.S: where the program goes on after each cloning thunk. */
uintptr_t cloning_returns[CLONING_THUNKS];

static void exits_begin(struct exits *exits, struct emitter *emitter, struct edges *edges,
                        uintptr_t start, enum version version)
{
    exits->emitter = emitter;
    exits->edges = edges;
    exits->fragment_start = start;
    exits->version = version;
    exits->marked_group = NO_GROUP;
    exits->count = exits->constant_count = 0;
}

/* Makes an edge of a jump that was just emitted. */
static struct edge *exits_add(struct exits *exits, uint8_t *displacement, uintptr_t target)
{
    exits->stubs[exits->count].spilled = exits->emitter->spilled;
    exits->stubs[exits->count].held = exits->emitter->held;
    struct edge *edge = &exits->edges->all[exits->edges->count + exits->count++];
    bool backward = target <= exits->fragment_start && exits->version != VERSION_ANY;
    *edge = (struct edge){
        .target = target,
        .displacement = displacement,
        .marked_group = exits->marked_group,
        .kind = backward ? EDGE_BACKWARD : EDGE_FORWARD,
        .version = exits->version,
        .leaves_checked_code = exits->is_checked,
    };
    return edge;
}

static void emit_exit(struct exits *exits, unsigned condition, uintptr_t target)
{
    if (condition == JUMP_ALWAYS)
        emitter_stand_at(exits->emitter, POINT_FIXED, target);
    exits_add(exits, emit_jump(exits->emitter, condition), target);
}

/* Pushes the program's own return address. */
static void emit_push_return(struct exits *exits, const struct instruction *call)
{
    /* In one piece: a load that spans two stores cannot be forwarded from them. */
    EMIT(exits->emitter, PUSH, memory(ZYDIS_REGISTER_RIP, ZYDIS_REGISTER_NONE, 0, 0, 8));
    exits->constants[exits->constant_count].displacement = exits->emitter->at - sizeof(int32_t);
    exits->constants[exits->constant_count++].value = call->next;
}

static void emit_load_operand(struct emitter *emitter, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    const ZydisDecodedOperandMem *place = &operand->mem;
    struct operand source;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        source = named(operand->reg.value);
    } else if (place->base == ZYDIS_REGISTER_RIP) {
        EMIT(emitter, MOV, gpr(R11, 8), immediate(instruction->next + place->disp.value));
        source = at_gpr(R11, 0, 8);
    } else {
        source = memory(place->base, place->index, place->scale, place->disp.value, 8);
    }
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && place->segment == ZYDIS_REGISTER_FS)
        source.prefix = ZYDIS_ATTRIB_HAS_SEGMENT_FS;
    EMIT(emitter, MOV, gpr(R11, 8), source);
}

/* Leaves the target of an indirect jump, call or return in r11, with r11 and rcx spilled. */
static void emit_indirect_target(struct exits *exits, const struct instruction *instruction)
{
    struct emitter *emitter = exits->emitter;
    emit_spill(emitter, R11);
    emit_spill(emitter, RCX);
    if (instruction->flow != FLOW_RETURN) {
        emit_load_operand(emitter, instruction);
        if (instruction->flow == FLOW_INDIRECT_CALL)
            emit_push_return(exits, instruction);
    } else if (instruction->decoded.operand_count_visible == 0) {
        EMIT(emitter, POP, gpr(R11, 8));
    } else {
        EMIT(emitter, MOV, gpr(R11, 8), at_gpr(RSP, 0, 8));
        EMIT(emitter, LEA, gpr(RSP, 8), at_gpr(RSP, 8 + instruction->operands[0].imm.value.u, 8));
    }
    emitter_stand_at(emitter, POINT_IN_R11, 0);
}

static void emit_rcx_branch(struct exits *exits, const struct instruction *branch)
{
    struct emitter *emitter = exits->emitter;
    emit_bytes(emitter, branch->bytes, branch->decoded.length);
    uint8_t *taken = emitter->at - 1;
    emitter->address = branch->next;
    uint8_t *not_taken = emit_short_jump(emitter, ZYDIS_MNEMONIC_JMP);
    emit_label(emitter, taken);
    emit_exit(exits, JUMP_ALWAYS, branch->target);
    emit_label(emitter, not_taken);
}

/* A new thread holds no generation, so it must not start in a translation. */
static uintptr_t cloning_thunk_for(uintptr_t next)
{
    for (unsigned i = 0; i < CLONING_THUNKS; i++) {
        cloning_returns[i] = cloning_returns[i] ?: next;
        if (cloning_returns[i] == next)
            return (uintptr_t)gate_cloning_thunks + i * CLONING_THUNK_BYTES;
    }
    return (uintptr_t)gate_syscall_natively;
}

static void emit_syscall(struct emitter *emitter, const struct instruction *instruction)
{
    EMIT(emitter, MOV, gpr(RCX, 8), immediate(instruction->next));
    EMIT(emitter, MOV, CONTEXT(target), gpr(RCX, 8));
    EMIT(emitter, MOV, gpr(R11, 8), immediate(cloning_thunk_for(instruction->next)));
    EMIT(emitter, JMP, CONTEXT(syscall_gate));
}

/* Gives the thread back to the program's own code, for the rest of the span. */
static void emit_go_native(struct emitter *emitter, uintptr_t address)
{
    emitter_stand_at(emitter, POINT_FIXED, address);
    EMIT(emitter, MOV, CONTEXT(missed), immediate(TRACE_MISSED_CODE));
    emit_far_jump(emitter, address);
}

static void emit_stubs(struct exits *exits)
{
    struct emitter *emitter = exits->emitter;
    for (unsigned i = 0; i < exits->count; i++) {
        unsigned number = exits->edges->count + i;
        struct edge *edge = &exits->edges->all[number];
        edge->stub = emitter->at;
        emitter_stand_at(emitter, POINT_FIXED, edge->target);
        emitter->spilled = exits->stubs[i].spilled;
        emitter->held = exits->stubs[i].held;
        emit_release(emitter);
        EMIT(emitter, MOV, CONTEXT(exit), immediate(number));
        EMIT(emitter, JMP, CONTEXT(dispatch_gate));
    }
    for (unsigned i = 0; i < exits->constant_count; i++) {
        jump_aim(exits->constants[i].displacement, emitter->at);
        emit_bytes(emitter, &exits->constants[i].value, sizeof(uintptr_t));
    }
}

/* One block. */

/* Blocks are repeated in each fragment that falls into them, which saves jumps and costs time to
 * translate. The byte limit leaves room for the largest block. */
enum {
    CHAIN_BYTES_MAX = 4096,
    LOOP_OVERHEAD_BYTES = 8,
};

/* Too large for the dispatcher's stack. */
static struct workspace {
    bool every_access;
    struct emitter *emitter;
    struct code_area area;
    struct exits exits;
    unsigned check_count;
    struct code_check checks[CHAIN_BLOCKS_MAX];

    struct branchy_loop loop;

    /* The block in hand. */
    struct block block;
    struct recording recording;
    unsigned counter;
    bool count_pending;
} * work;

int fragments_open(bool every_access)
{
    work = memory_map(sizeof *work);
    if (!work)
        return -ENOMEM;
    work->every_access = every_access;
    return 0;
}

static void emit_add_live_lanes(struct emitter *emitter, const struct extra_count *extra,
                                unsigned counter, enum gpr scratch)
{
    enum {
        KMOVW_LANES = 16
    };
    struct operand lanes = gpr(scratch, 4);
    /* kmovd needs AVX512BW, which every CPU with more than 16 lanes has. */
    if (extra->lanes > KMOVW_LANES)
        EMIT(emitter, KMOVD, lanes, named(extra->mask));
    else
        EMIT(emitter, KMOVW, lanes, named(extra->mask));
    if (extra->lanes < KMOVW_LANES)
        EMIT(emitter, AND, lanes, immediate((1 << extra->lanes) - 1));
    EMIT(emitter, POPCNT, lanes, lanes);
    EMIT(emitter, ADD, counter_slot(counter), gpr(scratch, 8));
}

/* Adds the step's live lanes or repetitions. */
static void emit_extra_count(struct emitter *emitter, const struct step *step,
                             unsigned first_counter, enum gpr scratch)
{
    unsigned counter = first_counter + step->extra.counter;
    if (step->extra.mask == ZYDIS_REGISTER_NONE) {
        emit_add_without_flags(emitter, counter_slot(counter), scratch,
                               memory(ZYDIS_REGISTER_RAX + scratch, ZYDIS_REGISTER_RCX, 1, 0, 8));
        return;
    }
    unsigned spilled_before = emitter->spilled;
    emit_spill(emitter, scratch);
    if (!step->flags_dead) {
        EMIT(emitter, LEA, gpr(RSP, 8), at_gpr(RSP, -RED_ZONE_BYTES, 8));
        emitter->kind = POINT_UNKNOWN;
        emit_operands(emitter, ZYDIS_MNEMONIC_PUSHFQ, NULL, 0);
    }
    emit_add_live_lanes(emitter, &step->extra, counter, scratch);
    if (!step->flags_dead) {
        emit_operands(emitter, ZYDIS_MNEMONIC_POPFQ, NULL, 0);
        EMIT(emitter, LEA, gpr(RSP, 8), at_gpr(RSP, RED_ZONE_BYTES, 8));
        emitter->kind = POINT_FIXED;
    }
    emit_reload(emitter, ~spilled_before);
}

static void emit_step(const struct step *step)
{
    struct emitter *emitter = work->emitter;
    const struct instruction *instruction = &step->instruction;
    emitter_stand_at(emitter, POINT_FIXED, instruction->address);
    if (work->count_pending && step->flags_dead) {
        emit_count_freely(emitter, work->counter);
        work->count_pending = false;
    }
    if (work->area.charged && step->extra.counter)
        emit_extra_count(emitter, step, work->counter, work->block.spare[0]);
    emit_accesses(emitter, &work->recording, step);
    if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP) {
        emitter->address = instruction->next; /* padding for the program's layout, not for ours */
    } else if (instruction->flow == FLOW_NEXT) {
        emit_copy(emitter, instruction);
    } else if (instruction->flow <= FLOW_CALL) {
        if (instruction->flow == FLOW_CALL)
            emit_push_return(&work->exits, instruction);
        emitter->address = instruction->target;
    }
    if (instruction->flow <= FLOW_CALL)
        emitter->in_slots &= ~instruction->written;
}

/* Returns the top of the loop. A counter in memory would tie its iterations to one another. */
static uint8_t *emit_loop_entry(void)
{
    struct emitter *emitter = work->emitter;
    const struct block *block = &work->block;
    enum gpr trips = block->spare[1];
    work->count_pending = false;
    if (block->stride) {
        EMIT(emitter, SUB, counter_slot(work->counter + 2), gpr(block->induction, 8));
        emitter->held = (struct held){HELD_INDUCTION, block->induction, work->counter + 1};
    } else {
        emit_spill(emitter, trips);
        EMIT(emitter, MOV, gpr(trips, 8), counter_slot(work->counter));
        emitter->held = (struct held){HELD_TRIPS, trips, work->counter};
    }
    size_t size = block_native_size(block);
    size_t overhead = LOOP_OVERHEAD_BYTES + (work->recording.has_runs ? RUN_TRIP_BYTES : 0);
    emit_loop_alignment(emitter, size + overhead, block->start, size);
    uint8_t *top = emitter->at;
    if (work->recording.has_runs)
        exits_add(&work->exits, emit_run_trip(emitter, &work->recording), block->start)->kind =
            EDGE_BATCH_FULL;
    if (!block->stride)
        EMIT(emitter, LEA, gpr(trips, 8), at_gpr(trips, 1, 8));
    return top;
}

/* Returns where a loop jumps back to. */
static uint8_t *emit_block_head(void)
{
    struct emitter *emitter = work->emitter;
    const struct block *block = &work->block;
    if (work->recording.references.count == 0)
        return block->loops && work->count_pending ? emit_loop_entry() : emitter->at;
    emit_recording_open(emitter, &work->recording);
    uint8_t *top = emitter->at;
    uint8_t *full = emit_room_check(emitter, &work->recording, block->steps[0].flags_dead);
    exits_add(&work->exits, full, block->start)->kind = EDGE_BATCH_FULL;
    return top;
}

static unsigned condition_of(const struct instruction *branch)
{
    return branch->decoded.opcode & 0xf;
}

/* Records the loop's first trips, after which it is emitted without its strided addresses. Returns
 * the jump that is taken if it ends before that. */
static uint8_t *emit_run_opening(void)
{
    struct emitter *emitter = work->emitter;
    const struct block *block = &work->block;
    emit_block_head();
    uint8_t *top, *starts_run = emit_opening_check(emitter, &work->recording, &top);
    for (unsigned i = 0; i < block->length; i++)
        emit_step(&block->steps[i]);
    emit_recording_advance(emitter, &work->recording);
    jump_aim(emit_jump(emitter, condition_of(block_last(block))), top);
    struct emitter in_loop = *emitter;
    emitter->address = block->next;
    emit_release(emitter);
    uint8_t *ends_early = emit_jump(emitter, JUMP_ALWAYS);

    jump_aim(starts_run, emitter->at);
    emitter->spilled = in_loop.spilled;
    emitter->held = in_loop.held;
    emitter->address = block->start;
    work->count_pending = true;
    emit_run_start(emitter, &work->recording);
    return ends_early;
}

/* Returns whether control can fall through to the next block. */
static bool emit_block_end(uint8_t *top)
{
    struct emitter *emitter = work->emitter;
    struct exits *exits = &work->exits;
    const struct block *block = &work->block;
    const struct instruction *last = block_last(block);
    if (work->count_pending && !flow_is_indirect(last->flow))
        emit_count_carefully(emitter, work->counter, block->spare[0]);
    if (work->recording.references.count)
        emit_recording_advance(emitter, &work->recording);
    if (block->loops) {
        struct edge *edge = exits_add(exits, emit_jump(emitter, condition_of(last)), block->start);
        edge->kind = exits->version == VERSION_ANY ? EDGE_FORWARD : EDGE_BACKWARD;
        edge->link = top;
        emitter->address = block->next;
    }
    emit_release(emitter);

    if (flow_is_indirect(last->flow)) {
        emit_indirect_target(exits, last);
        if (work->count_pending)
            emit_count_carefully(emitter, work->counter, RCX);
        emit_lookup(emitter);
    } else if (last->flow == FLOW_BRANCH && !block->loops) {
        emit_exit(exits, condition_of(last), last->target);
    } else if (last->flow == FLOW_RCX_BRANCH) {
        emit_rcx_branch(exits, last);
        emitter->in_slots &= ~last->written;
    } else if (last->flow == FLOW_SYSCALL) {
        emit_syscall(emitter, last);
    } else if (last->flow == FLOW_TRAP) {
        emit_copy(emitter, last);
    } else if (last->flow == FLOW_UNSUPPORTED) {
        emit_go_native(emitter, last->address);
    }
    return !flow_is_indirect(last->flow) && last->flow != FLOW_SYSCALL &&
           last->flow != FLOW_UNSUPPORTED;
}

static void emit_mark_if_new(struct block_counters counters, struct fragment *fragment)
{
    int group = (int)(counters.first / COUNTER_GROUP);
    if (group != work->exits.marked_group)
        emit_group_mark(work->emitter, group);
    if (work->exits.marked_group == NO_GROUP) {
        fragment->group = group;
        fragment->is_repeated =
            !counters.are_shared && counters.first < current_generation->first_counter;
        fragment->past_mark = work->emitter->at;
    }
    work->exits.marked_group = group;
}

/* The runtime's work is not counted, but its look-ups take time too. */
static void prepare_runtime_block(struct fragment *fragment)
{
    struct block *block = &work->block;
    if (!work->area.module->is_runtime || !flow_is_indirect(block_last(block)->flow))
        return;
    block_weigh_cost_alone(block);
    struct block_counters counters = block_counters_find(block);
    work->counter = counters.first;
    work->count_pending = true;
    emit_mark_if_new(counters, fragment);
}

static void prepare_block(struct fragment *fragment)
{
    struct block *block = &work->block;
    emitter_stand_at(work->emitter, POINT_FIXED, block->start);
    work->recording.references.count = 0;
    work->recording.has_runs = false;
    work->count_pending = work->area.charged;
    if (!work->area.charged) {
        prepare_runtime_block(fragment);
        return;
    }

    block_weigh(block, work->every_access);
    /* A loop of one block is checked on the way in alone. */
    if (work->area.changing && !block->loops && !source_is_sampled)
        block->weights[0].added_tenths[COST_BLOCK] += checking_cost(block, block_ends_epoch(block));
    struct block_counters counters = block_counters_find(block);
    work->counter = counters.first;
    if (work->exits.version == VERSION_RECORDING) {
        recording_prepare(&work->recording, block, counters.first, work->every_access);
        if (!counters.are_shared)
            describe_sites(block, counters.first, &work->recording.references);
    }
    emit_mark_if_new(counters, fragment);
    if (work->area.changing)
        emit_check_if_due(work->emitter, &work->checks[work->check_count++], block);
}

/* A loop of several blocks. */

/* Loads the counters into their registers. The list of those stands before the way in. */
static void emit_branchy_loop_entry(struct branchy_loop *loop, struct fragment *fragment)
{
    struct emitter *emitter = work->emitter;
    static const struct held zeros[LOOP_BLOCKS_MAX + 1];
    emitter_stand_at(emitter, POINT_FIXED, loop->blocks[0].start);
    emit_bytes(emitter, zeros, -(uintptr_t)emitter->at % alignof(struct held));
    struct held *list = (struct held *)emitter->at;
    emit_bytes(emitter, zeros, (loop->count + 1) * sizeof *list);
    fragment->code = emitter->at;

    for (unsigned i = 0; i < loop->count; i++) {
        block_decode(&work->block, loop->blocks[i].start, &work->area);
        block_weigh(&work->block, work->every_access);
        struct block_counters counters = block_counters_find(&work->block);
        /* Its other copies run for a first trip at most. */
        if (!counters.are_shared)
            weights[counters.first].added_tenths[COST_BLOCK] = register_counting_cost();
        emit_mark_if_new(counters, fragment);
        list[i] = (struct held){HELD_TRIPS, loop->blocks[i].trips, counters.first};
    }
    for (const struct held *one = list + loop->count; one-- > list;) {
        emit_spill(emitter, one->holder);
        EMIT(emitter, MOV, gpr(one->holder, 8), counter_slot(one->counter));
        emitter->held = (struct held){HELD_LIST, 0, (const uint8_t *)one - emitter->buffer->code};
    }
}

static void emit_loop_exit(uintptr_t target)
{
    struct emitter *emitter = work->emitter, inside = *emitter;
    emitter_stand_at(emitter, POINT_FIXED, target);
    emit_release(emitter);
    emit_exit(&work->exits, JUMP_ALWAYS, target);
    emitter->spilled = inside.spilled;
    emitter->held = inside.held;
}

static void emit_loop_block(struct loop_block *at, int number)
{
    struct emitter *emitter = work->emitter;
    const struct block *block = &work->block;
    block_decode(&work->block, at->start, &work->area);
    block_weigh(&work->block, work->every_access);
    at->code = emitter->at;
    emitter_stand_at(emitter, POINT_FIXED, at->start);
    EMIT(emitter, LEA, gpr(at->trips, 8), at_gpr(at->trips, 1, 8));
    for (unsigned i = 0; i < block->length; i++)
        emit_step(&block->steps[i]);
    if (at->target)
        at->jump_to_target = emit_jump(emitter, condition_of(block_last(block)));
    emitter->address = at->next;
    if (at->next_block == OUT_OF_LOOP)
        emit_loop_exit(at->next);
    else if (at->next_block != number + 1)
        at->jump_to_next = emit_jump(emitter, JUMP_ALWAYS);
}

static void aim_in_loop(const struct branchy_loop *loop, uint8_t *jump, int number,
                        uintptr_t address)
{
    if (!jump)
        return;
    if (number == 0) {
        exits_add(&work->exits, jump, address)->link = loop->blocks[0].code;
    } else if (number == OUT_OF_LOOP) {
        jump_aim(jump, work->emitter->at);
        emit_loop_exit(address);
    } else {
        jump_aim(jump, loop->blocks[number].code);
    }
}

/* An addition to a counter in memory waits for the last one, which takes longer than a trip of such
 * a loop. So each block counts in a register. */
static void emit_branchy_loop(struct branchy_loop *loop, struct fragment *fragment)
{
    struct loop_block *head = loop->blocks, *last = head + loop->count - 1;
    emit_branchy_loop_entry(loop, fragment);
    /* For the trip on which no branch is taken but the last. */
    size_t size = head->bytes, overhead = LOOP_OVERHEAD_BYTES;
    for (const struct loop_block *at = head; at->next_block == at - head + 1; at++) {
        size += at[1].bytes;
        overhead += LOOP_OVERHEAD_BYTES;
    }
    emit_loop_alignment(work->emitter, size + overhead, head->start, size);

    work->count_pending = false;
    for (struct loop_block *at = head; at <= last; at++)
        emit_loop_block(at, (int)(at - head));
    for (const struct loop_block *at = head; at <= last; at++) {
        aim_in_loop(loop, at->jump_to_next, at->next_block, at->next);
        aim_in_loop(loop, at->jump_to_target, at->target_block, at->target);
    }
}

/* A chain of blocks. */

static bool closes_branchy_loop(const struct block *block)
{
    const struct instruction *last = block_last(block);
    return !block->loops && (last->flow == FLOW_BRANCH || block->jumped_back) &&
           last->target == work->exits.fragment_start;
}

static bool may_extend(unsigned blocks, const struct fragment *fragment)
{
    const struct block *block = &work->block;
    const struct code_area *area = &work->area;
    /* The code may go on where the area, as far as it was found readable, does not. */
    size_t margin = area->changing ? BLOCK_BYTES_MAX : 0;
    size_t bytes = work->emitter->at - fragment->code;
    for (unsigned i = 0; i < work->check_count; i++)
        bytes += work->checks[i].end - work->checks[i].start;
    return blocks < CHAIN_BLOCKS_MAX && bytes < CHAIN_BYTES_MAX && !block->jumped_back &&
           block_last(block)->flow != FLOW_TRAP && block->next >= area->start &&
           block->next + margin < area->end && block->next != (uintptr_t)gate_leave;
}

/* If it may be a loop, returns as soon as a block jumps back to the start, with that block's end.
 * Otherwise returns 0. */
static uintptr_t emit_chain(uintptr_t start, bool may_be_loop, struct fragment *fragment)
{
    struct block *block = &work->block;
    for (unsigned blocks = 1;; blocks++, start = block->next) {
        block_decode(block, start, &work->area);
        /* It may not have been written yet, and no check would notice when it is. */
        if (blocks > 1 && work->area.changing && block_last(block)->flow == FLOW_UNSUPPORTED) {
            emit_exit(&work->exits, JUMP_ALWAYS, start);
            return 0;
        }
        if (may_be_loop && closes_branchy_loop(block))
            return block_last(block)->next;
        if (block->loops)
            work->emitter->in_slots = 0;
        prepare_block(fragment);
        uint8_t *ends_early = work->recording.has_runs ? emit_run_opening() : NULL;
        uint8_t *top = emit_block_head();
        for (unsigned i = 0; i < block->length; i++)
            emit_step(&block->steps[i]);
        if (!emit_block_end(top))
            return 0;
        if (ends_early)
            jump_aim(ends_early, work->emitter->at);
        if (!may_extend(blocks, fragment)) {
            emit_exit(&work->exits, JUMP_ALWAYS, block->next);
            return 0;
        }
    }
}

static void start_over(const struct emitter *at_start)
{
    *work->emitter = *at_start;
    exits_begin(&work->exits, work->emitter, work->exits.edges, work->exits.fragment_start,
                work->exits.version);
}

static void emit_loop_or_chain(uintptr_t start, struct fragment *fragment)
{
    const struct emitter at_start = *work->emitter;
    const struct fragment unchanged = *fragment;
    bool follows_pad = at_start.at != at_start.buffer->free;
    uintptr_t end = emit_chain(
        start, work->exits.version == VERSION_COUNTING && !work->area.changing && !follows_pad,
        fragment);
    if (!end)
        return;
    start_over(&at_start);
    if (branchy_loop_find(&work->loop, start, end, &work->block, &work->area)) {
        emit_branchy_loop(&work->loop, fragment);
        if (!work->emitter->failed) /* a far operand may have found no register */
            return;
        start_over(&at_start);
    }
    *fragment = unchanged;
    emit_chain(start, false, fragment);
}

/* Skips the native function's `mov $0, %eax`. */
static void emit_leave(struct emitter *emitter)
{
    enum {
        MOV_EAX_BYTES = 5
    };
    emitter_stand_at(emitter, POINT_UNKNOWN, 0);
    EMIT(emitter, MOV, gpr(RAX, 4), immediate(1));
    emit_far_jump(emitter, (uintptr_t)gate_leave + MOV_EAX_BYTES);
}

/* r11 is free where a function begins. */
static void emit_service_call(struct emitter *emitter, uintptr_t function)
{
    emitter_stand_at(emitter, POINT_FIXED, function);
    EMIT(emitter, MOV, gpr(R11, 8), immediate(function));
    emitter->kind = POINT_UNKNOWN;
    emit_far_jump(emitter, (uintptr_t)gate_service);
}

int fragment_translate(struct emitter *emitter, uintptr_t start, const struct code_area *area,
                       enum version version, struct fragment *fragment)
{
    struct edges *edges = &current_generation->edges;
    if (!edges_make_room(edges, EXITS_MAX))
        return -ENOMEM;
    work->emitter = emitter;
    work->area = *area;
    work->check_count = 0;
    emitter->records = area->charged && version == VERSION_RECORDING;
    exits_begin(&work->exits, emitter, edges, start, area->charged ? version : VERSION_ANY);
    work->exits.is_checked = area->changing;
    struct fragment made = {.code = emitter->at,
                            .past_mark = emitter->at,
                            .group = NO_GROUP,
                            .charged = area->charged,
                            .is_checked = area->changing};
    if (start == (uintptr_t)gate_leave)
        emit_leave(emitter);
    else if (code_area_has_service_at(area, start))
        emit_service_call(emitter, start);
    else
        emit_loop_or_chain(start, &made);
    work->exits.marked_group = NO_GROUP;
    emitter->in_slots = 0;
    for (const struct code_check *at = work->checks; at < work->checks + work->check_count; at++)
        exits_add(&work->exits, emit_code_check(emitter, at), at->start)->kind = EDGE_STALE;
    emit_stubs(&work->exits);
    if (!emitter_commit(emitter))
        return -EINVAL;
    edges_commit(edges, work->exits.count);
    *fragment = made;
    return 0;
}
