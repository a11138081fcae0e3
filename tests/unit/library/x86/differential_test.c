/* Seeded random programs; SEED=N runs others. The reference is the CPU itself, which runs them
 * natively or step by step. */
#include "tests/unit/library/x86/random_program.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum {
    PROGRAMS = 400,
    STEPPED_PROGRAMS = 25,
    STEPS_MAX = 1 << 16,
    TRAP_FLAG = 0x100
};

/* The general registers and the instruction pointer, as a handler sees them. */
struct sighting {
    greg_t registers[REG_RIP + 1];
};

static struct sighting sightings[STEPS_MAX];
static volatile unsigned sighting_count;

static uint64_t first_seed(void)
{
    return strtoull(getenv("SEED") ?: "1", NULL, 10);
}

static void on_step(int number, siginfo_t *info, void *state)
{
    (void)number, (void)info;
    struct sighting seen;
    memcpy(&seen, ((ucontext_t *)state)->uc_mcontext.gregs, sizeof seen);
    bool inside = (uintptr_t)seen.registers[REG_RIP] - (uintptr_t)rig_module_page < RIG_CODE_BYTES;
    bool repeats =
        sighting_count && memcmp(&seen, &sightings[sighting_count - 1], sizeof seen) == 0;
    if (inside && !repeats && sighting_count < STEPS_MAX)
        sightings[sighting_count++] = seen;
}

/* Returns the instructions that were counted. */
static uint64_t run_stepping(uint64_t seed, bool translated, enum stage stage, uint64_t flags)
{
    struct cpu_state state;
    rig_seed(seed);
    rig_prepare(rig_module_page, &state);
    state.flags |= flags;
    sighting_count = 0;
    if (translated)
        return rig_run_translated(rig_module_page, &state, stage).value[TRACE_INSTRUCTIONS];
    rig_run_natively(rig_module_page, &state);
    return 0;
}

static int catch_steps(void **unused)
{
    (void)unused;
    static char stack[1 << 17];
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    return sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) |
           sigaction(SIGTRAP, &action, NULL);
}

TEST(registers_flags_and_memory_are_equal)
{
    for (uint64_t seed = first_seed(); seed < first_seed() + PROGRAMS; seed++) {
        struct page *page = seed % 4 ? rig_module_page : rig_jit_page;
        rig_seed(seed);
        random_program_write(page);
        assert_int_equal(rig_compare(page).mask >> TRACE_MISSED_CODE, 0);
    }
}

TEST(instructions_are_those_of_single_stepping)
{
    for (uint64_t seed = first_seed(); seed < first_seed() + STEPPED_PROGRAMS; seed++) {
        rig_seed(seed);
        random_program_write(rig_module_page);
        run_stepping(seed, false, STAGE_SKIPPING, TRAP_FLAG);
        unsigned instructions = 1; /* a repeated string instruction stops once for each element */
        for (unsigned i = 1; i < sighting_count; i++)
            instructions += sightings[i].registers[REG_RIP] != sightings[i - 1].registers[REG_RIP];
        assert_int_equal(run_stepping(seed, true, STAGE_SKIPPING, 0), instructions);
    }
}

/* Direct jumps leave no instruction to stop at, so the translated run sees fewer states. */
static void assert_sightings_among(const struct sighting *native, unsigned native_count)
{
    assert_true(sighting_count > native_count / 2);
    unsigned next = 0;
    for (unsigned i = 0; i < sighting_count; i++) {
        while (next < native_count && memcmp(&native[next], &sightings[i], sizeof *native) != 0)
            next++;
        assert_true(next < native_count);
    }
}

static void step_through_each_version(uint64_t seed)
{
    static struct sighting native[STEPS_MAX];
    run_stepping(seed, false, STAGE_SKIPPING, TRAP_FLAG);
    unsigned native_count = sighting_count;
    memcpy(native, sightings, native_count * sizeof *native);
    for (enum stage stage = STAGE_MEASURING; stage <= STAGE_SKIPPING; stage++) {
        /* Translating blocks signals and cannot be stepped, so a first run links all. */
        uint64_t instructions = run_stepping(seed, true, stage, 0);
        assert_int_equal(run_stepping(seed, true, stage, TRAP_FLAG), instructions);
        assert_sightings_among(native, native_count);
    }
}

TEST(a_signal_at_any_instruction_sees_a_native_state)
{
    for (uint64_t seed = first_seed(); seed < first_seed() + STEPPED_PROGRAMS; seed++) {
        rig_seed(seed);
        random_program_write(rig_module_page);
        step_through_each_version(seed);
    }
    /* Few random programs have a loop that keeps several counters in registers. */
    rig_load(rig_module_page, SNIPPET("mov ecx, 9; 1: cmp ecx, 2; jz 4f; test cl, 1; jnz 3f;"
                                      "2: dec ecx; jnz 1b; ud2; 3: add rax, [rbx]; jmp 2b; 4:"));
    step_through_each_version(1);
    /* Nor one that starts a run while it counts by an induction register. */
    rig_load(rig_module_page,
             SNIPPET("mov r8d, 24; 1: add rax, [rbx+r8*8]; sub r8, 1; jnz 1b; xor ecx, ecx"));
    step_through_each_version(1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_flags_and_memory_are_equal),
        cmocka_unit_test_setup(instructions_are_those_of_single_stepping, catch_steps),
        cmocka_unit_test_setup(a_signal_at_any_instruction_sees_a_native_state, catch_steps),
    };
    return cmocka_run_group_tests_name("sampled", tests, rig_open, NULL) +
           cmocka_run_group_tests_name("exact", tests, rig_open_exact, NULL);
}
