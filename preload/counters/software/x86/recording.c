#include "preload/counters/software/x86/recording.h"

#include "preload/counters/software/block_tables.h"

#include <sys/param.h>

/* Which of a block's addresses the cache model must be shown. */

static bool reference_gathers(const struct reference *reference)
{
    return reference->operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
}

static enum access_kind kind_of(const struct instruction *instruction,
                                const ZydisDecodedOperand *operand)
{
    bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (instruction_repeats(instruction))
        return writes ? ACCESS_WRITE_RANGE : ACCESS_READ_RANGE;
    if (instruction_streams(instruction))
        return ACCESS_STREAM;
    return writes ? ACCESS_WRITE : ACCESS_READ;
}

/* Scalars are taken to be aligned, and the instructions that need alignment are. */
static bool may_span_lines(const struct instruction *instruction,
                           const ZydisDecodedOperand *operand)
{
    ZydisExceptionClass class = instruction->decoded.meta.exception_class;
    bool aligned = class == ZYDIS_EXCEPTION_CLASS_SSE1 || class == ZYDIS_EXCEPTION_CLASS_SSE2 ||
                   class == ZYDIS_EXCEPTION_CLASS_AVX1 || class == ZYDIS_EXCEPTION_CLASS_E1 ||
                   class == ZYDIS_EXCEPTION_CLASS_E1NF;
    return operand->size >= 128 && !aligned && operand->mem.disp.value < INT32_MAX - operand->size;
}

static unsigned epoch_of(const ZydisDecodedOperand *operand, const unsigned writes[GPRS])
{
    unsigned epoch = 0;
    for (unsigned bits = register_bit(operand->mem.base) | register_bit(operand->mem.index); bits;
         bits &= bits - 1)
        epoch += writes[__builtin_ctz(bits)];
    return epoch;
}

static bool differ_only_in_displacement(const struct reference *a, const struct reference *b)
{
    const ZydisDecodedOperandMem *x = &a->operand->mem, *y = &b->operand->mem;
    return a->kind == b->kind && a->epoch == b->epoch && x->base == y->base &&
           x->index == y->index && x->scale == y->scale && x->segment == y->segment;
}

/* An address between two others that are at most a line apart shares a line with one of them. */
static bool is_implied(const struct references *references, const struct reference *reference)
{
    if (reference_gathers(reference) || reference->kind > ACCESS_STREAM ||
        reference->operand->mem.base == ZYDIS_REGISTER_RIP)
        return false;
    int64_t below = INT32_MAX, above = INT32_MAX;
    for (const struct reference *other = references->at; other < references->at + references->count;
         other++) {
        if (other == reference || !other->needed || !differ_only_in_displacement(other, reference))
            continue;
        int64_t distance = other->displacement - reference->displacement;
        if (distance <= 0 && -distance < below)
            below = -distance;
        if (distance >= 0 && distance < above)
            above = distance;
    }
    return below + above <= CACHE_LINE_BYTES;
}

static void find_references(struct references *references, const struct block *block,
                            bool every_access)
{
    references->count = 0;
    unsigned writes[GPRS] = {0};
    for (const struct step *step = block->steps; step < block->steps + block->length; step++) {
        const struct instruction *instruction = &step->instruction;
        FOR_EACH_OPERAND (operand, instruction) {
            if (!access_is_recorded(instruction, operand, every_access))
                continue;
            struct reference reference = {
                .step = step,
                .operand = operand,
                .displacement = operand->mem.disp.value,
                .kind = kind_of(instruction, operand),
                .epoch = epoch_of(operand, writes),
                .needed = true,
            };
            references->at[references->count++] = reference;
            reference.displacement += operand->size / 8 - 1;
            if (may_span_lines(instruction, operand))
                references->at[references->count++] = reference;
        }
        for (unsigned bits = instruction->written; bits; bits &= bits - 1)
            writes[__builtin_ctz(bits)]++;
    }
    for (unsigned i = references->count; i-- > 0 && !every_access;)
        references->at[i].needed = !is_implied(references, &references->at[i]);
}

/* Proving that the addresses in a loop of one block move by the same amount on every trip. */

