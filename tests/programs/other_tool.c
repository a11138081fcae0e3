/* Somebody else's OMPT tool. It leaves a file to show that it saw a region. */
#include <fcntl.h>
#include <omp-tools.h>
#include <unistd.h>

/* The callback's arguments are of no interest. */
static void on_parallel_begin(void)
{
    close(creat("other-tool-saw-a-region", 0600));
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data)
{
    (void)device, (void)data;
    ompt_set_callback_t set_callback = (ompt_set_callback_t)lookup("ompt_set_callback");
    return set_callback(ompt_callback_parallel_begin, on_parallel_begin) == ompt_set_always;
}

static void finalize(ompt_data_t *data)
{
    (void)data;
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version, (void)runtime;
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    return &tool;
}
