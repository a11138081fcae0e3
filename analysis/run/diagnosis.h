/* Finds out why a program left no trace. */
#ifndef UCPROF_ANALYSIS_RUN_DIAGNOSIS_H
#define UCPROF_ANALYSIS_RUN_DIAGNOSIS_H

/* Looks for the program as a shell would. Returns the cause and the cure, to follow its name. */
const char *diagnose_no_regions(const char *program);

#endif
