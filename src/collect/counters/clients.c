#include "collect/counters/clients.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/saturating.h"
#include "base/text.h"
#include "collect/counters/fdinfo.h"

/* Longer than a device's rest, during which its clients may go unread. */
#define FORGET_AFTER_NS NS_PER_MINUTE

struct client {
	struct fdinfo highest;
	int64_t read_at;
};

void clients_charge(const struct holder *holder, enum metric metric, const char *gpu,
                    const char *part, int64_t value, struct gpu_readings *out)
{
	struct gpu_reading *fresh = readings_add(out, metric, gpu, part, 0), *sum;

	if (!fresh)
		return;
	fresh->pid = holder->pid;
	text_copy(fresh->comm, sizeof(fresh->comm), holder->comm);
	sum = readings_find(out, fresh);
	out->all.count -= sum != fresh;
	sum->value = saturating_add(sum->value, value);
	if (metric == METRIC_PROCESS_BUSY)
		sum->value = MIN(sum->value, SHARE_WHOLE);
}

static struct client *find_or_add(struct gpu_clients *clients, const char *gpu,
                                  const struct fdinfo *info, int64_t now)
{
	uint64_t identity = hash_bytes(gpu, strlen(gpu)) + info->client;
	struct client *client = map_get_pointer(&clients->by_identity, identity);

	if (client)
		return client->read_at == now ? NULL : client;
	client = malloc(sizeof(*client));
	if (!client || map_put_pointer(&clients->by_identity, identity, client) < 0) {
		free(client);
		return NULL;
	}
	*client = (struct client){*info, now};
	return client;
}

static void charge_client(struct client *client, const struct fdinfo *info,
                          const struct holder *holder, const char *gpu, int64_t now,
                          struct gpu_readings *out)
{
	int64_t elapsed = now - TAKE(client->read_at, now);

	for (size_t i = 0; elapsed > 0 && i < info->engine_count; i++) {
		const struct fdinfo_engine *engine = &info->engines[i];
		int64_t share = fdinfo_advance(&client->highest, engine, elapsed);

		if (share >= 0 && (engine->nanoseconds || engine->cycles))
			clients_charge(holder, METRIC_PROCESS_BUSY, gpu, engine->name, share, out);
	}
	for (size_t i = 0; i < info->region_count; i++)
		if (info->regions[i].bytes)
			clients_charge(holder, METRIC_PROCESS_MEMORY, gpu, info->regions[i].name,
			               info->regions[i].bytes, out);
}

static void read_holder(struct gpu_clients *clients, const struct holder *holder,
                        const struct gpu_devices *devices, const char *root, int64_t now,
                        struct gpu_readings *out)
{
	AUTO(buffer_release) struct buffer text = {0};

	ARRAY_FOREACH(fd, holder->drm_fds) {
		const struct gpu_device *device = holder_device(holder, *fd, root, devices);
		struct client *client;
		struct fdinfo info;

		if (device && device_fdinfo_allowed(device) &&
		    io_read_file(&text, MIB, "%s/proc/%d/fdinfo/%d", root, holder->pid, *fd) == 0 &&
		    fdinfo_parse(buffer_text(&text), &info) &&
		    (client = find_or_add(clients, device->name, &info, now)))
			charge_client(client, &info, holder, device->name, now, out);
	}
}

/* These open the device for a compositor, and keep a copy of the descriptor. */
static bool is_broker(const struct holder *holder)
{
	return text_equal(holder->comm, "systemd") || text_ends_with(holder->comm, "logind") ||
	       text_equal(holder->comm, "seatd");
}

static int drop_older(struct map_entry *entry, void *limit)
{
	struct client *client = entry->pointer;

	if (client->read_at >= *(const int64_t *)limit)
		return 0;
	free(client);
	return 1;
}

void clients_read(struct gpu_clients *clients, const struct holders *holders,
                  const struct gpu_devices *devices, const char *root, int64_t now,
                  struct gpu_readings *out)
{
	for (int brokers = 0; brokers < 2; brokers++)
		ARRAY_FOREACH(holder, holders->with_gpu)
			if (is_broker(*holder) == brokers)
				read_holder(clients, *holder, devices, root, now, out);
	map_remove_if(&clients->by_identity, drop_older, &(int64_t){now - FORGET_AFTER_NS});
}

void clients_release(struct gpu_clients *clients)
{
	map_remove_if(&clients->by_identity, drop_older, &(int64_t){INT64_MAX});
	map_release(&clients->by_identity);
}
