/* rig_call(code, state): loads the state, calls the code and stores the state. */
#define FLAGS 128
#define VECTORS 192
#define MASK 0xe7

    .bss
    .balign 64
own_vectors: .skip 4096
own_rsp: .skip 8
code: .skip 8
state: .skip 8
result_rdi: .skip 8

    .text
    .globl rig_call
rig_call:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, own_rsp(%rip)
    mov %rdi, code(%rip)
    mov %rsi, state(%rip)
    mov %rsi, %rdi
    mov $MASK, %eax
    xor %edx, %edx
    xsave64 own_vectors(%rip)
    xrstor64 VECTORS(%rdi)
    pushq FLAGS(%rdi)
    popfq
    .set slot, 0
    .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rax, r8, r9, r10, r11, r12, r13, r14, r15
    mov slot(%rdi), %\register
    .set slot, slot + 8
    .endr
    mov (%rdi), %rax
    mov 56(%rdi), %rdi
    call *code(%rip)
    mov %rdi, result_rdi(%rip)
    mov state(%rip), %rdi
    .set slot, 0
    .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rax, r8, r9, r10, r11, r12, r13, r14, r15
    mov %\register, slot(%rdi)
    .set slot, slot + 8
    .endr
    mov result_rdi(%rip), %rax
    mov %rax, 56(%rdi)
    mov own_rsp(%rip), %rsp
    pushfq
    popq FLAGS(%rdi)
    pushq $0
    popfq
    mov $MASK, %eax
    xor %edx, %edx
    xsave64 VECTORS(%rdi)
    xrstor64 own_vectors(%rip)
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

    .section .note.GNU-stack, "", @progbits
