#include "analysis/loops/assembly.h"

#include "analysis/symbols/elf_file.h"

#include <Zydis/Zydis.h>

static bool decode(Elf *code, uint64_t address, ZydisDecodedInstruction *instruction,
                   ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t size = ZYDIS_MAX_INSTRUCTION_LENGTH; size > 0; size--) {
        const uint8_t *bytes = elf_file_bytes(code, address, size);
        if (bytes)
            return ZYAN_SUCCESS(
                ZydisDecoderDecodeFull(&decoder, bytes, size, instruction, operands));
    }
    return false;
}

/* AT&T syntax without padding, which is what compilers and objdump print. */
static ZydisFormatter make_formatter(void)
{
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, 0);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING, 0);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, 0);
    return formatter;
}

bool assembly_read(struct assembly_line *line, Elf *code, uint64_t address)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(code, address, &instruction, operands))
        return false;
    line->address = address;
    line->next = address + instruction.length;
    if ((instruction.mnemonic == ZYDIS_MNEMONIC_JMP ||
         instruction.mnemonic == ZYDIS_MNEMONIC_CALL) &&
        operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        line->next += operands[0].imm.value.u;
    ZydisFormatter formatter = make_formatter();
    return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
        &formatter, &instruction, operands, instruction.operand_count_visible, line->text,
        sizeof line->text, address, NULL));
}
