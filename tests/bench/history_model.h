/*
 * A program's stacks as a Pitman-Yor process, fitted to a recording. Drawing keeps no state: a
 * stack that the recording never saw is a function of its rank, so a month takes no more memory
 * than a second.
 */
#pragma once

#include "store/store.h"

/* How many unseen functions may stand in for each function that was sampled only once. */
#define UNSEEN_FUNCTIONS 8

struct random {
	uint64_t state;
};

/* SplitMix64. */
static inline uint64_t random_next(struct random *random)
{
	uint64_t z = random->state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}

static inline uint32_t random_below(struct random *random, uint32_t limit)
{
	return (random_next(random) >> 32) * limit >> 32;
}

/* Above 0, and at most 1. */
static inline double random_share(struct random *random)
{
	return (double)((random_next(random) >> 11) + 1) / (double)(1ULL << 53);
}

/* One sample, in the ids of its recording's tables. */
struct observation {
	uint32_t stack, thread, lines;
};

struct recording {
	struct batch *tables; /* frames, tree, threads, lines, builds and notes; no series */
	ARRAY(struct observation) samples; /* shuffled, so that any part is like the whole */
	uint32_t labels;                   /* of its busiest series */
	bool has_many_processes;
};

/* The end of a stack that was sampled once: the `length` frames that no other sample shares. */
struct twig {
	struct observation sample;
	uint32_t fork, fork_frame, length;
	uint32_t first_alike, alike; /* the twigs that fork from the same function */
};

struct model {
	const struct recording *recording;
	uint32_t samples, stacks; /* that it was fitted to */
	double exponent;          /* distinct stacks grow as samples to this power */
	uint32_t *by_stack;       /* samples, by node */
	uint32_t *by_frame;       /* times that samples pass through, by frame */
	ARRAY(struct twig) twigs; /* by fork_frame */
};

/* A recorded stack, with a twig grafted on it if it is a new one. */
struct draw {
	struct observation sample;
	const struct twig *graft;
	uint32_t variant; /* which unseen functions replace the graft's rarest; from 1 */
};

/* A benchmark has no use for going on after a failure. */
void must(int result, const struct error *err);
void must_have_memory(bool had_it);
void *must_allocate(size_t count, size_t size);

/* These give `to` what `from` has under an id, and yield the id there. */
uint32_t copy_string(struct batch *to, const struct batch *from, uint32_t string);
uint32_t copy_lines(struct batch *to, const struct batch *from, uint32_t lines);
void copy_builds_and_notes(struct batch *to, const struct batch *from);

void recording_load(struct recording *ret, const char *database);
void recording_release(struct recording *recording);

/* Fits to the first `samples` of the recording, and knows nothing of the rest. */
void model_fit(struct model *ret, const struct recording *recording, uint32_t samples);
struct draw model_draw(const struct model *model, struct random *random);
void model_release(struct model *model);
