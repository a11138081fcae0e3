/* How many FLOPs an instruction is. */
#ifndef UCPROF_X86_FLOPS_H
#define UCPROF_X86_FLOPS_H

#include "preload/counters/software/x86/instruction.h"
#include "preload/trace/format.h"

struct flops {
    unsigned per_lane, lanes; /* 0 for an instruction that is no arithmetic */
    enum trace_precision precision;
    enum trace_width width;
    ZydisRegister mask; /* selects the live lanes; ZYDIS_REGISTER_NONE when all are */
};

struct flops flops_of(const struct instruction *instruction);

#endif
