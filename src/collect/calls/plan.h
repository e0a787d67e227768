/* The functions to trace and their probes, file by file. */
#pragma once

#include "bpf/calls_abi.h"
#include "collect/calls/search.h"
#include "collect/calls/uprobes.h"

struct traced_function {
	uint32_t name, domain; /* of the plan's strings */
	uint32_t flags;        /* of enum site_item_flag */
	bool has_left;         /* a call has ended unseen */
};

struct traced_file {
	ARRAY(struct uprobe_place) places; /* none if it has nothing to trace */
	struct uprobe_event event;
};

struct plan {
	struct targets targets;
	struct libraries libraries;
	ARRAY(struct traced_file) files; /* by library, of those that were read */
	ARRAY(struct traced_function) functions;
	struct interner strings;
	size_t site_count;
	int sites_map;
	uint64_t found, matched,
		mapped; /* a bit for each target that had a file, a function, a user */
	struct buffer near[SITES_MAX_GLOBS];
	struct buffer skipped; /* some of the names that cannot be probed */
	size_t skipped_count;
};

/* Reads the next library that has no file yet. It gets one even if that fails. */
int plan_read_next(struct plan *plan, struct error *err);
/* Fails if target `number`'s word has files, but no function in them. */
int plan_check_word(const struct plan *plan, size_t number, struct error *err);
/* The events must have been removed. */
void plan_release(struct plan *plan);
