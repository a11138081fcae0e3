/* Shared by the assembly files of this folder. */
#include <cet.h>

        .section .note.GNU-stack, "", @progbits
        .text

.macro begin_function name
        .globl \name
        .type \name, @function
        .p2align 6
\name:
        .cfi_startproc
        _CET_ENDBR
.endm

/* `v` is "v" in a function of VEX or EVEX instructions, and empty in one of SSE. */
.macro end_function name, v
.ifnb \v
        vzeroupper
.endif
        ret
        .cfi_endproc
        .size \name, . - \name
.endm

/* target = target (operation) source, in either encoding. */
.macro apply v, operation, source, target
.ifb \v
        \operation \source, \target
.else
        v\operation \source, \target, \target
.endif
.endm
