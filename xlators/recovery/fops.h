#ifndef SW_XLATORS_RECOVERY_FOPS_H
#define SW_XLATORS_RECOVERY_FOPS_H

#include "xlators/recovery/recovery.h"

extern struct xlator_fops recovery_fops;
extern struct xlator_cbks recovery_cbks;

#endif
