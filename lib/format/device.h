/* What `spillway calibrate` measured, kept in Spillway's directory on the brick. */
#ifndef SW_DEVICE_H
#define SW_DEVICE_H

#include "lib/policy/plan.h"

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_device_parse(const char *text, struct sw_device *device);

int sw_device_read(int home_fd, struct sw_device *device);
int sw_device_write(int home_fd, const struct sw_device *device);

#endif
