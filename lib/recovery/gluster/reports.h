/* Reports of changes on the bricks. Each copy is an empty file in the hidden directory. */
#ifndef SW_RECOVERY_GLUSTER_REPORTS_H
#define SW_RECOVERY_GLUSTER_REPORTS_H

#include "lib/recovery/gluster/sync_calls.h"
#include "lib/recovery/report.h"

/* Where a report is stored. */
struct sw_report_copy {
    xlator_t *brick; /* its client translator; NULL if the report is nowhere */
    char name[8 + SW_GFID_TEXT_LENGTH];
};

/* Stores it on the first brick that accepts it. */
struct sw_report_copy sw_report_store(const struct sw_volume *volume,
                                      const struct sw_report *report);

/* Stores it on every brick that accepts it. Succeeds if one does. */
int sw_report_store_everywhere(const struct sw_volume *volume, const struct sw_report *report);

/* Reads an entry of a brick's hidden directory. -ENODATA unless it is a complete report. */
int sw_report_load(const struct sw_volume *volume, xlator_t *brick, const gf_dirent_t *entry,
                   struct sw_report *report, struct sw_report_copy *copy);

void sw_report_remove(const struct sw_volume *volume, const struct sw_report_copy *copy);

#endif
