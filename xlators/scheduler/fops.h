#ifndef SCHEDULER_FOPS_H
#define SCHEDULER_FOPS_H

#include "xlators/scheduler/scheduler.h"

extern struct xlator_fops scheduler_fops;
extern struct xlator_cbks scheduler_cbks;

#endif
