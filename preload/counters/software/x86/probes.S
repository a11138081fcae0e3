/* Short pieces of code, each of which has much of one kind of counting's work. */
#include "preload/counters/software/x86/symbols.inc"

.macro SOME_WORK
    mov -8(%rsp), %rcx
    add %rcx, %rdx
    lea 1(%rsi), %rsi
.endm

    .text
    LABEL probes_start

BEGIN probe_blocks
1:  .rept 8
    SOME_WORK
    test %rdi, %rdi
    js 2f
    .endr
    dec %rdi
    jnz 1b
2:  ret
END probe_blocks

BEGIN probe_loops
1:  xor %eax, %eax
2:  SOME_WORK
    add $1, %rax
    cmp $12, %rax
    jne 2b
    dec %rdi
    jnz 1b
    ret
END probe_loops

BEGIN probe_calls
    lea callee(%rip), %rax
1:  call *%rax
    SOME_WORK
    call callee
    SOME_WORK
    call callee
    dec %rdi
    jnz 1b
    ret
callee:
    SOME_WORK
    ret
END probe_calls

    LABEL probes_end

    .section .note.GNU-stack, "", @progbits
