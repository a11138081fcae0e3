/* What a node's processes share: the limits that were found, and each one's claim on them.
 * The record is sound after a kill at any instruction. Failures are negative errno values. */
#ifndef UCPROF_PLATFORM_UNCORE_RECORD_H
#define UCPROF_PLATFORM_UNCORE_RECORD_H

#include "preload/platform/uncore/record_file.h"
#include "preload/platform/uncore/uncore.h"

struct record {
    const struct uncore_domains *domains;
    struct record_file file;
    struct record_contents *contents;
    int slot;
};

struct claim {
    uncore_mask domains;
    struct uncore_limits wish;
};

/* Takes a slot, with no claim in it yet, and puts back what killed processes left. */
int record_join(struct record *record, const struct uncore_domains *domains,
                struct failure *failure);

/* Replaces the caller's claim and brings the limits in line with all claims. */
int record_claim(struct record *record, struct claim claim, struct uncore_limits *found,
                 struct uncore_limits *granted, struct failure *failure);

/* Withdraws the claim. The last one out restores the limits and removes the file. */
int record_leave(struct record *record, struct failure *failure);

int record_recover(const struct uncore_domains *domains, enum record_place place,
                   struct uncore_recovery *recovery, struct failure *failure);

#endif
