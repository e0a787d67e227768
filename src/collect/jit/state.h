/* What the files of this folder share about one process. */
#pragma once

#include "collect/jit/attach.h"
#include "collect/jit/feed.h"
#include "collect/jit/hotspot.h"
#include "collect/jit/jit.h"

enum runtime {
	RUNTIME_OTHER,
	RUNTIME_NODE,
	RUNTIME_JVM,
	RUNTIME_DOTNET
};

struct jvm {
	struct hotspot_flags flags;
	int64_t flags_due; /* when to read them again, while they are not complete */
	int flag_readings;
	bool has_broken_stacks;

	pid_t helper; /* while it is being asked for its map */
	enum attach_result result;
	int64_t asked, next_ask, pause;
	int64_t missed; /* the latest sample at an address that the map lacks */
	uint64_t missed_address, asked_address;
};

/* Times are monotonic. */
struct jit {
	struct jits *jits;
	size_t references;
	uint64_t id;
	pid_t pid;
	struct lifetime lifetime;
	struct jit *parent; /* its code, as it was at `forked`, is ours too */
	int64_t forked;
	unsigned ancestors;
	enum runtime runtime;
	struct home home;
	int home_error, map_error;
	struct feed map, dump;
	struct jvm jvm;
	struct moment *moment; /* the latest, while a trace holds it */
	int64_t sampled, polled, changed, exited, seen_alive;
	bool is_in_use;
	bool is_final;   /* no more names will come */
	bool is_leaving; /* it was final when the current round of renaming began */
};

/* Starts to follow its files, if that has not happened yet. */
void jit_use(struct jit *jit, pid_t tid);
void jit_poll(struct jit *jit);
bool jit_is_behind(const struct jit *jit);

/* Names an address as it was at `time`, or with a placeholder if it `may_wait` and has to. */
void jit_name(struct jit *jit, uint64_t address, int64_t time, bool may_wait,
              struct code_names *names);

/* Reads the JVM's flags, and with --jvm-maps asks for its map when that is due. */
void jvm_poll(struct jit *jit, int64_t now);
/* Whether it is being asked for its map, or will be by `time`. */
bool jvm_will_answer(const struct jit *jit, int64_t time);
void jvm_release(struct jit *jit);
void jvm_reap_helpers(struct jits *jits);
