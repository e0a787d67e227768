/* Names of kernel code. Start from a zeroed one. */
#pragma once

#include "base/array.h"
#include "symbols/index.h"

#define KALLSYMS_HIDDEN                                                                            \
	"kernel frames have no names because /proc/kallsyms hides its addresses: run with sudo "   \
	"or CAP_SYSLOG, and with kernel.kptr_restrict below 2"

struct jitted_code {
	uint64_t start, end;
	char name[96];
};

struct kallsyms {
	struct index core;                /* fixed until the next boot, and so cached on disk */
	struct index loadable;            /* modules and BPF programs */
	ARRAY(struct jitted_code) jitted; /* loaded since, oldest first */
	uint64_t modules_hash;
	char found[1024];
	bool loadable_fresh, modules_checked;
};

/* Leaves `core` empty if the kernel hides its addresses from us. */
void kallsyms_load(struct kallsyms *kallsyms);
/* Reads the names in modules, if those have changed. kallsyms_find() does so when it has to. */
void kallsyms_refresh(struct kallsyms *kallsyms);
/* False if unknown. The strings hold until the next call. */
bool kallsyms_find(struct kallsyms *kallsyms, uint64_t address, const char **ret_name,
                   const char **ret_image);
/* Whether the kernel itself, without its modules, has this function. */
bool kallsyms_has(const struct kallsyms *kallsyms, const char *name);
/* For a BPF program that was just loaded. Reading all symbols again would take 100 ms. */
void kallsyms_add_jitted(struct kallsyms *kallsyms, uint64_t start, uint64_t end, const char *name);
/* Call it between windows: modules may have come or gone. */
void kallsyms_age(struct kallsyms *kallsyms);
void kallsyms_release(struct kallsyms *kallsyms);