/* How a value depends on the number of the trip. Arithmetic is taken not to overflow. */
enum growth {
    INVARIANT,
    LINEAR,
    UNKNOWN
};

struct value {
    enum growth growth;
    unsigned origin; /* the bit of the register whose value at the top it is, plus an invariant */
};

struct trip {
    const struct block *block;
    struct value registers[GPRS];
};

static const struct value invariant = {INVARIANT, 0}, unknown = {UNKNOWN, 0};

static struct value sum(struct value a, struct value b)
{
    return (struct value){MAX(a.growth, b.growth), a.growth == INVARIANT   ? b.origin
                                                   : b.growth == INVARIANT ? a.origin
                                                                           : 0};
}

static struct value product(struct value a, struct value b)
{
    bool is_scaled = a.growth == INVARIANT || b.growth == INVARIANT;
    return (struct value){is_scaled ? MAX(a.growth, b.growth) : UNKNOWN, 0};
}

static struct value register_value(const struct trip *trip, ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE || name == ZYDIS_REGISTER_RIP)
        return invariant;
    bool is_wide = name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15;
    return is_wide ? trip->registers[__builtin_ctz(register_bit(name))] : unknown;
}

static struct value address_value(const struct trip *trip, const ZydisDecodedOperandMem *place)
{
    struct value index = register_value(trip, place->index);
    return sum(register_value(trip, place->base),
               place->scale > 1 ? product(index, invariant) : index);
}

static int64_t offset_of(const struct instruction *instruction, const ZydisDecodedOperand *operand)
{
    bool is_relative = operand->mem.base == ZYDIS_REGISTER_RIP;
    return operand->mem.disp.value + (is_relative ? (int64_t)instruction->next : 0);
}

/* A store by way of other registers goes unnoticed, which could only misplace some traffic. */
static bool is_overwritten(const struct block *block, const struct instruction *load,
                           const ZydisDecodedOperand *loaded)
{
    for (const struct step *step = block->steps; step < block->steps + block->length; step++)
        FOR_EACH_OPERAND (stored, &step->instruction) {
            if (stored->type != ZYDIS_OPERAND_TYPE_MEMORY ||
                !(stored->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ||
                stored->mem.base != loaded->mem.base || stored->mem.index != loaded->mem.index)
                continue;
            int64_t distance = offset_of(load, loaded) - offset_of(&step->instruction, stored);
            if (distance < stored->size / 8 && -distance < loaded->size / 8)
                return true;
        }
    return false;
}

static struct value operand_value(const struct trip *trip, const struct instruction *instruction,
                                  unsigned number)
{
    const ZydisDecodedOperand *operand = &instruction->operands[number];
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return invariant;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_value(trip, operand->reg.value);
    struct value address = address_value(trip, &operand->mem);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        return address;
    return address.growth == INVARIANT && !is_overwritten(trip->block, instruction, operand)
               ? invariant
               : unknown;
}

/* Of an instruction that writes a general register. */
static struct value result_of(const struct trip *trip, const struct instruction *instruction)
{
    unsigned operands = instruction->decoded.operand_count_visible;
    if (instruction->operands[0].size < 32)
        return unknown;
#define OPERAND(number) operand_value(trip, instruction, number)
    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
    case ZYDIS_MNEMONIC_LEA:
        return OPERAND(1);
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        return OPERAND(0);
    case ZYDIS_MNEMONIC_ADD:
        return sum(OPERAND(0), OPERAND(1));
    case ZYDIS_MNEMONIC_SUB:
        return sum(OPERAND(0), product(OPERAND(1), invariant));
    case ZYDIS_MNEMONIC_NEG:
        return product(OPERAND(0), invariant);
    case ZYDIS_MNEMONIC_SHL:
        return OPERAND(1).growth == INVARIANT ? product(OPERAND(0), invariant) : unknown;
    case ZYDIS_MNEMONIC_IMUL:
        return operands > 1 ? product(OPERAND(operands - 2), OPERAND(operands - 1)) : unknown;
    default:
        return unknown;
    }
#undef OPERAND
}

