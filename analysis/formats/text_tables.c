#include "analysis/formats/text_tables.h"

#include "analysis/formats/layout.h"
#include "analysis/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_WIDTH = 34,
    SLOWEST_WIDTH = 28,
};

static const char *const time_marks[TIME_SOURCES] = {
    [TIME_MEASURED] = "",
    [TIME_FROM_CSV] = "",
    [TIME_ESTIMATED] = "~",
    [TIME_INSTRUMENTED] = "<",
};

/* Returns "name file:line", or what is known of it, to be freed. */
static char *title_of(const struct construct *construct)
{
    const struct directive *directive = &construct->directive;
    if (directive->file)
        return format_text("%s %s:%u", construct->name, basename(directive->file), directive->line);
    if (directive->exported_function)
        return format_text("%s in %s", construct->name, directive->exported_function);
    if (directive->function)
        return format_text("%s at 0x%" PRIx64, construct->name, construct->offset);
    return copy_text(construct->name);
}

/* A title too long for its column gets a line of its own. */
static void print_title(FILE *out, const struct report_region *region)
{
    char *title = title_of(region->construct);
    size_t length = strlen(title);
    if (length > NAME_WIDTH) {
        layout_fit(out, title, length < PAGE_WIDTH ? length : PAGE_WIDTH);
        fputc('\n', out);
    }
    layout_fit(out, length > NAME_WIDTH ? "" : title, NAME_WIDTH);
    free(title);
}

static struct cell cell_calls(double calls)
{
    struct cell cell = cell_scaled(calls);
    if (calls < 1e6)
        snprintf(cell.text, sizeof cell.text, "%.0f", calls);
    return cell;
}

static struct cell cell_cap(const struct cap_advice *cap)
{
    struct cell cell = {"-"};
    if (cap && cap->worth_setting)
        snprintf(cell.text, sizeof cell.text, "%.1f", cap->best.ghz);
    else if (cap)
        snprintf(cell.text, sizeof cell.text, "none");
    return cell;
}

#define ROOFLINE_ROW " %6s %8s %5s %8s %7s  %-9s %5s %8s\n"

static void print_roofline_row(FILE *out, const struct report *report,
                               const struct report_region *region)
{
    const struct roofline_position *position = &region->position;
    const char *floor_mark = report_rates_are_floors(region) ? ">" : "";
    fprintf(out, ROOFLINE_ROW, cell_calls(region->total.calls).text,
            cell_number(time_marks[region->time_source], region->seconds).text,
            cell_percent("", region->seconds / report->seconds).text,
            cell_number(floor_mark, position->gflops).text,
            cell_number("", position->intensity).text, bound_key(position->bound) ?: "-",
            cell_percent(floor_mark, position->roof_fraction).text, cell_cap(region->cap).text);
    if (counts_partial(&region->total.counts))
        fputs("  partly counted: its FLOPs and bytes are too low\n", out);
}

#define COUNTS_ROW " %7s %8s %8s %8s %8s %8s %11s\n"

static void print_counts_row(FILE *out, const struct report *report,
                             const struct report_region *region)
{
    (void)report;
    const struct counts *counts = &region->total.counts;
    fprintf(
        out, COUNTS_ROW, cell_calls(region->total.threads).text, cell_scaled(counts->flops).text,
        cell_scaled(counts->bytes[LEVEL_L1]).text, cell_scaled(counts->bytes[LEVEL_L2]).text,
        cell_scaled(counts->bytes[LEVEL_LLC]).text, cell_scaled(counts->bytes[LEVEL_DRAM]).text,
        cell_number(report_rates_are_floors(region) ? ">" : "", region->position.dram_gbs).text);
}

#define RANKS_ROW " %6s %9s %8s %8s  "

static void print_ranks_row(FILE *out, const struct report *report,
                            const struct report_region *region)
{
    (void)report;
    const struct report_ranks *ranks = &region->ranks;
    const char *mark = time_marks[region->time_source];
    fprintf(
        out, RANKS_ROW, cell_calls(ranks->count).text, cell_number(mark, ranks->seconds.least).text,
        cell_number(mark, ranks->seconds.mean).text, cell_number(mark, ranks->seconds.most).text);
    char *slowest = ranks->slowest_rank < 0
                        ? copy_text(ranks->slowest_host)
                        : format_text("%ld on %s", ranks->slowest_rank, ranks->slowest_host);
    layout_fit(out, slowest, strnlen(slowest, SLOWEST_WIDTH));
    fputc('\n', out);
    free(slowest);
}

static void print_rows(FILE *out, const struct report *report, size_t count,
                       void (*print_row)(FILE *, const struct report *,
                                         const struct report_region *))
{
    for (size_t i = 0; i < count; i++) {
        print_title(out, &report->regions[i]);
        print_row(out, report, &report->regions[i]);
    }
}

static void print_rest(FILE *out, const struct report *report, size_t shown)
{
    double seconds = 0;
    for (size_t i = shown; i < report->region_count; i++)
        seconds += fmax(0, report->regions[i].seconds);
    if (shown < report->region_count)
        fprintf(out, "and %zu more with %s s in all; '--top 0' shows every region\n",
                report->region_count - shown, cell_number("", seconds).text);
}

void print_tables(FILE *out, const struct report *report, size_t top)
{
    size_t shown = top && top < report->region_count ? top : report->region_count;
    if (shown == 0)
        return;
    fprintf(out, "\n%-*s" ROOFLINE_ROW, NAME_WIDTH, "Region", "Calls", "Seconds", "Time", "GFLOP/s",
            "FLOP/B", "Bound", "Roof", "Cap GHz");
    print_rows(out, report, shown, print_roofline_row);
    print_rest(out, report, shown);
    if (report_has_counts(report)) {
        fprintf(out, "\n%-*s" COUNTS_ROW, NAME_WIDTH, "Counts", "Threads", "FLOPs", "L1 B", "L2 B",
                "LLC B", "DRAM B", "DRAM GB/s");
        print_rows(out, report, shown, print_counts_row);
    }
    if (report->rank_count > 1) {
        fprintf(out, "\n%-*s" RANKS_ROW "Slowest rank\n", NAME_WIDTH, "Seconds across ranks",
                "Ranks", "Least", "Mean", "Most");
        print_rows(out, report, shown, print_ranks_row);
    }
}
