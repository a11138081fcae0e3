/* Writes machine code into a code buffer, and notes at each place what the program's state is
 * there. */
#pragma once

#include "preload/counters/software/block_tables.h"
#include "preload/counters/software/x86/context.h"
#include "preload/counters/software/x86/instruction.h"

#include <stdatomic.h>

/* The operands of the instructions that ucprof adds. */

struct operand {
    ZydisEncoderOperand value;
    ZydisInstructionAttributes prefix;
};

struct operand named(ZydisRegister name);
struct operand gpr(enum gpr number, unsigned bytes);
struct operand immediate(int64_t value);
/* [base + index * scale + displacement] */
struct operand memory(ZydisRegister base, ZydisRegister index, unsigned scale, int64_t displacement,
                      unsigned bytes);
/* [base + displacement] */
struct operand at_gpr(enum gpr base, int64_t displacement, unsigned bytes);
struct operand in_context(struct operand operand);
struct operand context_slot(size_t offset, unsigned bytes);

#define CONTEXT(member) \
    context_slot(offsetof(struct context, member), sizeof(((struct context *)NULL)->member))

/* Code buffers, which the code cache hands out. */

enum {
    CODE_BUFFER_BYTES = 32 << 20,
    /* No fragment needs more of either. */
    FRAGMENT_BYTES_MAX = 64 << 10,
    FRAGMENT_POINTS_MAX = 8 << 10,
};

enum point_kind {
    POINT_FIXED,   /* ucprof's code, which stands before the program's instruction at `address` */
    POINT_COPIED,  /* the program's own instructions from `address` on, byte for byte */
    POINT_IN_R11,  /* the program's next address is in r11 */
    POINT_UNKNOWN, /* the program's state cannot be told */
};

enum held_kind {
    HELD_NOTHING,
    HELD_CURSOR,    /* a spilled register is the meter's cursor */
    HELD_TRIPS,     /* a spilled register is the counter's value */
    HELD_INDUCTION, /* the program's register is yet to be added to the counter */
    HELD_LIST,      /* `counter` is the buffer's offset of several, up to a HELD_NOTHING */
};

/* The part of the meter that is in a register. */
struct held {
    uint32_t kind : 3;
    uint32_t holder : 4;
    uint32_t counter : 25;
};

/* How to recover the program's state, from this offset up to that of the next point. */
struct __attribute__((packed, aligned(8))) state_point {
    uint32_t offset : 28;
    uint32_t kind : 2;
    uint32_t records : 1; /* it is in the version of the code that records addresses */
    uint32_t checks : 1;  /* it compares the program's code with what was translated */
    uint64_t address : 48;
    uint64_t spilled : 16; /* the registers whose values are in context.spilled */
    struct held held;
};

struct code_buffer {
    uint8_t *code, *free, *end;
    struct state_point *points;
    struct growing point_memory;
    atomic_uint point_count;
    const struct generation *owner; /* NULL while it is empty */
    struct code_buffer *older;
};

static inline const struct held *held_list(const struct code_buffer *buffer, struct held held)
{
    return (const struct held *)(buffer->code + held.counter);
}

/* Emitting. */

struct emitter {
    struct code_buffer *buffer;
    uint8_t *at;
    unsigned point_count;
    /* The program's state at `at`. */
    enum point_kind kind;
    uintptr_t address;
    unsigned spilled;
    struct held held;
    bool records, checks;
    unsigned in_slots; /* registers whose spill slots are known to hold their values */
    bool failed;       /* Zydis refused an instruction */
};

void emitter_begin(struct emitter *emitter, struct code_buffer *buffer);
/* Returns false, and leaves the buffer as it was, if anything failed. */
bool emitter_commit(struct emitter *emitter);

static inline void emitter_stand_at(struct emitter *emitter, enum point_kind kind,
                                    uintptr_t address)
{
    emitter->kind = kind;
    emitter->address = address;
}

void emit_operands(struct emitter *emitter, ZydisMnemonic mnemonic, const struct operand *operands,
                   unsigned count);

#define EMIT(emitter, mnemonic, ...)                                                   \
    emit_operands(emitter, ZYDIS_MNEMONIC_##mnemonic, (struct operand[]){__VA_ARGS__}, \
                  sizeof((struct operand[]){__VA_ARGS__}) / sizeof(struct operand))

void emit_bytes(struct emitter *emitter, const void *bytes, size_t size);

/* Spills a register unless its slot has its value already; reloads those in a mask that are
 * spilled. */
void emit_spill(struct emitter *emitter, enum gpr number);
void emit_reload(struct emitter *emitter, unsigned mask);

enum {
    JUMP_ALWAYS = 16, /* beside the condition codes, 0 to 15 */
    CONDITION_NOT_BELOW = 3,
    CONDITION_NOT_SIGN = 9,
    CONDITION_NOT_LESS = 13,
};

/* Returns where the displacement is, placed so that it can be changed while threads run it. */
uint8_t *emit_jump(struct emitter *emitter, unsigned condition);
bool jump_reaches(const uint8_t *displacement, const void *destination);
const uint8_t *jump_destination(const uint8_t *displacement);
void jump_aim(uint8_t *displacement, const void *destination);

/* A short forward jump, to where emit_label is then called with the result. */
uint8_t *emit_short_jump(struct emitter *emitter, ZydisMnemonic mnemonic);
void emit_label(struct emitter *emitter, uint8_t *short_jump);

void emit_far_jump(struct emitter *emitter, uintptr_t destination);

/* Pads so that a loop of this size spans as many fetch blocks as the program's own does, if it can:
 * a copy that is placed better or worse runs at another pace, and gives a wrong time. */
void emit_loop_alignment(struct emitter *emitter, size_t size, uintptr_t native_start,
                         size_t native_size);

/* The program's instruction, with a RIP-relative operand adjusted to its new place. */
void emit_copy(struct emitter *emitter, const struct instruction *instruction);

/* The code that counts. None of it changes a flag that the program could still read. */

struct operand counter_slot(unsigned counter);

void emit_group_mark(struct emitter *emitter, unsigned group);

/* Adds 1 where the flags are dead. */
void emit_count_freely(struct emitter *emitter, unsigned counter);

/* Adds 1 anywhere, with a register that is spilled already or is reloaded at once. */
void emit_count_carefully(struct emitter *emitter, unsigned counter, enum gpr scratch);

/* See code_check.h. */
void emit_new_epoch(struct emitter *emitter);

/* Stores `sum`, a memory operand for lea, after loading the slot into the scratch register. */
void emit_add_without_flags(struct emitter *emitter, struct operand slot, enum gpr scratch,
                            struct operand sum);

/* Stores what is held and reloads every spilled register. */
void emit_release(struct emitter *emitter);
