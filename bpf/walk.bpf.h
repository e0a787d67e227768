/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The walk of the current task's user stack, in the kernel. Two things make it cheap: rules are
 * cached by address, so a frame seen before costs one array lookup, and the stack is read in
 * blocks, since each read of user memory has a high fixed cost.
 */
#pragma once

#include "bpf/kernel.bpf.h"
#include "bpf/unwind.h"

#define RULE_CACHE_BITS 15
#define STACK_BLOCK_BYTES 1024ULL
#define IN_LATER_PAGE 1 /* no rule has these bits */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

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
	__u64 block_address;
	__u64 words[STACK_BLOCK_BYTES / 8];
};

/* Kept in a map, where the verifier does not track values and so has few states to explore. */
struct capture {
	__u64 busy;
	struct walk walk;
	struct stack_memory memory;
	struct stack_record record;
	__u64 frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
};

static __always_inline int stack_read(struct stack_memory *memory, __u64 address, __u64 *ret_word)
{
	__u64 block = address & ~(STACK_BLOCK_BYTES - 1);

	if (address & 7)
		return -1;
	if (block != memory->block_address) {
		memory->block_address = 1;
		if (bpf_probe_read_user(memory->words, sizeof(memory->words), (void *)block))
			return -1;
		memory->block_address = block;
	}
	*ret_word = memory->words[(address & (STACK_BLOCK_BYTES - 1)) / 8];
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

INLINE __u64 cache_key(__u64 id, __u64 address)
{
	return (address + id * GOLDEN_RATIO) * GOLDEN_RATIO;
}

/* Yields the rule cached under `key`, or else that of `search`, which it then caches. */
#define CACHED(key, search)                                                                        \
	({                                                                                         \
		__u64 key_ = (key), rule_ = 0;                                                     \
		__u32 index_ = key_ >> (64 - RULE_CACHE_BITS);                                     \
		volatile struct cached_rule *entry_ = bpf_map_lookup_elem(&rule_cache, &index_);   \
		if (entry_) {                                                                      \
			rule_ = entry_->rule;                                                      \
			if ((entry_->check ^ rule_) != key_ && (rule_ = (search))) {               \
				entry_->rule = rule_;                                              \
				entry_->check = key_ ^ rule_;                                      \
			}                                                                          \
		}                                                                                  \
		rule_;                                                                             \
	})

/* Rules are cached by table too, so that a new process starts warm where another has been. */
__attribute__((noinline)) __u64 find_rule_in_page(__u64 page_key, __u64 address)
{
	const struct space_page *page = bpf_map_lookup_elem(&pages, &page_key);
	__u32 table, offset;
	__u64 at;

	if (!page)
		return 0;
	if (address >= page->next_page_start)
		return IN_LATER_PAGE;
	at = SEARCH_SORTED(page->starts, SPACE_PAGE_MAPPINGS, address);
	if (address - page->starts[at] >= page->mappings[at].size)
		return 0;
	table = page->mappings[at].table;
	offset = address - page->mappings[at].base;
	if (table == TABLE_FRAME_POINTERS)
		return (union rule){.kind = RULE_FRAME_POINTER}.bits;
	return CACHED(cache_key(-(__u64)table, offset), find_rule_in_table(table, offset));
}

__attribute__((noinline)) __u64 find_rule(__u64 space, __u64 address)
{
	for (__u32 number = 0; number < SPACE_MAX_PAGES; number++) {
		__u64 rule = find_rule_in_page(space_page_key(space, number), address);

		if (rule != IN_LATER_PAGE)
			return rule;
	}
	return 0;
}

INLINE __u64 find_rule_cached(__u64 space, __u64 address)
{
	return CACHED(cache_key(space, address), find_rule(space, address));
}

static long walk_one_frame(__u32 depth, struct capture **context)
{
	struct capture *capture = *context;
	struct stack_record *record = &capture->record;
	__u64 at = (__u64)record->kernel_depth + depth;
	union rule rule = {
		.bits = find_rule_cached(record->space, walk_lookup_address(&capture->walk))};

	if (rule.kind == RULE_MISSING) {
		record->end = WALK_NO_TABLE;
		return 1;
	}
	if (at >= MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
		return 1;
	capture->frames[at] = walk_frame_address(&capture->walk, rule);
	record->user_depth = depth + 1;
	record->end = walk_step(&capture->walk, &capture->memory, rule);
	return record->end != WALK_ON;
}

INLINE void walk_in_kernel(struct capture *capture)
{
	struct capture *context = capture;

	capture->memory.block_address = 1;
	bpf_loop(MAX_USER_FRAMES, walk_one_frame, &context, 0);
	if (capture->record.end == WALK_ON)
		capture->record.end = WALK_TOO_DEEP;
}
