/* Resilience as a feature of a volume: the code for its row in cli/feature_table.c. */
#ifndef SW_CLI_RESILIENCE_FEATURE_H
#define SW_CLI_RESILIENCE_FEATURE_H

#include "cli/feature.h"

extern const struct feature_ops resilience_feature_ops;

#endif
