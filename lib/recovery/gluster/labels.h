/* The bricks' labels: an xattr of the hidden directory, which holds substitutes and reports. */
#ifndef SW_RECOVERY_GLUSTER_LABELS_H
#define SW_RECOVERY_GLUSTER_LABELS_H

#include "lib/recovery/gluster/sync_calls.h"
#include "lib/recovery/label.h"

/* Reads every brick's label. If all are up and a label is missing or outdated, writes new ones. */
int sw_labels_read(const struct sw_volume *volume, struct sw_health *health);

/* Writes the label on every brick that is up, unless that has one of a later epoch. */
int sw_labels_write(const struct sw_volume *volume, const struct sw_label *label);

#endif
