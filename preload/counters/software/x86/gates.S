/* The ways between native code, translated code and the dispatcher. None of them changes a flag of
 * the program's or writes to its red zone. */
#include "preload/counters/software/x86/context.h"
#include "preload/counters/software/x86/symbols.inc"

#include <sys/syscall.h>

#define SPILLED_R11 %gs:CONTEXT_SPILLED + 8 * 11
#define SPILLED_RCX %gs:CONTEXT_SPILLED + 8
#define SAVED_RSP %gs:CONTEXT_SAVED + 8 * 4
#define SET_MASK 2
#define X87_SSE_AVX_AVX512 0xe7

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

/* Goes to the translation of the address in r11. r11 and rcx have been spilled. */
.macro LOOK_UP
    mov %gs:CONTEXT_TABLE, %rcx
    mov %r11w, %cx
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
    mov %r11, SPILLED_R11
    mov %rcx, SPILLED_RCX
    pop %r11
    .cfi_def_cfa_offset 0
    .cfi_register rip, r11
    LOOK_UP
END gate_enter

/* The translation of this function sets eax to 1 and jumps to the native `ret`. */
BEGIN gate_leave
    mov $0, %eax
    ret
END gate_leave

/* Stands for the function at r11, and has it run natively. */
BEGIN gate_service
    .rept SERVICE_STACK_WORDS
    pushq 8 * SERVICE_STACK_WORDS(%rsp)
    .cfi_adjust_cfa_offset 8
    .endr
    call *%r11
    lea 8 * SERVICE_STACK_WORDS(%rsp), %rsp
    .cfi_def_cfa_offset 8
    jmp gate_enter
END gate_service

BEGIN gate_lookup_miss
    .cfi_def_cfa_offset 0
    .cfi_undefined rip
    mov %r11, %gs:CONTEXT_TARGET
    mov SPILLED_R11, %r11
    mov SPILLED_RCX, %rcx
    movl $EXIT_LOOKUP, %gs:CONTEXT_EXIT
    jmp gate_dispatch
END gate_lookup_miss

/* Goes on if the top byte of rcx is 0. */
.macro UNLESS_SMALL label
    bswap %rcx
    movzbl %cl, %ecx
    jrcxz 1f
    jmp \label
1:
.endm

.macro COPY_KEPT_BYTES from, to
    mov $-FAST_PATH_KEPT_BYTES, %rcx
1:  .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    mov \offset(\from, %rcx), %rax
    mov %rax, \offset(\to, %rcx)
    .endr
    lea 64(%rcx), %rcx
    jrcxz 2f
    jmp 1b
2:
.endm

/* The library has no vector code, but the C library has, and so has what stands in front of it. */
.macro VECTOR_STATE instruction
    mov $X87_SSE_AVX_AVX512, %eax
    xor %edx, %edx
    \instruction CONTEXT_VECTOR_STATE(%rbx)
.endm

.macro SET_FAST_PATH_FLAGS value
    mov fast_path_flags@gottpoff(%rip), %rax
    movq \value, %fs:(%rax)
.endm

/* The dispatcher has two paths. The fast one makes no system call: it runs on the program's stack
 * as a function would, where any signal handler may interrupt it, and takes no lock. The slow one
 * does the rest, on a stack of our own, while signals wait. */
