/* A whole device's figures, from sysfs, hwmon, devfreq and its PMU. */
#pragma once

#include "collect/counters/devices.h"

void sensors_read(struct gpu_device *device, const char *root, int64_t now,
                  struct gpu_readings *out);

/* The board's INA3221 power monitors, as on a Jetson. */
void sensors_read_rails(const char *root, struct gpu_readings *out);
