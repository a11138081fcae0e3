/* The flop_loop functions: %rdi chains, %rsi operand, %rdx rounds.
 * The mixed_loop functions also have %rcx memory, %r8 lines, %r9 blocks.
 * Fourteen chains cover two pipes with a latency of up to seven cycles. */
#include "microbench/kernels/x86/function.inc"

#define CHAINS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13

.macro fused_round v, type, register
.irp chain, CHAINS
        vfmadd231\type %\register\()15, %\register\chain, %\register\chain
.endr
.endm

.macro split_pair v, type, register, adding, multiplying
        apply \v, add\type, %\register\()15, %\register\adding
        apply \v, mul\type, %\register\()15, %\register\multiplying
.endm

.macro split_round v, type, register
        split_pair \v, \type, \register, 0, 1
        split_pair \v, \type, \register, 2, 3
        split_pair \v, \type, \register, 4, 5
        split_pair \v, \type, \register, 6, 7
        split_pair \v, \type, \register, 8, 9
        split_pair \v, \type, \register, 10, 11
        split_pair \v, \type, \register, 12, 13
.endm

.macro fetch_chains v, register
        \v\()movaps (%rsi), %\register\()15
.irp chain, CHAINS
        \v\()movaps 64 * \chain(%rdi), %\register\chain
.endr
.endm

.macro put_back_chains v, register
.irp chain, CHAINS
        \v\()movaps %\register\chain, 64 * \chain(%rdi)
.endr
.endm

.macro flop_loop name, round, v, type, register
begin_function \name
        fetch_chains \v, \register
        .p2align 6
1:
.rept 4
        \round \v, \type, \register
.endr
        sub $4, %rdx
        ja 1b
        put_back_chains \v, \register
end_function \name, \v

begin_function mixed_\name
        fetch_chains \v, \register
        .p2align 6
1:      mov %r8, %rax
2:      \v\()movaps (%rcx), %\register\()14
        add $64, %rcx
        dec %rax
        jnz 2b
        mov %rdx, %rax
3:      \round \v, \type, \register
        dec %rax
        jnz 3b
        dec %r9
        jnz 1b
        put_back_chains \v, \register
end_function mixed_\name, \v
.endm

.macro both_precisions name, round, v, shape, register
        flop_loop \name\()_dp, \round, \v, \shape\()d, \register
        flop_loop \name\()_sp, \round, \v, \shape\()s, \register
.endm

both_precisions flops_split_scalar, split_round,  , s, xmm
both_precisions flops_split_128,    split_round,  , p, xmm
both_precisions flops_split_256,    split_round, v, p, ymm
both_precisions flops_fused_scalar, fused_round, v, s, xmm
both_precisions flops_fused_128,    fused_round, v, p, xmm
both_precisions flops_fused_256,    fused_round, v, p, ymm
both_precisions flops_fused_512,    fused_round, v, p, zmm