static void follow_trip(struct trip *trip, struct references *references)
{
    const struct block *block = trip->block;
    struct reference *reference = references->at;
    for (const struct step *step = block->steps; step < block->steps + block->length; step++) {
        for (; reference < references->at + references->count && reference->step == step;
             reference++)
            reference->is_strided = address_value(trip, &reference->operand->mem).growth != UNKNOWN;
        unsigned written = step->instruction.written;
        struct value result = written ? result_of(trip, &step->instruction) : unknown;
        for (; written; written &= written - 1)
            trip->registers[__builtin_ctz(written)] = result;
    }
}

/* Sets `is_strided` of each reference. The first trip finds the registers that only have an
 * invariant added to them. */
static void find_strides(const struct block *block, struct references *references)
{
    struct trip trip = {.block = block};
    unsigned written = 0;
    for (unsigned i = 0; i < block->length; i++)
        written |= block->steps[i].instruction.written;
    for (enum gpr number = RAX; number < GPRS; number++)
        if (written & 1U << number)
            trip.registers[number] = (struct value){UNKNOWN, 1U << number};
    follow_trip(&trip, references);
    for (enum gpr number = RAX; number < GPRS; number++)
        if (written & 1U << number)
            trip.registers[number] =
                (struct value){trip.registers[number].origin == 1U << number ? LINEAR : UNKNOWN, 0};
    follow_trip(&trip, references);
}

/* The code that records. */

/* Returns whether runs would save much. */
static bool prepare_runs(struct recording *recording, const struct block *block)
{
    find_strides(block, &recording->references);
    unsigned streams = 0, irregular = 0;
    recording->irregular = 0;
    for (unsigned i = 0; i < recording->references.count; i++) {
        const struct reference *reference = &recording->references.at[i];
        if (reference_gathers(reference) || reference->kind > ACCESS_STREAM)
            return false;
        if (reference->needed && !reference->is_strided) {
            recording->irregular |= 1U << streams % MIXED_RUN_STREAMS_MAX;
            irregular++;
        }
        streams += reference->needed;
    }
    recording->streams = streams;
    if (irregular)
        return streams <= MIXED_RUN_STREAMS_MAX && streams > 2 * irregular;
    /* Counting takes the second spare for the trips, unless they have an induction register, and
     * the first for its further counters. */
    recording->clock = block->spare[block->stride != 0];
    return streams > 0 && streams <= RUN_STREAMS_MAX && (block->stride || block->counters == 1);
}

void recording_prepare(struct recording *recording, const struct block *block,
                       unsigned first_counter, bool every_access)
{
    recording->scratch = block->spare[0];
    recording->cursor = block->spare[1];
    recording->first_counter = first_counter;
    recording->done = recording->accesses = recording->left_out = 0;
    find_references(&recording->references, block, every_access);
    recording->has_runs = !every_access && block->loops && block->steps[0].flags_dead &&
                          prepare_runs(recording, block);
}

void emit_recording_open(struct emitter *emitter, const struct recording *recording)
{
    emit_spill(emitter, recording->scratch);
    emit_spill(emitter, recording->cursor);
    EMIT(emitter, MOV, gpr(recording->cursor, 8), CONTEXT(meter.cursor));
    emitter->held = (struct held){HELD_CURSOR, recording->cursor, 0};
}

uint8_t *emit_room_check(struct emitter *emitter, const struct recording *recording,
                         bool flags_dead)
{
    struct operand cursor = gpr(recording->cursor, 4), kept_rcx = gpr(recording->scratch, 8);
    if (flags_dead) {
        EMIT(emitter, TEST, cursor, cursor);
        uint8_t *full = emit_jump(emitter, CONDITION_NOT_SIGN);
        if (recording->left_out)
            EMIT(emitter, ADD, CONTEXT(meter.runs.clock), immediate(recording->left_out));
        return full;
    }
    /* jrcxz alone branches without flags. The cursor's fourth byte is 0 when it is not negative. */
    EMIT(emitter, MOV, kept_rcx, gpr(RCX, 8));
    emitter->kind = POINT_UNKNOWN;
    EMIT(emitter, MOV, gpr(RCX, 4), cursor);
    EMIT(emitter, BSWAP, gpr(RCX, 4));
    EMIT(emitter, MOVZX, gpr(RCX, 4), gpr(RCX, 1));
    EMIT(emitter, LEA, gpr(RCX, 4), at_gpr(RCX, -UINT8_MAX, 8));
    uint8_t *has_room = emit_short_jump(emitter, ZYDIS_MNEMONIC_JRCXZ);
    EMIT(emitter, MOV, gpr(RCX, 8), kept_rcx);
    uint8_t *full = emit_jump(emitter, JUMP_ALWAYS);
    emit_label(emitter, has_room);
    EMIT(emitter, MOV, gpr(RCX, 8), kept_rcx);
    emitter->kind = POINT_FIXED;
    return full;
}

