/* The hidden directory, which holds stand-ins and reports and, on each brick, bears the stamp. */
#ifndef SW_RECOVERY_GLUSTER_LABELS_H
#define SW_RECOVERY_GLUSTER_LABELS_H

#include "lib/recovery/gluster/sync_calls.h"
#include "lib/recovery/label.h"

#define SW_HIDDEN_NAME ".spillway-recovery"

extern const struct sw_gfid sw_hidden_directory;

/* Asks every brick. If all are up and some stamp is missing or out of date, writes them. */
int sw_labels_read(const struct sw_volume *volume, struct sw_census *census);

/* On all bricks that are up. */
int sw_labels_write(const struct sw_volume *volume, const struct sw_label *stamp);

#endif
