#include "analysis/trace/walk.h"

#include "analysis/trace/folder.h"

#include <stdlib.h>
#include <sys/stat.h>

void trace_files_add(struct text_list *files, const char *path)
{
    if (trace_folder_list(path, files) < 0)
        text_list_add(files, "%s", path);
}

FILE *trace_open_again(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
}

static bool visit_file(const char *path, summary_visitor *visit, void *context)
{
    FILE *file = trace_open_again(path);
    if (!file)
        return false;
    struct trace_summary summary;
    struct failure ignored;
    int result = trace_summarize(&summary, file, path, &ignored);
    fclose(file);
    if (result < 0)
        return false;
    visit(context, path, &summary);
    trace_summary_free(&summary);
    return true;
}

size_t trace_walk(const char *path, summary_visitor *visit, void *context)
{
    struct text_list files = {0};
    trace_files_add(&files, path);
    size_t passed_over = 0;
    for (size_t i = 0; i < files.count; i++)
        passed_over += !visit_file(files.items[i], visit, context);
    text_list_free(&files);
    return passed_over;
}

size_t summary_construct(const struct trace_summary *summary, const struct summary_region *region,
                         struct catalog *catalog)
{
    struct trace_module module = summary_module(summary, region);
    return catalog_find(catalog, &module, &region->entry,
                        strtoull(summary->info[INFO_STARTED], NULL, 10));
}
