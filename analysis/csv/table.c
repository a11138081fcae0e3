#include "analysis/csv/table.h"

#include "analysis/csv/encoding.h"
#include "analysis/csv/header.h"
#include "analysis/csv/values.h"
#include "preload/platform/array.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LARGEST_FILE_MIB = 16,
    LARGEST_FILE = LARGEST_FILE_MIB << 20,
};

struct reader {
    struct table *table;
    struct header header;
    size_t row_room;
    const char *name;
    struct failure *failure;
};

/* What a record holds, which tells data from titles, rules and notes. */
struct content {
    size_t filled; /* fields that are more than a part of a ruled line */
    size_t width;  /* up to the last of them */
    size_t numbers;
};

static struct content content_of(const struct record *record)
{
    struct content content = {0};
    const char *field = record->fields;
    for (size_t i = 0; i < record->count; i++, field = record_next_field(field)) {
        if (field[strspn(field, "-=+:")]) {
            content.filled++;
            content.width = i + 1;
        }
        for (const char *at = field; *at; at++)
            content.numbers +=
                isdigit((unsigned char)*at) && (at == field || strchr(",;\t| \"", at[-1]));
    }
    return content;
}

static int fail_for_memory(const char *name, struct failure *failure)
{
    return fail(failure, ENOMEM, "%s: out of memory; split the file", name);
}

static int append_row(struct reader *reader, const struct record *record)
{
    struct table *table = reader->table;
    if (table->row_count == reader->row_room) {
        reader->row_room = 2 * reader->row_room + 16;
        struct table_cell *cells =
            reallocarray(table->cells, reader->row_room, table->column_count * sizeof *cells);
        if (!cells)
            return fail_for_memory(reader->name, reader->failure);
        table->cells = cells;
    }
    struct table_cell *row = table_row(table, table->row_count++);
    for (size_t column = 0; column < table->column_count; column++) {
        size_t position = reader->header.position[column];
        const char *field = position < record->count ? record->fields : "";
        for (size_t i = 0; position < record->count && i < position; i++)
            field = record_next_field(field);
        row[column] = (struct table_cell){.text = field, .number = NAN, .line = record->line};
    }
    return 0;
}

/* Tables that were joined with cat repeat their header, and its order may change. */
static bool take_further_header(struct reader *reader, const struct record *record)
{
    struct header header = header_match(reader->table, record);
    if (header.missing || header.repeated)
        return false;
    reader->header = header;
    return true;
}

static int take_record(struct reader *reader, const struct record *record)
{
    const struct header *header = &reader->header;
    struct content content = content_of(record);
    /* With three numbers it is rather a row in another separator than a title. */
    bool is_title = content.filled <= 1 && content.numbers < 3;
    bool is_comment = record->after_hash && (content.filled <= 2 || content.numbers < 2);
    if (take_further_header(reader, record) || is_title || is_comment)
        return 0;
    if (record->after_hash)
        return fail(reader->failure, EINVAL,
                    "%s: line %zu: '%.60s' could start a comment or a row; remove the line, or "
                    "put the field in double quotes",
                    reader->name, record->line, record->fields);
    if (content.width > header->width || record->count < header->needed_width)
        return fail(reader->failure, EINVAL,
                    "%s: line %zu has %zu field%s and the header %zu; use one separator, and put "
                    "a field that contains it in double quotes",
                    reader->name, record->line, record->count, record->count == 1 ? "" : "s",
                    header->width);
    return append_row(reader, record);
}

static bool last_row_sums(const struct table *table, size_t column)
{
    double above = 0;
    for (size_t row = 0; row + 1 < table->row_count; row++)
        above += table_row(table, row)[column].number;
    return fabs(table_row(table, table->row_count - 1)[column].number - above) < 0.005 * above;
}

/* A region may be called "sum", so the figures must agree too. */
static bool ends_with_total(const struct table *table)
{
    static const char *const words[] = {"total", "total:", "totals", "grand total", "sum", "all"};
    const struct table_cell *last = table_row(table, table->row_count - 1);
    bool named = false, sums = false;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        for (size_t word = 0; word < ARRAY_LENGTH(words); word++)
            named |= strcasecmp(last[i].text, words[word]) == 0;
        sums |= column->kind == COLUMN_NUMBER && column->need == COLUMN_FILLED &&
                last_row_sums(table, i);
    }
    return table->row_count > 2 && named && sums;
}

static int read_text(struct table *table, const char *text, const char *name,
                     struct failure *failure)
{
    size_t length = strlen(text);
    if (length == 0)
        return fail(failure, EINVAL, "%s: the file is empty; give a table with a header row", name);
    table->texts = malloc(length + 1);
    if (!table->texts)
        return fail_for_memory(name, failure);

    struct reader reader = {.table = table, .name = name, .failure = failure};
    struct splitter splitter = {.at = text, .end = text + length, .line = 1, .out = table->texts};
    int result = header_find(&reader.header, table, &splitter, name, failure);
    while (result == 0 && splitter.at < splitter.end) {
        struct record record;
        if (record_split(&splitter, &record))
            result = take_record(&reader, &record);
        else
            result = fail(failure, EINVAL,
                          "%s: line %zu: a quoted field does not end at a separator; close the "
                          "quote, and double any quote within it",
                          name, record.line);
    }
    if (result < 0)
        return result;
    if (table->row_count == 0)
        return fail(failure, EINVAL, "%s: no rows below the header; add one for each run", name);
    result = values_read(table, splitter.separator, name, failure);
    if (result == 0 && ends_with_total(table))
        table->row_count--;
    return result;
}

int table_parse(struct table *table, const char *bytes, size_t size, const char *name,
                struct failure *failure)
{
    char *text;
    int result = encoding_to_utf8(bytes, size, &text);
    if (result == -EILSEQ)
        return fail(failure, EINVAL, "%s: not a text file; save the table as CSV in UTF-8", name);
    if (result < 0)
        return fail_for_memory(name, failure);
    result = read_text(table, text, name, failure);
    free(text);
    if (result < 0)
        table_free(table);
    return result;
}

int table_load(struct table *table, const char *path, struct failure *failure)
{
    FILE *file = fopen(path, "re");
    char *bytes = file ? malloc(LARGEST_FILE) : NULL;
    size_t size = bytes ? fread(bytes, 1, LARGEST_FILE, file) : 0;
    int result;
    if (!bytes || ferror(file))
        result = fail(failure, errno, "%s: %s; name a CSV file that you can read", path,
                      strerror(errno));
    else if (size == LARGEST_FILE)
        result = fail(failure, EFBIG, "%s: a table must be smaller than %d MiB; split the file",
                      path, LARGEST_FILE_MIB);
    else
        result = table_parse(table, bytes, size, path, failure);
    if (file)
        fclose(file);
    free(bytes);
    return result;
}

void table_free(struct table *table)
{
    free(table->cells);
    free(table->texts);
    *table = (struct table){.columns = table->columns, .column_count = table->column_count};
}