static struct operand access_field(const struct recording *recording, size_t field, unsigned bytes)
{
    size_t batch_end = offsetof(struct context, meter.accesses[BATCH_ACCESSES]);
    return in_context(at_gpr(
        recording->cursor, batch_end + recording->accesses * sizeof(struct access) + field, bytes));
}

static void emit_access(struct emitter *emitter, struct recording *recording,
                        struct operand address, uint32_t tag)
{
    EMIT(emitter, MOV, access_field(recording, offsetof(struct access, address), 8), address);
    EMIT(emitter, MOV, access_field(recording, offsetof(struct access, tag), 4), immediate(tag));
    recording->accesses++;
}

/* Returns the register that holds the address. An FS base is left out: only distances matter. */
static struct operand emit_address(struct emitter *emitter, const struct recording *recording,
                                   const struct reference *reference, ZydisRegister index)
{
    const struct instruction *instruction = &reference->step->instruction;
    const ZydisDecodedOperandMem *place = &reference->operand->mem;
    unsigned address_bytes = instruction->decoded.address_width / 8;
    struct operand scratch = gpr(recording->scratch, 8);
    if (place->base == ZYDIS_REGISTER_RIP)
        EMIT(emitter, MOV, scratch, immediate(instruction->next + reference->displacement));
    else if (index || reference->displacement || address_bytes != 8)
        EMIT(emitter, LEA, scratch,
             memory(place->base, index, place->scale, reference->displacement, address_bytes));
    else
        return named(place->base);
    return scratch;
}

static void emit_vector_store(struct emitter *emitter, size_t offset, ZydisRegister vector,
                              bool evex)
{
    struct operand slot =
        context_slot(offset, zydis.register_bits(ZYDIS_MACHINE_MODE_LONG_64, vector) / 8);
    if (evex)
        EMIT(emitter, VMOVDQU32, slot, named(ZYDIS_REGISTER_K0), named(vector));
    else
        EMIT(emitter, VMOVDQU, slot, named(vector));
}

/* Leaves the tag in the scratch register, live if the lane is. */
static void emit_lane_tag(struct emitter *emitter, const struct recording *recording,
                          const struct reference *reference, unsigned lane, uint32_t tag)
{
    const ZydisDecodedInstruction *decoded = &reference->step->instruction.decoded;
    struct operand scratch = gpr(recording->scratch, 4);
    unsigned bit = lane;
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        EMIT(emitter, KMOVW, scratch, named(decoded->avx.mask.reg));
    } else {
        size_t lane_end =
            offsetof(struct context, gather_mask) + (lane + 1) * reference->operand->size / 8;
        EMIT(emitter, MOV, scratch, context_slot(lane_end - 4, 4));
        bit = 31;
    }
    /* BMI2 came with the first gathers. The bit goes to the top of the lower half, and from there
     * to the bottom with the upper half's zeros behind it. */
    if (bit != 31)
        EMIT(emitter, RORX, scratch, scratch, immediate(bit + 1));
    EMIT(emitter, RORX, gpr(recording->scratch, 8), gpr(recording->scratch, 8), immediate(31));
    EMIT(emitter, LEA, scratch, at_gpr(recording->scratch, tag - ACCESS_LIVE, 8));
}

