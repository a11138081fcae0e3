/* A region's limit in the reports. */
#ifndef UCPROF_ANALYSIS_FORMATS_LIMIT_H
#define UCPROF_ANALYSIS_FORMATS_LIMIT_H

#include "analysis/report/report.h"

struct json_t;

void limit_add_json(struct json_t *region_object, const struct diagnosis *diagnosis);

/* Sentences on the model's class and on the fingerprint, or on why there are none. To be freed. */
char *opinion_sentences(const struct diagnosis *diagnosis);

/* What the signs rest on, as a sentence. To be freed. */
char *signs_provenance(const struct report_region *region);

/* Whether a sign is known and worth a line. Most of a slowed region's would mislead. */
bool sign_is_shown(const struct report_region *region, enum sign sign);

#endif
