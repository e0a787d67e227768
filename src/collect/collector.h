/* Samples the scope and makes a batch of each window. It runs on the caller's thread. */
#pragma once

#include "collect/options.h"

struct collector;

/* Borrows the batch. An error ends the collection. */
typedef int batch_sink(const struct batch *batch, void *context, struct error *err);

/* Sampling runs once this returns. It forks the indexer. `options` must outlive the collector. */
int collector_start(const struct collect_options *options, batch_sink *sink, void *context,
                    struct collector **ret, struct error *err);
void collector_free(struct collector *collector);
DEFINE_CLEANUP(struct collector *, collector_free)

/* Makes collector_run() return whenever `fd` is readable. */
int collector_watch(struct collector *collector, int fd, struct error *err);

/* Collects until a watched descriptor is readable (1) or the monotonic `deadline` passes (0). */
int collector_run(struct collector *collector, int64_t deadline, struct error *err);

/* Stops sampling and hands over all that is left, waiting up to `patience` for late names. */
int collector_finish(struct collector *collector, int64_t patience, struct error *err);

const struct collect_status *collector_status(struct collector *collector);
