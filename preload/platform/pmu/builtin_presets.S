        .section .rodata
        .globl builtin_presets
        .hidden builtin_presets
builtin_presets:
        .incbin "preload/platform/pmu/presets.txt"
        .byte 0

        .section .note.GNU-stack, "", %progbits
