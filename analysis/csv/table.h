/* Reads named columns from a CSV file that a person typed or saved. See docs/csv-input.md. */
#ifndef UCPROF_CSV_TABLE_H
#define UCPROF_CSV_TABLE_H

#include "preload/platform/failure.h"

#include <stddef.h>

enum {
    TABLE_COLUMNS_MAX = 12
};

enum column_kind {
    COLUMN_TEXT,
    COLUMN_WHOLE,
    COLUMN_NUMBER,
};

enum column_need {
    COLUMN_FILLED,   /* every row has a value */
    COLUMN_PRESENT,  /* the header names it, but a row may leave it empty */
    COLUMN_OPTIONAL, /* the file may lack it */
};

struct column {
    const char *name;
    enum column_kind kind;
    enum column_need need;
    double least, most;
};

struct table_cell {
    const char *text; /* UTF-8; empty where the file lacks the column */
    double number;    /* NAN for text and for a missing value */
    size_t line;
};

struct table {
    const struct column *columns; /* the caller sets these two, and zeroes the rest */
    size_t column_count;
    size_t row_count; /* at least 1 */
    struct table_cell *cells;
    char *texts;
};

/* Returns 0 or -errno, and on failure leaves nothing to free. `name` stands for the file. */
int table_parse(struct table *table, const char *bytes, size_t size, const char *name,
                struct failure *failure);

int table_load(struct table *table, const char *path, struct failure *failure);

/* The row's cells, in the order of the columns. */
static inline struct table_cell *table_row(const struct table *table, size_t row)
{
    return &table->cells[row * table->column_count];
}

void table_free(struct table *table);

#endif
