#include "preload/counters/software/x86/segment.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Every context that GS has pointed at, also before a fork: a new thread inherits its creator's. */
static struct context *_Atomic newest;
static atomic_bool can_read_base;

static uintptr_t read_base(void)
{
    uintptr_t base = 0;
    if (atomic_load_explicit(&can_read_base, memory_order_relaxed))
        __asm__ volatile("rdgsbase %0" : "=r"(base));
    else
        syscall(SYS_arch_prctl, ARCH_GET_GS, &base);
    return base;
}

static bool is_ours(uintptr_t base)
{
    for (const struct context *context = newest; context; context = context->older)
        if ((uintptr_t)context == base)
            return true;
    return false;
}

bool segment_claim(struct context *context)
{
    uintptr_t base = read_base();
    if (base == (uintptr_t)context)
        return true;
    if (base && !is_ours(base))
        return false;
    if (!is_ours((uintptr_t)context)) {
        context->older = newest;
        while (!atomic_compare_exchange_weak(&newest, &context->older, context))
            continue;
    }
    int saved_errno = errno;
    can_read_base = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    bool claimed = syscall(SYS_arch_prctl, ARCH_SET_GS, context) == 0;
    errno = saved_errno;
    return claimed;
}

struct context *segment_context(void)
{
    struct context *context;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(context) : "i"(CONTEXT_SELF));
    return context;
}