static void emit_gather_accesses(struct emitter *emitter, struct recording *recording,
                                 const struct reference *reference, uint32_t tag)
{
    const struct instruction *instruction = &reference->step->instruction;
    bool evex = instruction->decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    unsigned index_bytes = instruction_index_bytes(instruction);
    size_t indices = offsetof(struct context, gather_indices);
    emit_vector_store(emitter, indices, reference->operand->mem.index, evex);
    if (!evex)
        emit_vector_store(emitter, offsetof(struct context, gather_mask),
                          instruction->operands[2].reg.value, false);
    struct operand index = gpr(recording->scratch, instruction->decoded.address_width / 8);
    for (unsigned lane = 0; lane < instruction_lanes(instruction, reference->operand); lane++) {
        struct operand slot = context_slot(indices + lane * index_bytes, index_bytes);
        if (index_bytes == 8)
            EMIT(emitter, MOV, gpr(recording->scratch, 8), slot);
        else
            EMIT(emitter, MOVSXD, gpr(recording->scratch, 8), slot);
        struct operand address = emit_address(emitter, recording, reference, index.value.reg.value);
        EMIT(emitter, MOV, access_field(recording, offsetof(struct access, address), 8), address);
        emit_lane_tag(emitter, recording, reference, lane, tag);
        EMIT(emitter, MOV, access_field(recording, offsetof(struct access, tag), 4),
             gpr(recording->scratch, 4));
        recording->accesses++;
    }
}

static void emit_range_accesses(struct emitter *emitter, struct recording *recording,
                                const struct reference *reference)
{
    unsigned counter = recording->first_counter + reference->step->extra.counter;
    unsigned element_log2 = __builtin_ctz(reference->operand->size / 8);
    emit_access(emitter, recording, immediate(0),
                access_tag(reference->kind, element_log2, counter));
    emit_access(emitter, recording, named(reference->operand->mem.base), 0);
    emit_access(emitter, recording, gpr(RCX, 8), 0);
}

void emit_accesses(struct emitter *emitter, struct recording *recording, const struct step *step)
{
    for (; recording->done < recording->references.count &&
           recording->references.at[recording->done].step == step;
         recording->done++) {
        const struct reference *reference = &recording->references.at[recording->done];
        uint32_t tag = access_tag(reference->kind, 0, recording->first_counter);
        if (reference->kind > ACCESS_STREAM)
            emit_range_accesses(emitter, recording, reference);
        else if (reference_gathers(reference))
            emit_gather_accesses(emitter, recording, reference, tag);
        else if (reference->needed)
            emit_access(emitter, recording,
                        emit_address(emitter, recording, reference, reference->operand->mem.index),
                        tag);
    }
}

void emit_recording_advance(struct emitter *emitter, struct recording *recording)
{
    EMIT(emitter, LEA, gpr(recording->cursor, 8),
         at_gpr(recording->cursor, recording->accesses * sizeof(struct access), 8));
    recording->done = recording->accesses = 0;
}

uint8_t *emit_opening_check(struct emitter *emitter, const struct recording *recording,
                            uint8_t **top)
{
    unsigned later_trips = BLOCK_ACCESSES_MAX / recording->streams - RUN_LEAST_WHOLE_TRIPS;
    unsigned trip_bytes = recording->streams * sizeof(struct access);
    size_t delay =
        offsetof(struct context, meter.runs.delays) + recording->first_counter % RUN_DELAYS;
    struct operand end = gpr(recording->scratch, 4);
    EMIT(emitter, MOVSX, end, context_slot(delay, 1));
    EMIT(emitter, AND, end, immediate(later_trips * trip_bytes));
    EMIT(emitter, LEA, end,
         memory(ZYDIS_REGISTER_RAX + recording->cursor, ZYDIS_REGISTER_RAX + recording->scratch, 1,
                RUN_LEAST_WHOLE_TRIPS * trip_bytes, 8));
    EMIT(emitter, MOV, CONTEXT(meter.runs.opening_end), end);
    *top = emitter->at;
    EMIT(emitter, CMP, gpr(recording->cursor, 4), CONTEXT(meter.runs.opening_end));
    return emit_jump(emitter, CONDITION_NOT_LESS);
}

static struct operand run_field(const struct recording *recording, size_t field)
{
    return in_context(
        at_gpr(recording->scratch, offsetof(struct context, meter.runs.starts) + field, 4));
}

