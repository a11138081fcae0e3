/* The code that appends a block's addresses to the meter's batch. It changes no flag that the
 * program could still read. */
#pragma once

#include "preload/counters/software/x86/block.h"
#include "preload/counters/software/x86/emitter.h"

/* One address to record, before its instruction runs. */
struct reference {
    const struct step *step;
    const ZydisDecodedOperand *operand;
    int64_t displacement;
    enum access_kind kind;
    unsigned epoch; /* how often the block has changed its base and index so far */
    bool needed, is_strided;
};

struct references {
    unsigned count;
    struct reference at[BLOCK_ACCESSES_MAX];
};

enum {
    RUN_TRIP_BYTES = 29 /* the most that emit_run_trip takes */
};

struct recording {
    enum gpr scratch, cursor;
    unsigned first_counter;
    unsigned done, accesses; /* the references emitted so far, and their accesses */
    struct references references;
    bool has_runs;               /* the block is a loop with constant strides */
    unsigned streams, irregular; /* as in struct run_start */
    unsigned left_out; /* the accesses that a trip no longer has, once the run has started */
    enum gpr clock;    /* if no stream is irregular */
};

void recording_prepare(struct recording *recording, const struct block *block,
                       unsigned first_counter, bool every_access);

/* Spills the two registers and loads the cursor. */
void emit_recording_open(struct emitter *emitter, const struct recording *recording);

/* Returns the jump that is taken when the batch is full. */
uint8_t *emit_room_check(struct emitter *emitter, const struct recording *recording,
                         bool flags_dead);

/* For each step in turn. */
void emit_accesses(struct emitter *emitter, struct recording *recording, const struct step *step);

/* Moves the cursor past the block's accesses. */
void emit_recording_advance(struct emitter *emitter, struct recording *recording);

/* Begins the trips that are recorded whole, which jump back to `top`. Returns the jump that is
 * taken after the last of them. */
uint8_t *emit_opening_check(struct emitter *emitter, const struct recording *recording,
                            uint8_t **top);

/* After the whole trips. Leaves only the irregular references, and the registers spilled. */
void emit_run_start(struct emitter *emitter, struct recording *recording);

/* At the top of each further trip if there are none, where the flags are dead. Returns the jump
 * that is taken when the batch is full. */
uint8_t *emit_run_trip(struct emitter *emitter, const struct recording *recording);

/* Tells the loop profiler which recorded access belongs to each memory operand. */
void describe_sites(const struct block *block, unsigned counter,
                    const struct references *references);
