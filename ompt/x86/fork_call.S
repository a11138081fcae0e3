/* libomp's fork functions are variadic, so only assembly can look at their arguments and pass them
 * on. Each asks kmpc_observe_fork where to go, and jumps there with nothing changed. */

.macro OBSERVE name, conditional
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %rdx, %rsi     /* the body; every further argument is a pointer or an integer */
    mov 56(%rsp), %rdx /* the call site */
    mov $\conditional, %ecx
    call kmpc_observe_fork
    mov %rax, %r11
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    OBSERVE __kmpc_fork_call, 0
    OBSERVE __kmpc_fork_call_if, 1

    .section .note.GNU-stack, "", @progbits
