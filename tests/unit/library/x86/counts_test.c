/* What instructions are worth. Where the CPU has no AVX-512, a SIGILL handler stands in for it. */
#include "preload/counters/software/x86/instruction.h"
#include "tests/unit/library/x86/rig.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

static uint32_t mask_registers[8];
static uint8_t vector_register[VECTOR_BYTES];

static greg_t *saved_register(ucontext_t *state, ZydisRegister name)
{
    static const int gregs[GPRS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    return &state->uc_mcontext.gregs[gregs[__builtin_ctz(register_bit(name))]];
}

/* Plays mask moves, and moves of one vector; arithmetic and gathers are only skipped. */
static void play_avx512(int number, siginfo_t *info, void *raw_state)
{
    (void)number;
    ucontext_t *state = raw_state;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    zydis.decode(&zydis.decoder, info->si_addr, ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded, operands);
    state->uc_mcontext.gregs[REG_RIP] += decoded.length;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_KMOVW || decoded.mnemonic == ZYDIS_MNEMONIC_KMOVD) {
        uint32_t kept = decoded.mnemonic == ZYDIS_MNEMONIC_KMOVW ? UINT16_MAX : UINT32_MAX;
        ZydisRegister to = operands[0].reg.value, from = operands[1].reg.value;
        if (register_bit(to))
            *saved_register(state, to) = mask_registers[from - ZYDIS_REGISTER_K0] & kept;
        else
            mask_registers[to - ZYDIS_REGISTER_K0] = *saved_register(state, from) & kept;
    } else if (decoded.mnemonic == ZYDIS_MNEMONIC_VMOVDQU32 &&
               operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
        assert_int_equal(operands[0].mem.segment, ZYDIS_REGISTER_GS);
        memcpy((char *)context_in_gs() + operands[0].mem.disp.value, vector_register,
               operands[0].size / 8);
    } else if (decoded.mnemonic == ZYDIS_MNEMONIC_VMOVDQU32) {
        memcpy(vector_register, (void *)*saved_register(state, operands[2].mem.base),
               operands[2].size / 8);
    }
}

/* Inside each test, because cmocka installs a handler of its own after the set-up. */
static void stand_in_for_avx512(void)
{
    static char stack[1 << 17];
    struct sigaction action = {.sa_sigaction = play_avx512, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    /* Past the hook, since a CPU sees the translated code as it is. */
    __typeof__(&sigaction) install = dlsym(RTLD_NEXT, "sigaction");
    assert_int_equal(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL), 0);
    assert_int_equal(install(SIGILL, &action, NULL), 0);
}

static void assert_worth(struct snippet snippet, unsigned count, enum trace_precision precision,
                         enum trace_width width)
{
    struct instruction instruction;
    instruction_decode(&instruction, (uintptr_t)snippet.start, (uintptr_t)snippet.end);
    assert_int_equal(instruction.flow, FLOW_NEXT);
    struct flops flops = flops_of(&instruction);
    assert_int_equal(flops.per_lane * flops.lanes, count);
    if (count)
        assert_int_equal(trace_flop_counter(flops.precision, flops.width),
                         trace_flop_counter(precision, width));
}

