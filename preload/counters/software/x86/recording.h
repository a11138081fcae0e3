/* The code that appends a block's addresses to the meter's batch. It changes no flag. */
#ifndef UCPROF_X86_RECORDING_H
#define UCPROF_X86_RECORDING_H

#include "preload/counters/software/x86/block.h"
#include "preload/counters/software/x86/emitter.h"

/* One address to record, before its instruction runs. */
struct touch {
    const struct step *step;
    const ZydisDecodedOperand *operand;
    int64_t displacement;
    enum access_kind kind;
    unsigned epoch; /* how often the block has changed its base and index so far */
    bool needed;
};

struct recording {
    enum gpr scratch, cursor;
    unsigned first_counter;
    unsigned count, done; /* touches */
    unsigned records;     /* emitted so far */
    struct touch touches[BLOCK_ACCESSES_MAX];
};

static inline bool touch_gathers(const struct touch *touch)
{
    return touch->operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
}

bool touches_differ_only_in_displacement(const struct touch *a, const struct touch *b);

/* Leaves `count` 0 if the block has nothing to record. */
void recording_plan(struct recording *recording, const struct block *block, unsigned first_counter,
                    bool every_access);

/* Borrows the two registers and loads the cursor. */
void emit_recording_open(struct emitter *emitter, const struct recording *recording);

/* Returns the jump that is taken when the batch is full. */
uint8_t *emit_room_check(struct emitter *emitter, const struct recording *recording,
                         bool flags_dead);

/* For each step in turn. */
void emit_records(struct emitter *emitter, struct recording *recording, const struct step *step);

/* Moves the cursor past the block's records. */
void emit_recording_advance(struct emitter *emitter, const struct recording *recording);

#endif
