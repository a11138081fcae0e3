/* Takes a request all the way: reads the inputs, finds the machine, warns and prints. */
#ifndef UCPROF_ANALYSIS_REPORT_DELIVER_H
#define UCPROF_ANALYSIS_REPORT_DELIVER_H

#include "analysis/report/request.h"

/* Finds a bad machine or output before any long work. Returns an exit status. */
int report_check_request(const struct report_request *request);

/* Returns an exit status. */
int report_deliver(const struct report_request *request);

#endif
