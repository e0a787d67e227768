/*
 * Tasks that are named after their code, as OpenMP's regions are. The program gives an address,
 * whose file may not be indexed yet, so a batch holds a stand-in until it is sealed.
 */
#pragma once

#include "base/map.h"
#include "collect/code.h"

struct processes;
struct code_label;

/* A zeroed one is empty. */
struct code_labels {
	struct map by_key; /* of struct code_label */
	ARRAY(struct code_label *) unnamed;
};

/*
 * The stand-in for a name of that process, which lives as long as `labels`; or `name` itself, if it
 * holds no address.
 */
const char *code_labels_stand_in(struct code_labels *labels, struct processes *processes, pid_t pid,
                                 const char *name);
/* Whether waiting would bring no better names. */
bool code_labels_are_ready(const struct code_labels *labels);
/* Replaces the stand-ins among the names of spans and the labels `task`. */
void code_labels_apply(struct code_labels *labels, struct batch *batch);
void code_labels_release(struct code_labels *labels);
