#include "analysis/trace/walk.h"

#include "analysis/trace/folder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool visit_file(const char *path, summary_visitor *visit, void *context)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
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
    if (trace_folder_list(path, &files) < 0)
        text_list_add(&files, "%s", path);
    size_t passed_over = 0;
    for (size_t i = 0; i < files.count; i++)
        passed_over += !visit_file(files.items[i], visit, context);
    text_list_free(&files);
    return passed_over;
}

bool summary_region_ran(const struct summary_region *region)
{
    return region->calls > 0 || region->thread_count > 0;
}

size_t summary_construct(const struct trace_summary *summary, const struct summary_region *region,
                         struct catalog *catalog)
{
    uint32_t number = region->entry.module;
    struct trace_module module = {summary->module_paths.items[number],
                                  summary->module_build_ids.items[number]};
    return catalog_find(catalog, &module, &region->entry,
                        strtoull(summary->info[INFO_STARTED], NULL, 10));
}

const char *summary_source(const struct trace_summary *summary, enum summary_info key)
{
    const char *source = summary->info[key];
    return *source && strcmp(source, "none") != 0 ? source : NULL;
}
