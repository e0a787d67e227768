/*
 * What the in-kernel walker knows: unwind tables, and the spaces that say where they apply. All of
 * it is a cache. Whatever is missing or evicted costs a stack copy, never a wrong stack.
 */
#pragma once

#include "collect/space.h"

#define TABLES_MAX_PAGES 16384 /* 64 MiB, or ten million rows */
#define SPACES_MAX_PAGES 4096
#define TABLES_MAX_PROCESSES 16384

struct tables {
	bool enabled;
	bool frame_pointers_only;
	int pages_fd, processes_fd, pythons_fd;
	uint32_t last_id;
	size_t table_pages, space_pages;
	ARRAY(struct content *) loaded;
};

/* The copy of one process's space that the kernel has. */
struct published {
	uint64_t space, signature;
	uint32_t pages;
};

/* Does nothing if the table is there, or if it cannot be made to fit. */
void tables_load(struct tables *tables, struct content *content);
void tables_unload(struct tables *tables, struct content *content);
void tables_sweep(struct tables *tables, int64_t now);

/* Brings the kernel's copy up to date with `space` and the tables that are loaded. */
void tables_publish(struct tables *tables, uint32_t pid, uint64_t incarnation,
                    const struct space *space, struct published *published);
/* Also removes what the process inherited in the kernel. */
void tables_withdraw(struct tables *tables, uint32_t pid, struct published *published);

/* The rule for an address in `mapping`; RULE_MISSING while its image is not indexed. */
union rule tables_find_rule(const struct tables *tables, const struct mapping *mapping,
                            uint64_t address);
