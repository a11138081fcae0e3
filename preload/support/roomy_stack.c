#include "preload/support/roomy_stack.h"

#include "preload/support/memory.h"

enum {
    STACK_BYTES = 256 * 1024,
    HEADROOM_BYTES = 64, /* syscall() reads a seventh argument whether or not it was passed */
};

void roomy_stack_call(void (*function)(void *), void *argument)
{
    void *stack = memory_map(STACK_BYTES);
    if (stack)
        call_on_stack(argument, function, stack, STACK_BYTES - HEADROOM_BYTES);
    else
        function(argument);
    memory_unmap(stack, STACK_BYTES);
}
