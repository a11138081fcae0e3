#include "analysis/csv/values.h"

#include "analysis/csv/number.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* Which decimal marks the file's numbers prove: "0.5" proves a point, "1.234" nothing. */
struct marks {
    bool point, comma;
    bool commas_separate;
};

static struct marks find_marks(const struct table *table, char separator)
{
    struct marks marks = {.commas_separate = separator == ','};
    for (size_t i = 0; i < table->row_count * table->column_count; i++) {
        if (table->columns[i % table->column_count].kind == COLUMN_TEXT)
            continue;
        bool with_point = !isnan(number_read(table->cells[i].text, '.'));
        bool with_comma = !isnan(number_read(table->cells[i].text, ','));
        marks.point |= with_point && !with_comma;
        marks.comma |= with_comma && !with_point;
    }
    return marks;
}

/* The mark for a number that reads both ways, or 0 when the file does not tell. */
static char choose_mark(const struct marks *marks, const char *text)
{
    if (marks->point != marks->comma)
        return marks->point ? '.' : ',';
    return !marks->comma && marks->commas_separate && strchr(text, '.') ? '.' : 0;
}

static int read_number(struct table_cell *cell, const struct column *column,
                       const struct marks *marks, const char *name, struct failure *failure)
{
    double with_point = number_read(cell->text, '.'), with_comma = number_read(cell->text, ',');
    cell->number = isnan(with_point) ? with_comma : with_point;
    if (isnan(cell->number))
        return fail(failure, EINVAL,
                    "%s: line %zu: %s is '%.60s', which is not a number; write it like 1500 or "
                    "1.5e3, without a unit",
                    name, cell->line, column->name, cell->text);
    if (!isnan(with_comma) && with_comma != cell->number) {
        char mark = choose_mark(marks, cell->text);
        if (!mark)
            return fail(failure, EINVAL,
                        "%s: line %zu: %s is '%.60s', which could be %g or %g; write it without "
                        "a thousands separator, or with a fourth decimal",
                        name, cell->line, column->name, cell->text, fmin(with_point, with_comma),
                        fmax(with_point, with_comma));
        cell->number = mark == '.' ? with_point : with_comma;
    }

    bool whole = column->kind == COLUMN_WHOLE;
    if (cell->number < column->least || cell->number > column->most ||
        (whole && cell->number != floor(cell->number)))
        return fail(failure, EINVAL,
                    "%s: line %zu: %s is '%.60s', but must be a %snumber from %g to %g; check the "
                    "value and its unit",
                    name, cell->line, column->name, cell->text, whole ? "whole " : "",
                    column->least, column->most);
    return 0;
}

int values_read(struct table *table, char separator, const char *name, struct failure *failure)
{
    struct marks marks = find_marks(table, separator);
    for (size_t i = 0; i < table->row_count * table->column_count; i++) {
        const struct column *column = &table->columns[i % table->column_count];
        struct table_cell *cell = &table->cells[i];
        bool is_text = column->kind == COLUMN_TEXT;
        bool missing = is_text ? !*cell->text : number_is_missing(cell->text);
        if (missing && column->need == COLUMN_FILLED)
            return fail(failure, EINVAL,
                        "%s: line %zu: %s has no value; fill it in, or remove the line", name,
                        cell->line, column->name);
        int result = is_text || missing ? 0 : read_number(cell, column, &marks, name, failure);
        if (result < 0)
            return result;
    }
    return 0;
}
