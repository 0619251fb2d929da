/* What `spillway calibrate` measured, kept in Spillway's directory on the brick. */
#ifndef SW_BUFFER_CALIBRATION_H
#define SW_BUFFER_CALIBRATION_H

#include "lib/buffer/policy/capacity.h"

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_calibration_parse(const char *text, struct sw_device *device);

int sw_calibration_read(int directory_fd, struct sw_device *device);
int sw_calibration_write(int directory_fd, const struct sw_device *device);

#endif
