/* Draws a roofline in SVG: log-log, with labelled roofs and points. */
#ifndef UCPROF_ANALYSIS_FORMATS_PLOT_ROOFLINE_PLOT_H
#define UCPROF_ANALYSIS_FORMATS_PLOT_ROOFLINE_PLOT_H

#include "analysis/formats/plot/frame.h"
#include "analysis/model/roofline.h"
#include "analysis/text_list.h"

/* A point needs a positive rate and intensity. An infinite intensity puts it at the right edge. */
struct roofline_point {
    size_t number;     /* that the page knows its region by, from 1 */
    char *label, *tip; /* either may be NULL */
    double intensity, gflops;
    double weight; /* its area, in any unit */
    enum bound bound;
    bool is_floor;                      /* its rate is only a lower bound */
    double from_intensity, from_gflops; /* where an arrow to it starts; 0 for no arrow */
};

enum roofline_size {
    ROOFLINE_WIDE,
    ROOFLINE_NARROW,   /* for a phone; page.css shows one of these two */
    ROOFLINE_DOCUMENT, /* a file of its own, with its style and a white ground */
};

struct roofline_plot {
    struct roofs roofs;      /* unknown ones are left out */
    enum memory_level level; /* whose bytes the intensities count */
    size_t point_count;
    struct roofline_point *points; /* by falling weight */
    struct text_list footnotes;    /* lines below the plot */
};

extern const char *const memory_level_names[MEMORY_LEVELS];

bool roofline_point_is_known(const struct roofline_point *point);

/* Ranges that hold the ridges and the points that matter. Others may lie beyond them. */
void roofline_plot_axes(const struct roofline_plot *plot, struct axis *x, struct axis *y);

/* A page can hold one plot for each level and size. */
void roofline_plot_draw(FILE *out, const struct roofline_plot *plot, enum roofline_size size);

/* Adds a remark below a plot of the document size, on the last line while that has room. */
void roofline_add_footnote(struct roofline_plot *plot, const char *text);

/* Frees the points, their texts and the footnotes. */
void roofline_plot_free(struct roofline_plot *plot);

#endif
