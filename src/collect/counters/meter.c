#include "collect/counters/meter.h"

#include "base/cleanup.h"
#include "collect/counters/sensors.h"
#include "collect/counters/sysfs.h"

/* A container may have these without the rest. */
static bool has_bypass_node(const char *root)
{
	AUTO(globfree) glob_t kfd = sysfs_list(root, "dev/kfd");
	AUTO(globfree) glob_t nvidia = sysfs_list(root, "dev/nvidiactl");

	return kfd.gl_pathc || nvidia.gl_pathc;
}

bool meter_has_work(const char *root)
{
	AUTO(devices_release) struct gpu_devices devices = {0};

	devices_find(&devices, root);
	return devices.all.count || has_bypass_node(root);
}

static void read_device(struct gpu_meter *meter, struct gpu_device *device, int64_t now,
                        struct gpu_readings *out)
{
	bool uses_nvml = device->may_ask && device_driver_is(device, "nvidia");

	sensors_read(device, meter->root, now, out);
	if (uses_nvml)
		nvml_read(&meter->nvml, device->name, &meter->holders, now, out);
	device_end_round(device, now, out);
	if (uses_nvml && device->rests_until > now)
		nvml_detach(&meter->nvml);
}

void meter_read(struct gpu_meter *meter, int64_t now, struct gpu_readings *ret)
{
	bool has_tegra = false;

	ret->all.count = 0;
	if (now >= meter->next_find) {
		devices_find(&meter->devices, meter->root);
		meter->next_find = now + GPU_FIND_INTERVAL_NS;
	}
	if (!meter->devices.all.count && !has_bypass_node(meter->root)) {
		holders_release(&meter->holders);
		return;
	}
	holders_update(&meter->holders, meter->root, now);
	ARRAY_FOREACH(device, meter->devices.all)
		device_begin_round(device, now, ret);
	clients_read(&meter->clients, &meter->holders, &meter->devices, meter->root, now, ret);
	ARRAY_FOREACH(device, meter->devices.all) {
		read_device(meter, device, now, ret);
		has_tegra |= device->is_tegra;
	}
	if (has_tegra)
		sensors_read_rails(meter->root, ret);
	ARRAY_FOREACH(reading, ret->all)
		reading->time = now;
}

static const char *problem_of(const struct gpu_meter *meter, const struct gpu_device *device,
                              const struct gpu_readings *round)
{
	if (device_driver_is(device, "nvidia") && *meter->nvml.problem &&
	    readings_highest(round, METRIC_MEMORY_TOTAL, device->name) < 0)
		return meter->nvml.problem;
	if (device_driver_is(device, "i915") && !device->pmu.engines.count)
		return "no engine figures, because its PMU does not open: run as root or grant "
		       "CAP_PERFMON";
	return NULL;
}

bool meter_describe(const struct gpu_meter *meter, const struct gpu_readings *round,
                    struct buffer *out)
{
	bool is_well = meter->devices.all.count;

	if (!is_well)
		buffer_puts(out, NO_GPU_TEXT);
	ARRAY_FOREACH(device, meter->devices.all) {
		const char *problem = problem_of(meter, device, round);
		const char *state = device->is_asleep ? "asleep, and not woken"
		                    : device->may_ask
		                            ? "read once a second"
		                            : "idle, and read rarely so that it can sleep";

		buffer_printf(out, "%s%s (%s): %s", device == meter->devices.all.items ? "" : "; ",
		              device->name, device->driver, problem ?: state);
		is_well &= !problem;
	}
	return is_well;
}

void meter_release(struct gpu_meter *meter)
{
	nvml_release(&meter->nvml);
	clients_release(&meter->clients);
	holders_release(&meter->holders);
	devices_release(&meter->devices);
}
