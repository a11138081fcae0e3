/* The memory_loop functions: %rdi arrays, %rsi array_bytes, %rdx passes.
 * Each array has a pointer of its own, since Intel cores before Ice Lake issue an indexed store
 * through a load port. */
#include "microbench/kernels/x86/function.inc"

#define A %rax
#define B %r8
#define C %r9
#define END_OF_A %rcx

/* One vector of each pattern: `at` is its offset, `value` a free register, `ones` holds 1.0. */
.macro load v, at, value, ones
        \v\()movaps \at(A), \value
.endm

.macro load_pair v, at, value, ones
        \v\()movaps \at(A), \value
        \v\()movaps \at(B), \value
.endm

.macro update v, at, value, ones
        \v\()movaps \at(A), \value
        apply \v, addpd, \ones, \value
        \v\()movaps \value, \at(A)
.endm

.macro copy v, at, value, ones
        \v\()movaps \at(A), \value
        apply \v, addpd, \at(B), \value
        \v\()movaps \value, \at(A)
.endm

.macro triad v, at, value, ones
        \v\()movaps \at(A), \value
        apply \v, addpd, \at(B), \value
        apply \v, addpd, \at(C), \value
        \v\()movaps \value, \at(A)
.endm

.macro stream_fill v, at, value, ones
        \v\()movntps \ones, \at(A)
.endm

.macro stream_copy v, at, value, ones
        \v\()movaps \at(B), \value
        \v\()movntps \value, \at(A)
.endm

.macro stream_triad v, at, value, ones
        \v\()movaps \at(B), \value
        apply \v, addpd, \at(C), \value
        \v\()movntps \value, \at(A)
.endm

.macro memory_loop pattern, bits, v, register
begin_function memory_\pattern\()_\bits
        \v\()movaps .Lones(%rip), %\register\()15
        lea (%rdi, %rsi), END_OF_A
1:      mov %rdi, A
        mov END_OF_A, B
        lea (END_OF_A, %rsi), C
        .p2align 5
2:
.irp vector, 0, 1, 2, 3, 4, 5, 6, 7
        \pattern \v, (\vector*\bits/8), %\register\vector, %\register\()15
.endr
        add $(\bits), A /* eight vectors have as many bytes as one has bits */
        add $(\bits), B
        add $(\bits), C
        cmp END_OF_A, A
        jb 2b
        dec %rdx
        jnz 1b
        sfence
end_function memory_\pattern\()_\bits, \v
.endm

.irp pattern, load, load_pair, update, copy, triad, stream_fill, stream_copy, stream_triad
        memory_loop \pattern, 128,  , xmm
        memory_loop \pattern, 256, v, ymm
        memory_loop \pattern, 512, v, zmm
.endr

        .section .rodata
        .p2align 6
.Lones:
.rept 8
        .double 1.0
.endr
