/* What limits each region of a report, and why. */
#ifndef UCPROF_ANALYSIS_REPORT_DIAGNOSIS_H
#define UCPROF_ANALYSIS_REPORT_DIAGNOSIS_H

#include "analysis/model/classifier.h"

struct diagnosis {
    struct signs signs;
    const struct finding *finding;
    struct opinion opinion;
};

struct machine;
struct report_region;

/* Takes a region that is placed under its roofs. The machine may be NULL. */
struct diagnosis diagnose(const struct report_region *region, const struct machine *machine);

/* Whether the rules and the model both name a limit, and not the same. */
bool diagnosis_is_disputed(const struct diagnosis *diagnosis);

/* A sign's value with its unit, and the finding's evidence with that value in it. To be freed. */
char *sign_text(const struct signs *signs, enum sign sign);
char *diagnosis_evidence(const struct diagnosis *diagnosis);

#endif
