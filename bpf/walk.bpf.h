/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The walk of the current task's user stack, in the kernel. Two things make it cheap: rules are
 * cached by table and offset, for all processes, so a frame seen before costs one array lookup, and
 * the stack is read in pages, since each read of user memory has a high fixed cost.
 */
#pragma once

#include "bpf/kernel.bpf.h"
#include "bpf/unwind.h"

#define RULE_CACHE_BITS 15

/* Unwind tables and spaces. Memory is taken only for the pages in use. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(union page));
} pages SEC(".maps");

/* All CPUs share it without a lock: `check` mixes the key with the rule, so a torn entry misses. */
struct cached_rule {
	__u64 check, rule;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << RULE_CACHE_BITS);
	__type(key, __u32);
	__type(value, struct cached_rule);
} rule_cache SEC(".maps");

struct stack_memory {
	__u64 page_address;
	__u64 words[STACK_PAGE_BYTES / 8];
};

struct found_mapping {
	__u64 start;
	struct space_mapping mapping;
};

struct recent_mappings {
	__u64 space;
	struct found_mapping latest, previous;
};

/* Kept in a map, where the verifier does not track values and so has few states to explore. */
struct capture {
	__u64 busy, woke_at, interrupted_kernel;
	__u64 leaf_has_rule; /* a better one than to follow rbp */
	struct recent_mappings recent;
	struct walk walk;
	struct stack_memory memory;
	struct stack_pointers_record pointers;
	struct stack_record record;
	__u64 frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
};

static __always_inline int stack_read(struct stack_memory *memory, __u64 address, __u64 *ret_word)
{
	__u64 page = address & ~(STACK_PAGE_BYTES - 1);

	if (address & 7)
		return -1;
	if (page != memory->page_address) {
		memory->page_address = 1;
		if (bpf_probe_read_user(memory->words, sizeof(memory->words), (void *)page))
			return -1;
		memory->page_address = page;
	}
	*ret_word = memory->words[(address & (STACK_PAGE_BYTES - 1)) / 8];
	return 0;
}

__attribute__((noinline)) __u64 find_rule_in_table(__u32 table, __u32 offset)
{
	__u32 number = 0;

	for (int level = 0; level < TABLE_MAX_LEVELS; level++) {
		__u64 key = table_page_key(table, number), rule;
		const struct table_page *page = bpf_map_lookup_elem(&pages, &key);

		if (!page)
			return 0;
		rule = table_page_search(page, offset, &number);
		if (rule)
			return rule;
	}
	return 0;
}

INLINE __u64 find_rule_cached(__u32 table, __u32 offset)
{
	__u64 key = ((__u64)table << 32 | offset) * GOLDEN_RATIO, rule;
	__u32 index = key >> (64 - RULE_CACHE_BITS);
	volatile struct cached_rule *cached = bpf_map_lookup_elem(&rule_cache, &index);

	if (!cached)
		return 0;
	rule = cached->rule;
	if ((cached->check ^ rule) == key)
		return rule;
	rule = find_rule_in_table(table, offset);
	if (rule) {
		cached->rule = rule;
		cached->check = key ^ rule;
	}
	return rule;
}

/* Returns 1 if the address lies in a later page of its space; else 0, with the nearest mapping. */
__attribute__((noinline)) int search_space_page(__u64 page_key, __u64 address,
                                                struct found_mapping *found)
{
	const struct space_page *page = bpf_map_lookup_elem(&pages, &page_key);
	__u64 at;

	if (!page || !found)
		return 0;
	if (address >= page->next_page_start)
		return 1;
	at = SEARCH_SORTED(page->starts, SPACE_PAGE_MAPPINGS, address);
	*found = (struct found_mapping){page->starts[at], page->mappings[at]};
	return 0;
}

__attribute__((noinline)) int search_space(__u64 space, __u64 address, struct found_mapping *found)
{
	for (__u32 number = 0; number < SPACE_MAX_PAGES && found; number++)
		if (!search_space_page(space_page_key(space, number), address, found))
			break;
	return 0;
}

INLINE int mapping_holds(const struct found_mapping *found, __u64 address)
{
	return address - found->start < found->mapping.size;
}

/* Most stacks go back and forth between a program and one library, so two mappings are kept. */
INLINE __u64 find_rule(struct recent_mappings *recent, __u64 space, __u64 address)
{
	if (!mapping_holds(&recent->latest, address)) {
		struct found_mapping found = recent->previous;

		if (!mapping_holds(&found, address))
			search_space(space, address, &found);
		if (!mapping_holds(&found, address))
			return 0;
		recent->previous = recent->latest;
		recent->latest = found;
	}
	if (recent->latest.mapping.table == TABLE_FRAME_POINTERS)
		return (union rule){.kind = RULE_FRAME_POINTER}.bits;
	return find_rule_cached(recent->latest.mapping.table,
	                        address - recent->latest.mapping.base);
}

static long walk_one_frame(__u32 depth, struct capture **context)
{
	struct capture *capture = *context;
	struct stack_record *record = &capture->record;
	__u64 at = (__u64)record->kernel_depth + depth;
	union rule rule = {.bits = find_rule(&capture->recent, record->space,
	                                     walk_lookup_address(&capture->walk))};

	if (rule.kind == RULE_MISSING) {
		record->end = WALK_NO_TABLE;
		return 1;
	}
	if (at >= MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
		return 1;
	capture->frames[at] = walk_frame_address(&capture->walk, rule);
	capture->pointers.at[depth % MAX_USER_FRAMES] = capture->walk.regs[REG_SP];
	if (depth == 0)
		capture->leaf_has_rule = rule.kind != RULE_FRAME_POINTER;
	record->user_depth = depth + 1;
	record->end = walk_step(&capture->walk, &capture->memory, rule);
	return record->end != WALK_ON;
}

INLINE void walk_in_kernel(struct capture *capture)
{
	struct capture *context = capture;

	if (capture->recent.space != capture->record.space)
		capture->recent = (struct recent_mappings){.space = capture->record.space};
	capture->memory.page_address = 1;
	bpf_loop(MAX_USER_FRAMES, walk_one_frame, &context, 0);
	if (capture->record.end == WALK_ON)
		capture->record.end = WALK_TOO_DEEP;
}