#define WORTH(text, count, precision, width) \
    assert_worth(SNIPPET(text), count, TRACE_##precision, TRACE_##width)
#define WORTHLESS(text) WORTH(text, 0, DOUBLE, SCALAR)

TEST(arithmetic_counts_its_lanes)
{
    WORTH("sqrtss xmm0, xmm1", 1, SINGLE, SCALAR);
    WORTH("vdivsd xmm0, xmm1, [rax]", 1, DOUBLE, SCALAR);
    WORTH("addsubps xmm0, xmm1", 4, SINGLE, 128_BITS);
    WORTH("vhaddpd ymm0, ymm1, ymm2", 4, DOUBLE, 256_BITS);
    WORTH("vfnmsub132sd xmm0, xmm1, xmm2", 2, DOUBLE, SCALAR);
    WORTH("vfmaddsub213ps ymm0, ymm1, ymm2", 16, SINGLE, 256_BITS);
    WORTH("vfmaddpd ymm0, ymm1, ymm2, ymm3", 8, DOUBLE, 256_BITS);
    WORTH("vfmadd231pd zmm0, zmm1, qword ptr [rax]%{1to8%}", 16, DOUBLE, 512_BITS);
    WORTH("vaddps zmm0, zmm1, zmm2, %{rz-sae%}", 16, SINGLE, 512_BITS);
    WORTH("vaddss xmm0, xmm1, xmm2, %{rz-sae%}", 1, SINGLE, SCALAR);
    WORTH("vmulpd xmm20, xmm21, xmm22", 2, DOUBLE, 128_BITS);
    WORTH("vmulph zmm0, zmm1, zmm2", 32, HALF, 512_BITS);
    WORTH("vfmaddcph ymm0, ymm1, ymm2", 8 * 8, HALF, 256_BITS);
    WORTH("vdpbf16ps zmm0, zmm1, zmm2", 16 * 4, HALF, 512_BITS);
    WORTH("vdpps ymm0, ymm1, ymm2, 0x71", 2 * (3 + 2), SINGLE, 256_BITS);
    WORTH("dppd xmm0, xmm1, 0xf1", 2 + 1, DOUBLE, 128_BITS);
    WORTH("fdivrp", 1, EXTENDED, SCALAR);
    WORTH("fimul dword ptr [rax]", 1, EXTENDED, SCALAR);
    WORTH("fsqrt", 1, EXTENDED, SCALAR);
}

static void assert_dot_product(struct snippet snippet, enum trace_dot_kind kind, unsigned count)
{
    struct instruction instruction;
    instruction_decode(&instruction, (uintptr_t)snippet.start, (uintptr_t)snippet.end);
    struct flops flops = flops_of(&instruction);
    assert_int_equal(flops.dot_kind, kind);
    assert_int_equal(flops.dot_per_lane * flops.lanes, count);
    assert_int_equal(flops.per_lane, kind == TRACE_DOT_BF16 ? flops.dot_per_lane : 0);
}

#define DOT_PRODUCT(text, kind, count) assert_dot_product(SNIPPET(text), TRACE_DOT_##kind, count)

/* Twice the products where they are accumulated. AMX multiplies 16 by K by 16 elements. */
TEST(low_precision_dot_products_count_apart)
{
    DOT_PRODUCT("vdpbf16ps ymm0, ymm1, ymm2", BF16, 2 * 16);
    DOT_PRODUCT("vpdpbusd zmm0, zmm1, [rax]", INT8, 2 * 64);
    DOT_PRODUCT("%{vex%} vpdpbusds xmm0, xmm1, xmm2", INT8, 2 * 16);
    DOT_PRODUCT("vpmaddubsw ymm0, ymm1, ymm2", INT8, 32 + 16);
    DOT_PRODUCT("vpdpwssd zmm0, zmm1, zmm2", INT16, 2 * 32);
    DOT_PRODUCT("pmaddwd mm0, mm1", INT16, 4 + 2);
    DOT_PRODUCT("tdpbf16ps tmm0, tmm1, tmm2", AMX_BF16, 2 * 16 * 32 * 16);
    DOT_PRODUCT("tdpbusd tmm0, tmm1, tmm2", AMX_INT8, 2 * 16 * 64 * 16);
}

TEST(the_rest_counts_nothing)
{
    WORTHLESS("vmaxpd ymm0, ymm1, ymm2");
    WORTHLESS("cmpltps xmm0, xmm1");
    WORTHLESS("cvtps2pd xmm0, xmm1");
    WORTHLESS("vxorps ymm0, ymm1, ymm2");
    WORTHLESS("vpaddd ymm0, ymm1, ymm2");
    WORTHLESS("vpmaxsd ymm0, ymm1, ymm2");
    WORTHLESS("rsqrtps xmm0, xmm1");
    WORTHLESS("vrcp14pd zmm0, zmm1");
    WORTHLESS("vpermt2pd zmm0, zmm1, zmm2");
    WORTHLESS("movsd xmm0, [rax]");
    WORTHLESS("add eax, ebx");
    WORTHLESS("fchs");
    WORTHLESS("fcomip st, st(1)");
}

static uint64_t flops(struct counts counts, enum trace_precision precision, enum trace_width width)
{
    return counts.value[trace_flop_counter(precision, width)];
}

TEST(masks_count_live_lanes_only)
{
    stand_in_for_avx512();
    struct counts counts = rig_check(SNIPPET(
        "mov eax, 0xf10d; kmovw k1, eax; mov ecx, 10;"
        "1: vfmadd231ps zmm0%{k1%}, zmm1, zmm2; vaddps zmm0%{k1%}%{z%}, zmm1, zmm2; vmulpd "
        "zmm3%{k1%}, zmm1, zmm2;"
        "vaddpd xmm3%{k1%}, xmm1, xmm2; vaddsd xmm3%{k1%}, xmm1, xmm2; sub ecx, 1; jnz 1b"));
    assert_int_equal(flops(counts, TRACE_SINGLE, TRACE_512_BITS), 10 * 8 * (2 + 1));
    assert_int_equal(flops(counts, TRACE_DOUBLE, TRACE_512_BITS), 10 * 3);
    assert_int_equal(flops(counts, TRACE_DOUBLE, TRACE_128_BITS), 10 * 1);
    assert_int_equal(flops(counts, TRACE_DOUBLE, TRACE_SCALAR), 10 * 1);
}

TEST(a_mask_that_changes_while_the_flags_are_live)
{
    stand_in_for_avx512();
    struct counts counts =
        rig_check(SNIPPET("mov [rsp-128], rdi; mov eax, 0x0f; mov edx, 0x01; cmp rsi, rdi; kmovw "
                          "k2, eax; vaddpd zmm0%{k2%}, zmm1, zmm2;"
                          "kmovw k2, edx; vaddpd zmm0%{k2%}, zmm1, zmm2; mov eax, 0; kmovw k2, "
                          "eax; vaddpd zmm0%{k2%}, zmm1, zmm2;"
                          "adc r8, r9; mov r10, [rsp-128]"));
    assert_int_equal(flops(counts, TRACE_DOUBLE, TRACE_512_BITS), 4 + 1);
}

enum {
    FRESH_BYTES = 1 << 20
};

/* The snippet gets fresh memory in rsi, and in its data 16 indices that are 512 apart. */
static uint64_t lines_moved(struct snippet snippet)
{
    struct cpu_state state;
    rig_load(rig_module_page, snippet);
    rig_prepare(rig_module_page, &state);
    for (int lane = 0; lane < 16; lane++)
        memcpy(rig_module_page->data + 4 * lane, &(int32_t){512 * (lane - 8)}, 4);
    char *fresh =
        mmap(NULL, FRESH_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    state.gprs[RSI] = (uintptr_t)fresh + FRESH_BYTES / 2;
    rig_new_dram_bytes();
    rig_run_translated(rig_module_page, &state, STAGE_MEASURING);
    return rig_new_dram_bytes() / CACHE_LINE_BYTES;
}

#define LINES(text) lines_moved(SNIPPET(text))

TEST(accesses_move_the_lines_that_they_touch)
{
    assert_int_equal(LINES("mov rax, [rsi]; mov rax, [rsi+8]; mov rax, [rsi+56]"), 1);
    assert_int_equal(
        LINES("mov rax, [rsi+32]; mov rax, [rsi+64]; mov rax, [rsi+128]; mov rax, [rsi+160]"), 3);
    assert_int_equal(LINES("mov rax, [rsi]; add rsi, 640; mov rax, [rsi]"), 2);
    assert_int_equal(LINES("movups xmm0, [rsi+56]"), 2);
    assert_int_equal(LINES("mov [rsi], rax"), 2);
    assert_int_equal(LINES("mov rax, [rsi]; add [rsi+8], rax"), 2);
    assert_int_equal(LINES("lea rax, [rsi]; prefetcht0 [rsi]; nop dword ptr [rsi]"), 0);
    assert_int_equal(LINES("movntps [rsi], xmm0"), 0);
    assert_int_equal(LINES("mov rax, [rsi]; movnti [rsi], rax; mov ecx, 0; mov rax, [rsi+rcx]"), 2);
    assert_int_equal(LINES("lea rdi, [rsi+65536+32]; mov ecx, 800; rep movsq"), 100 + 2 * 101);
}

/* Whether the last snippet had a loop whose later trips were not recorded. */
static bool made_a_run(void)
{
    struct run_start *start = rig_context()->meter.runs.starts;
    bool made = start->streams != 0;
    start->streams = 0;
    return made;
}

#define LOOP(before, body) LINES(before "; mov ecx, 200; 1: " body "; sub ecx, 1; jnz 1b")

TEST(a_loop_with_constant_strides_is_told_by_its_first_trips)
{
    made_a_run();
    assert_true(LOOP("", "mov rax, [rsi]; add rsi, 8") == 25 && made_a_run());
    assert_true(LOOP("", "sub rsi, 16; mov [rsi], rax") == 2 * 50 && made_a_run());
    assert_true(LOOP("", "movups xmm0, [rsi+8]; lea rsi, [rsi+16]") == 51 && made_a_run());
    assert_true(LOOP("mov edx, 192", "mov rax, [rsi]; add rsi, rdx") == 200 && made_a_run());
    assert_true(LOOP("", "movsxd rdx, ecx; shl rdx, 5; mov al, [rsi+rdx]") == 101 && made_a_run());
    assert_true(LOOP("", "lea rdx, [rsi+32]; mov al, [rdx-32]; mov rsi, rdx") == 100 &&
                made_a_run());
    assert_true(LOOP("mov [rsp-8], rsi", "mov rdx, [rsp-8]; mov al, [rdx+rcx*8-8]") == 25 &&
                made_a_run());
}

TEST(an_irregular_stream_beside_strided_ones_is_still_recorded)
{
    made_a_run();
    assert_int_equal(LOOP("lea rdi, [rsi+65536]",
                          "mov al, [rdi]; mov edx, ecx; and edx, 15; shl edx, 6; mov al, [rsi+rdx];"
                          "mov [rdi+4096], al; add rdi, 8"),
                     25 + 16 + 2 * 25);
    assert_true(made_a_run());
}

TEST(any_other_loop_is_recorded_in_full)
{
    made_a_run();
    /* The squares below 1024 fill 16 lines, and the other 169 have one each. */
    assert_int_equal(LOOP("", "mov edx, ecx; imul edx, ecx; mov al, [rsi+rdx]"), 16 + 169);
    assert_int_equal(LOOP("mov edx, 0", "mov al, [rsi+rdx]; add rdx, rcx"), 170);
    assert_int_equal(LOOP("", "mov edx, ecx; and edx, 15; shl edx, 6; mov al, [rsi+rdx]"), 16);
    assert_int_equal(LOOP("", "lea edx, [rcx*8]; movzx edx, dl; mov al, [rsi+rdx]"), 4);
    assert_int_equal(
        LOOP("mov [rsp-8], rsi", "mov rdx, [rsp-8]; mov al, [rdx]; xor qword ptr [rsp-8], 64"), 2);
    assert_false(made_a_run());
}

TEST(every_trip_of_a_run_is_counted)
{
    for (uint64_t trips = 1; trips < 400000; trips += trips < 32 ? 1 : 9 * trips) {
        struct snippet with_induction = SNIPPET("1: addsd xmm0, [rbx]; sub r8, 1; jnz 1b"),
                       without = SNIPPET("1: addsd xmm0, [rbx]; dec r8d; test r8d, r8d; jnz 1b");
        for (int i = 0; i < 2; i++) {
            struct cpu_state state;
            rig_load(rig_module_page, i ? with_induction : without);
            rig_prepare(rig_module_page, &state);
            state.gprs[R8] = trips;
            struct counts counts = rig_run_translated(rig_module_page, &state, STAGE_MEASURING);
            assert_int_equal(counts.value[TRACE_L1_BYTES], 8 * trips + 8);
            assert_int_equal(state.gprs[R8], 0);
            assert_int_equal(made_a_run(), trips > RUN_LEAST_WHOLE_TRIPS);
        }
    }
}

/* Sweeps 96,000 fresh bytes in rows of so many words. */
static bool rows_make_runs(uint64_t words)
{
    struct cpu_state state;
    rig_prepare(rig_module_page, &state);
    state.gprs[RSI] =
        (uintptr_t)mmap(NULL, FRESH_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    state.gprs[R8] = words;
    state.gprs[R9] = 12000 / words;
    rig_new_dram_bytes();
    made_a_run();
    rig_run_translated(rig_module_page, &state, STAGE_MEASURING);
    assert_int_equal(rig_new_dram_bytes(), 96000);
    return made_a_run();
}

TEST(a_loop_makes_runs_only_while_they_are_long)
{
    rig_load(rig_module_page, SNIPPET("xor eax, eax; 1: mov rcx, r8; 2: mov rax, [rsi]; add rsi, "
                                      "8; sub rcx, 1; jnz 2b; sub r9, 1; jnz 1b"));
    assert_true(rows_make_runs(10));
    assert_false(rows_make_runs(10));
    assert_false(rows_make_runs(100));
    assert_true(rows_make_runs(1000));
    assert_true(rows_make_runs(100));
    assert_true(rows_make_runs(100));
}

TEST(a_gather_touches_its_live_lanes)
{
    stand_in_for_avx512();
    if (!__builtin_cpu_supports("avx2"))
        skip();
    LINES("mov eax, [rbx]"); /* brings the indices into the caches */
    assert_int_equal(
        LINES(
            "vmovdqu ymm1, [rbx]; vpcmpeqd ymm2, ymm2, ymm2; vgatherdps ymm0, [rsi+ymm1*4], ymm2"),
        8);
    assert_int_equal(
        LINES(
            "vmovdqu xmm1, [rbx]; vpcmpeqd xmm2, xmm2, xmm2; vgatherdpd ymm0, [rsi+xmm1*8], ymm2"),
        2);
    assert_int_equal(LINES("mov eax, 0x8105; kmovw k1, eax; vmovdqu32 zmm17, [rbx]; vgatherdps "
                           "zmm0%{k1%}, [rsi+zmm17*4]"),
                     4);
    assert_int_equal(LINES("mov eax, 0xff07; kmovw k1, eax; vmovdqu32 ymm17, [rbx]; vscatterdpd "
                           "[rsi+ymm17*8]%{k1%}, zmm0"),
                     2 * 3);
}

TEST(loads_and_stores_count_their_bytes)
{
    struct counts counts =
        rig_check(SNIPPET("movzx eax, byte ptr [rbx]; add [rbx], eax; push rax; pop rdx;"
                          "movntps [rbx+64], xmm0; lea rax, [rbx]; prefetcht0 [rbx]"));
    assert_int_equal(counts.value[TRACE_L1_BYTES], 1 + 2 * 4 + 8 + 8 + 16 + 8);
    assert_int_equal(counts.value[TRACE_DRAM_BYTES], 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_counts_its_lanes),
        cmocka_unit_test(low_precision_dot_products_count_apart),
        cmocka_unit_test(the_rest_counts_nothing),
        cmocka_unit_test(masks_count_live_lanes_only),
        cmocka_unit_test(a_mask_that_changes_while_the_flags_are_live),
        cmocka_unit_test(accesses_move_the_lines_that_they_touch),
        cmocka_unit_test(a_loop_with_constant_strides_is_told_by_its_first_trips),
        cmocka_unit_test(an_irregular_stream_beside_strided_ones_is_still_recorded),
        cmocka_unit_test(any_other_loop_is_recorded_in_full),
        cmocka_unit_test(every_trip_of_a_run_is_counted),
        cmocka_unit_test(a_loop_makes_runs_only_while_they_are_long),
        cmocka_unit_test(a_gather_touches_its_live_lanes),
        cmocka_unit_test(loads_and_stores_count_their_bytes),
    };
    return cmocka_run_group_tests(tests, rig_open, NULL);
}
