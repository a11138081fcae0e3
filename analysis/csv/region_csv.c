#include "analysis/csv/region_csv.h"

#include "analysis/csv/columns.h"

#include <errno.h>
#include <stdlib.h>

enum {
    NAME,
    THREADS,
    SECONDS,
    FLOPS,
    DRAM_BYTES,
    LLC_BYTES,
    UNCORE_GHZ,
    COLUMNS,
};

static const struct column columns[COLUMNS] = {
    [NAME] = NAME_COLUMN,
    [THREADS] = THREADS_COLUMN,
    [SECONDS] = SECONDS_COLUMN,
    [FLOPS] = COUNT_COLUMN("flops", COLUMN_PRESENT),
    [DRAM_BYTES] = COUNT_COLUMN("dram_bytes", COLUMN_PRESENT),
    [LLC_BYTES] = COUNT_COLUMN("llc_bytes", COLUMN_OPTIONAL),
    [UNCORE_GHZ] = GHZ_COLUMN("uncore_ghz", COLUMN_OPTIONAL),
};

static const struct region_csv empty = {.table = {.columns = columns, .column_count = COLUMNS}};

static int take_rows(struct region_csv *csv, const char *name, struct failure *failure)
{
    csv->regions = calloc(csv->table.row_count, sizeof *csv->regions);
    if (!csv->regions) {
        region_csv_free(csv);
        return fail(failure, ENOMEM, "%s: out of memory; split the file", name);
    }
    for (; csv->count < csv->table.row_count; csv->count++) {
        const struct table_cell *row = table_row(&csv->table, csv->count);
        csv->regions[csv->count] = (struct csv_region){
            .name = row[NAME].text,
            .threads = row[THREADS].number,
            .seconds = row[SECONDS].number,
            .flops = row[FLOPS].number,
            .dram_bytes = row[DRAM_BYTES].number,
            .llc_bytes = row[LLC_BYTES].number,
            .uncore_ghz = row[UNCORE_GHZ].number,
        };
    }
    return 0;
}

int region_csv_parse(struct region_csv *csv, const char *bytes, size_t size, const char *name,
                     struct failure *failure)
{
    *csv = empty;
    int result = table_parse(&csv->table, bytes, size, name, failure);
    return result < 0 ? result : take_rows(csv, name, failure);
}

int region_csv_load(struct region_csv *csv, const char *path, struct failure *failure)
{
    *csv = empty;
    int result = table_load(&csv->table, path, failure);
    return result < 0 ? result : take_rows(csv, path, failure);
}

void region_csv_free(struct region_csv *csv)
{
    free(csv->regions);
    table_free(&csv->table);
    *csv = empty;
}
