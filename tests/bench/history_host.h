/* A host that runs copies of the recorded programs, and the batches that its collector would make.
 */
#pragma once

#include "tests/bench/history_model.h"

#define HOST_PROGRAMS 12
#define HOST_SERIES 50
#define HOST_PERIOD (NS_PER_SECOND / 49)

/* What an id of a recording has become in the batch with this number. */
struct placed {
	uint32_t batch, id;
};

/* Copies of one program share only the kernel's functions. */
struct program {
	const struct model *model;
	uint32_t copy;
	bool invents_lines; /* where a stripped binary gave none */
	struct batch *batch;
	uint32_t batch_number;
	struct placed *nodes, *frames, *lines;
};

void program_init(struct program *ret, const struct model *model, uint32_t copy);
void program_release(struct program *program);
/* The samples that follow go into `batch`. */
void program_begin(struct program *program, struct batch *batch);
/* Adds a series to the batch; each `instance` has labels and pids of its own. */
uint32_t program_series(struct program *program, uint32_t instance);
/* Adds a sample at a random time, which stands for `weight` samples. */
void program_add(struct program *program, uint32_t series, const struct draw *draw, uint32_t weight,
                 struct random *random);

struct host {
	struct program programs[HOST_PROGRAMS];
	struct random random;
	int64_t slowed_from; /* from then on the first series takes a larger share */
	uint64_t sequence;
};

void host_init(struct host *ret, const struct model *models, size_t count, uint64_t seed);
void host_release(struct host *host);
struct batch *host_batch(struct host *host, struct time_range time, uint32_t samples,
                         uint32_t weight);

/* With no samples yet. */
struct batch *daemon_batch(struct time_range time, uint64_t sequence);
