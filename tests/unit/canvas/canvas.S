/* A library of empty text, for tests to write code into that belongs to a module. */
    .text
    .globl canvas
    .balign 4096
canvas:
    .fill 64 * 1024, 1, 0

    .section .note.GNU-stack, "", @progbits