void emit_run_start(struct emitter *emitter, struct recording *recording)
{
    struct operand place = gpr(recording->scratch, 4), value = gpr(recording->cursor, 4);
    EMIT(emitter, MOV, CONTEXT(meter.cursor), gpr(recording->cursor, 8));
    emitter->held = (struct held){0};
    EMIT(emitter, MOV, place, CONTEXT(meter.runs.bytes));
    EMIT(emitter, MOV, run_field(recording, offsetof(struct run_start, cursor)), value);
    EMIT(emitter, MOV, value, CONTEXT(meter.runs.clock));
    EMIT(emitter, MOV, run_field(recording, offsetof(struct run_start, clock)), value);
    EMIT(emitter, MOV, run_field(recording, offsetof(struct run_start, streams)),
         immediate(recording->streams));
    EMIT(emitter, MOV, run_field(recording, offsetof(struct run_start, irregular)),
         immediate((int32_t)recording->irregular));
    EMIT(emitter, LEA, place, at_gpr(recording->scratch, sizeof(struct run_start), 8));
    EMIT(emitter, MOV, CONTEXT(meter.runs.bytes), place);
    recording->left_out = recording->streams - __builtin_popcount(recording->irregular);
    for (unsigned i = 0; i < recording->references.count; i++)
        recording->references.at[i].needed &= !recording->references.at[i].is_strided;
    if (recording->irregular)
        return;
    recording->references.count = 0;
    if (recording->clock != recording->cursor)
        EMIT(emitter, MOV, gpr(recording->clock, 4), value);
}

uint8_t *emit_run_trip(struct emitter *emitter, const struct recording *recording)
{
    struct operand clock = gpr(recording->clock, 4);
    EMIT(emitter, CMP, clock, immediate(BATCH_RUN_ACCESSES));
    uint8_t *full = emit_jump(emitter, CONDITION_NOT_BELOW);
    EMIT(emitter, ADD, clock, immediate(recording->left_out));
    EMIT(emitter, MOV, CONTEXT(meter.runs.clock), clock);
    return full;
}

/* The sites, for the loop profiler. */

static unsigned accesses_of(const struct reference *reference)
{
    return reference_gathers(reference)
               ? instruction_lanes(&reference->step->instruction, reference->operand)
               : reference->needed;
}

static unsigned flags_of(const struct reference *reference)
{
    ZydisOperandActions actions = reference->operand->actions;
    return (actions & ZYDIS_OPERAND_ACTION_MASK_READ ? TRACE_STREAM_READS : 0) |
           (actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? TRACE_STREAM_WRITES : 0) |
           (reference->kind == ACCESS_STREAM ? TRACE_STREAM_BYPASSES : 0) |
           (reference_gathers(reference) ? TRACE_STREAM_GATHERS : 0);
}

/* An address that is implied by its neighbours is told by its distance from one of them. */
static struct access_site site_of(const struct block *block, const struct references *references,
                                  const struct reference *reference)
{
    struct access_site site = {
        .instruction = block_distance_to(block, reference->step->instruction.address),
        .bytes = reference->operand->size / 8,
        .flags = flags_of(reference),
    };
    unsigned access = 0;
    for (unsigned i = 0; i < references->count; access += accesses_of(&references->at[i++])) {
        const struct reference *other = &references->at[i];
        int64_t distance = reference->displacement - other->displacement;
        if (reference->needed ? other == reference
                              : other->needed && differ_only_in_displacement(other, reference) &&
                                    distance == (int16_t)distance) {
            site.access = access;
            site.distance = (int16_t)distance;
            break;
        }
    }
    return site;
}

void describe_sites(const struct block *block, unsigned counter,
                    const struct references *references)
{
    struct block_shape *shape = &shapes[counter];
    if (shape->accesses)
        return;
    struct access_site sites[TRACE_BLOCK_STREAMS_MAX];
    unsigned count = 0, accesses = 0;
    for (unsigned i = 0; i < references->count; i++) {
        const struct reference *reference = &references->at[i];
        accesses += accesses_of(reference);
        if (i > 0 && reference[-1].operand == reference->operand)
            continue; /* the last byte of the same access */
        if (reference->kind > ACCESS_STREAM || count == TRACE_BLOCK_STREAMS_MAX)
            return;
        sites[count++] = site_of(block, references, reference);
    }
    shapes_set_sites(shape, sites, count, accesses);
}
