#ifndef SW_XLATORS_BUFFER_SCHEDULER_FOPS_H
#define SW_XLATORS_BUFFER_SCHEDULER_FOPS_H

#include "xlators/buffer/scheduler/scheduler.h"

extern struct xlator_fops scheduler_fops;
extern struct xlator_cbks scheduler_cbks;

#endif
