/* Each process's use of each GPU, from fdinfo. A client counts once, however many hold it. */
#pragma once

#include "collect/counters/holders.h"

/* A zeroed one is empty. */
struct gpu_clients {
	struct map by_identity;
};

void clients_read(struct gpu_clients *clients, const struct holders *holders,
                  const struct gpu_devices *devices, const char *root, int64_t now,
                  struct gpu_readings *out);
void clients_release(struct gpu_clients *clients);

/* Adds to the process's reading in `out`, which is made if need be. */
void clients_charge(const struct holder *holder, enum metric metric, const char *gpu,
                    const char *part, int64_t value, struct gpu_readings *out);
