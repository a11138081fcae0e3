/* When to record addresses, and under a budget when to count at all.
 *
 * The windows are a pure state machine, driven by time and by the model's work. A window first
 * warms the model, until the LLC has turned over or has stopped missing. It then measures. The time
 * that windows cost the program is held to an allowance, which grows with the run: the next one
 * waits until the last is paid for. While all traffic is certain, it waits much longer. Work that
 * has never been seen need not wait, but once the allowance is overdrawn it gets only a brief
 * window, which does not finish warming.
 *
 * A program goes round, and what a pass finds in the cache was left there in the round before. So a
 * window for uncertain traffic warms for a whole round of that work, unless the LLC turns over
 * sooner, and measures for another. If it cannot afford that, the next one saves up for more. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum stage {
    STAGE_WARMING, /* what the model says may not be typical */
    STAGE_MEASURING,
    STAGE_SKIPPING,
};

/* From the start of the run. */
struct model_work {
    uint64_t accesses, fill_bytes, dirtied_bytes; /* of all threads */
    uint64_t llc_bytes;                           /* the size of the LLCs in use */
    uint64_t window_ns; /* in windows, of the thread that has spent most there */
};

struct moment {
    uint64_t ns;
    struct model_work work;
};

struct allowance {
    uint64_t first_ns, overdraft_ns;
    uint64_t ns_per_second;
    uint64_t youth_ns; /* for so long, it grows twice as fast */
    /* If not 0, windows that can wait start on multiples of this, as those of the other ranks do.
     * A rank that records holds up all that wait for it. */
    uint64_t grid_ns;
    bool is_of_budget; /* which then decides how long a window may wait for a round */
};

/* Why work that is about to begin wants a window. */
enum window_reason {
    FOR_FIRST_CALL, /* whose data is new, so that the model must warm again */
    FOR_UNSEEN,
    FOR_UNCERTAIN,
};

/* What a budget has for windows. All zeros without one. */
struct window_funds {
    uint64_t spare_ns; /* for one that could wait */
    bool are_spent;
    bool bar_brief; /* there is too little for a new one, and for one that was asked for */
};

struct schedule {
    enum stage stage;
    unsigned windows, stages; /* so far */
    uint64_t next_check_ns;
    uint64_t ready_ns; /* in a gap: from then on, uncertain work may start the next window */
    bool llc_outdated; /* what the last window left there would mislead the next */
    bool is_primed;    /* the LLC has turned over in this window */

    /* Set by the caller. */
    bool is_uncertain; /* some traffic that matters */
    bool is_in_round;  /* much of that has not been run in this stage */
    struct window_funds funds;

    struct allowance allowance;
    bool was_asked_for;
    uint64_t limit_ns;  /* what this window may cost, where it waits for a round */
    uint64_t needed_ns; /* what the next is likely to cost */
    bool was_cut_short;
    /* When the LLC last turned over, within a window or over several; else 0. */
    uint64_t turned_over_ns, turned_over_fill_bytes;
    unsigned quiet_windows; /* since then: those that measured next to no misses */
    uint64_t born_ns, least_accesses, certain_ready_ns, random;
    struct moment window_start, stage_start, last_check;
    struct moment halfway; /* the first check in the second half of a brief window, or later */
};

/* It begins with a window. */
void schedule_init(struct schedule *schedule, struct allowance allowance, uint64_t now_ns);

/* Starts a window now, or keeps the open one so for a while. */
void schedule_ask(struct schedule *schedule, enum window_reason reason, struct moment now);

/* Moves on to the next stage if it is time. */
void schedule_advance(struct schedule *schedule, struct moment now);

/* Under UCPROF_BUDGET most passes run natively, and give only their time. The rest decides which
 * are counted. */

/* What counting has cost one thread so far. */
struct spending {
    uint64_t window_ns, translating_ns;
    uint64_t counting_ns, counted_ns; /* the cost of counting for that long outside windows */
};

/* Returns 0 or -ENOMEM. */
int budget_open(uint64_t ns_per_second, bool sees_start_up, uint64_t now_ns);

struct allowance budget_for_windows(void);

/* Sets the pace from the thread that has spent most. */
struct window_funds budget_review(const struct spending *spending, uint64_t now_ns);

/* Whether to count a pass that begins now. The threads of a team get one answer, unless it changes
 * just as they start. */
bool budget_draw(unsigned call, bool is_wanted, uint64_t now_ns);

/* For more passes like one that has taken so long: counts all that begins soon, and the call's
 * scope until that phase has been counted. */
void budget_want(unsigned call, unsigned phase, uint64_t pass_ns, uint64_t now_ns);
void budget_note_counted(unsigned call, unsigned phase);

unsigned budget_group(uint64_t now_ns);

/* Whether a thread has spent so much that it cannot wait for the end of its pass. One that may not
 * come back leaves only if counting itself is too dear: translating is a debt that it can repay. */
bool budget_is_overdrawn(const struct spending *spending, bool comes_back, uint64_t now_ns);

uint64_t spending_total_ns(const struct spending *spending);
