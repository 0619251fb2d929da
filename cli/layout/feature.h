/* Partial replicas as a feature of a volume: the code for their row in cli/feature_table.c. */
#ifndef SW_CLI_LAYOUT_FEATURE_H
#define SW_CLI_LAYOUT_FEATURE_H

#include "cli/feature.h"

extern const struct feature_ops layout_feature_ops;

#endif