BEGIN gate_dispatch
    .cfi_undefined rip
    EACH_REGISTER SAVE
    mov %gs:CONTEXT_MINUS_STACK_LOW, %rcx
    lea (%rsp, %rcx), %rcx
    UNLESS_SMALL gate_dispatch_slow
    mov %gs:CONTEXT_MINUS_STACK_HIGH, %rcx
    lea (%rsp, %rcx), %rcx
    not %rcx
    UNLESS_SMALL gate_dispatch_slow

    mov %gs:CONTEXT_SELF, %rbx
    lea gate_dispatch_tail(%rip), %rax
    mov %rax, CONTEXT_FAST_PATH_EXIT(%rbx)
    lea -FAST_PATH_GAP_BYTES(%rsp), %rbp
    lea CONTEXT_STACK + FAST_PATH_KEPT_BYTES(%rbx), %r12
    COPY_KEPT_BYTES %rbp, %r12
    mov %rbp, %rsp
    lea -8(%rbp), %r13
    pushfq
    LABEL gate_fast_flags_pushed
    pushq $0
    popfq /* no direction flag, no alignment check */
    lea gate_dispatch(%rip), %rax
    push %rax
    /* For a garbage collector whose handler has no thunk. */
    .set slot, CONTEXT_SAVED
    .rept 16
    pushq slot(%rbx)
    .set slot, slot + 8
    .endr
    and $-16, %rsp
    VECTOR_STATE xsave64
    LABEL gate_fast_vectors_saved
    SET_FAST_PATH_FLAGS %r13
    mov %rbx, %rdi
    call dispatch_fast
    SET_FAST_PATH_FLAGS $0
    VECTOR_STATE xrstor64
    LABEL gate_fast_vectors_restored
    mov %r13, %rsp
    popfq
    LABEL gate_fast_flags_popped
    COPY_KEPT_BYTES %r12, %rbp
    mov SAVED_RSP, %rsp
    jmp *%gs:CONTEXT_FAST_PATH_EXIT

    LABEL gate_dispatch_slow
    mov %gs:CONTEXT_SELF, %rbx
    lea CONTEXT_ALL_SIGNALS(%rbx), %rsi
    lea CONTEXT_SIGNAL_MASK(%rbx), %rdx
    SET_SIGNAL_MASK
    mov %gs:CONTEXT_STACK_TOP, %rsp
    pushfq
    pushq $0
    popfq
    sub $8, %rsp
    VECTOR_STATE xsave64
    mov %rbx, %rdi
    call dispatch_slow
    VECTOR_STATE xrstor64
    add $8, %rsp
    popfq
    mov SAVED_RSP, %rsp
    lea CONTEXT_SIGNAL_MASK(%rbx), %rsi
    mov $0, %edx
    SET_SIGNAL_MASK
    LABEL gate_dispatch_tail
    EACH_REGISTER RESTORE
    .if . - gate_dispatch_tail - 16 * REGISTER_MOVE_BYTES
    .error "REGISTER_MOVE_BYTES"
    .endif
    mov %r11, SPILLED_R11 /* as after a landing pad */
    mov %rcx, SPILLED_RCX
    jmp *%gs:CONTEXT_RESUME
    LABEL gate_dispatch_end
END gate_dispatch

.macro IF_SYSCALL number, label
    lea -\number(%rax), %ecx
    jrcxz \label
.endm

/* `target` is the address after the instruction, and r11 the thunk for calls that make a thread or
 * a process. The kernel overwrites rcx and r11 anyway. A thread that blocks here has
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
    LABEL gate_syscall_natively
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
    mov %r11, SPILLED_R11
    pop %r11
    .cfi_def_cfa_offset RED_ZONE_BYTES
    .cfi_register rip, r11
    lea RED_ZONE_BYTES(%rsp), %rsp
    .cfi_def_cfa_offset 0
    mov %r11, SPILLED_RCX
    LOOK_UP
END gate_syscall

/* A new thread or process has its parent's GS, and must leave without using it. */
BEGIN gate_cloning_thunks
    .cfi_undefined rip
    .set number, 0
    .rept CLONING_THUNKS
    .balign CLONING_THUNK_BYTES
    syscall
    mov cloning_returns + 8 * number(%rip), %rcx
    jmp 1f
    .set number, number + 1
    .endr
1:  xchg %rax, %rcx
    jrcxz 2f
    xchg %rax, %rcx
    mov %r11, SPILLED_R11
    mov %rcx, SPILLED_RCX
    mov %rcx, %r11
    LOOK_UP
2:  xchg %rax, %rcx
    jmp *%rcx
END gate_cloning_thunks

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
