/*
 * A client's report of a change to an input, as it is kept on a brick for the coordinator.
 *
 * One that says "begun" is stored before the change, so that the coordinator looks at the file even
 * if the client dies. One that says "done" is stored after it, if the coordinator cannot be told.
 */
#ifndef SW_RECOVERY_REPORT_H
#define SW_RECOVERY_REPORT_H

#include "lib/common/gfid.h"

#define SW_REPORT_TEXT_SIZE (64 + SW_DENTRY_TEXT_SIZE)

struct sw_report {
    uint64_t id; /* the same in its copies on all bricks */
    bool done;
    struct sw_gfid file;
    struct sw_dentry dentry; /* one of the file's names after the change; empty if none is known */
};

int sw_report_parse(const char *text, struct sw_report *report);
void sw_report_format(const struct sw_report *report, char text[SW_REPORT_TEXT_SIZE]);

#endif
