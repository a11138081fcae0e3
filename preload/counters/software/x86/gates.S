/* The ways between native code, translated code and the dispatcher. None of them changes a flag of
 * the program's or writes to its red zone. */
#include "preload/counters/software/x86/offsets.h"

#include <sys/syscall.h>

#define SPILLED_RAX %gs:CONTEXT_SPILLED
#define SPILLED_RCX %gs:CONTEXT_SPILLED + 8
#define SAVED_RSP %gs:CONTEXT_SAVED + 8 * 4
#define SET_MASK 2
#define X87_SSE_AVX_AVX512 0xe7

.macro LABEL name
    .globl \name
    .hidden \name
\name:
.endm

.macro BEGIN name
    .p2align 4
    .type \name, @function
    LABEL \name
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro EACH_REGISTER action
    .set slot, CONTEXT_SAVED
    .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    \action %\register, slot
    .set slot, slot + 8
    .endr
.endm

.macro SAVE register, slot
    mov \register, %gs:\slot
.endm

.macro RESTORE register, slot
    mov %gs:\slot, \register
.endm

/* Goes to the translation of the address in rax. rax and rcx have been spilled. */
.macro LOOK_UP
    mov %gs:CONTEXT_TABLE, %rcx
    mov %ax, %cx
    jmp *(, %rcx, 8)
.endm

/* Installs the mask at rsi. */
.macro SET_SIGNAL_MASK
    mov $SYS_rt_sigprocmask, %eax
    mov $SET_MASK, %edi
    mov $8, %r10d
    syscall
.endm

    .text

BEGIN gate_enter
    mov %rax, SPILLED_RAX
    mov %rcx, SPILLED_RCX
    pop %rax
    .cfi_def_cfa_offset 0
    .cfi_register rip, rax
    LOOK_UP
END gate_enter

/* The translation of this function sets eax to 1 and jumps to the native `ret`. */
BEGIN gate_leave
    mov $0, %eax
    ret
END gate_leave

BEGIN gate_lookup_miss
    .cfi_def_cfa_offset 0
    .cfi_undefined rip
    mov %rax, %gs:CONTEXT_TARGET
    mov SPILLED_RAX, %rax
    mov SPILLED_RCX, %rcx
    movl $EXIT_LOOKUP, %gs:CONTEXT_EXIT
    jmp gate_dispatch
END gate_lookup_miss

/* Signals wait while the dispatcher runs, so no handler meets its stack or its locks. */
BEGIN gate_dispatch
    .cfi_undefined rip
    EACH_REGISTER SAVE
    mov %gs:CONTEXT_SELF, %rbx
    lea CONTEXT_ALL_SIGNALS(%rbx), %rsi
    lea CONTEXT_SIGNAL_MASK(%rbx), %rdx
    SET_SIGNAL_MASK
    mov %gs:CONTEXT_STACK_TOP, %rsp
    pushfq
    pushq $0
    popfq /* no direction flag, no alignment check */
    sub $8, %rsp
    mov $X87_SSE_AVX_AVX512, %eax
    xor %edx, %edx
    xsave64 CONTEXT_VECTOR_STATE(%rbx)
    mov %rbx, %rdi
    call translator_dispatch
    mov $X87_SSE_AVX_AVX512, %eax
    xor %edx, %edx
    xrstor64 CONTEXT_VECTOR_STATE(%rbx)
    add $8, %rsp
    popfq
    mov SAVED_RSP, %rsp
    lea CONTEXT_SIGNAL_MASK(%rbx), %rsi
    mov $0, %edx
    SET_SIGNAL_MASK
    LABEL gate_dispatch_tail
    EACH_REGISTER RESTORE
    jmp *%gs:CONTEXT_RESUME
    LABEL gate_dispatch_end
END gate_dispatch

.macro IF_SYSCALL number, label
    lea -\number(%rax), %ecx
    jrcxz \label
.endm

/* `target` is the address after the instruction, and r11 translated code for calls that make a
 * thread or a process. The kernel overwrites rcx and r11 anyway. A thread that blocks here has
 * unwind information that leads to the program's own code, which cancellation needs. */
BEGIN gate_syscall
    .cfi_def_cfa_offset 0
    .cfi_undefined rip
    IF_SYSCALL SYS_clone, 1f
    IF_SYSCALL SYS_clone3, 1f
    IF_SYSCALL SYS_fork, 1f
    IF_SYSCALL SYS_vfork, 1f
    IF_SYSCALL SYS_rt_sigreturn, 2f
    IF_SYSCALL SYS_arch_prctl, 2f
    jmp 3f
1:  jmp *%r11
2:  movl $MISSED_CODE, %gs:CONTEXT_MISSED
    mov %gs:CONTEXT_TARGET, %rcx
    lea -2(%rcx), %rcx
    jmp *%rcx
3:  lea -RED_ZONE_BYTES(%rsp), %rsp
    LABEL gate_syscall_lowered
    pushq %gs:CONTEXT_TARGET
    .cfi_def_cfa_offset RED_ZONE_BYTES + 8
    .cfi_offset rip, -RED_ZONE_BYTES - 8
    syscall
    LABEL gate_syscall_returned
    mov %rax, SPILLED_RAX
    pop %rax
    .cfi_def_cfa_offset RED_ZONE_BYTES
    .cfi_register rip, rax
    lea RED_ZONE_BYTES(%rsp), %rsp
    .cfi_def_cfa_offset 0
    mov %rax, SPILLED_RCX
    LOOK_UP
END gate_syscall

/* Thunk N stands for the program's Nth signal handler. */
BEGIN gate_signal_thunks
    .set number, 0
    .rept SIGNAL_THUNKS
    .balign SIGNAL_THUNK_BYTES
    mov signal_handlers + 8 * number(%rip), %rcx
    jmp signal_deliver
    .set number, number + 1
    .endr
END gate_signal_thunks

    .section .note.GNU-stack, "", @progbits
