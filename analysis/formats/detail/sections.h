/* The sections of the text that `report --region` prints for a region. To add one, declare it here
 * and list it in detail.c. */
#ifndef UCPROF_ANALYSIS_FORMATS_DETAIL_SECTIONS_H
#define UCPROF_ANALYSIS_FORMATS_DETAIL_SECTIONS_H

#include "analysis/formats/wording.h"

/* Prints an empty line and then labelled paragraphs (layout_paragraph), or nothing at all. */
typedef void detail_section(FILE *out, const struct report *report,
                            const struct report_region *region);

detail_section summary_detail, lines_detail, limit_detail, ecm_detail, loops_detail;

#endif
