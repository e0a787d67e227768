/* SPDX-License-Identifier: GPL-2.0-only */
/* Shows the collector what a leaf without unwind rules is about to do: it may have no frame. */
#pragma once

#include "bpf/registers.bpf.h"
#include "bpf/ring.bpf.h"

INLINE void send_leaf(const struct record_header *header, __u64 pc, __u64 anchor)
{
	struct leaf_record *leaf = bpf_ringbuf_reserve(&ring, sizeof(*leaf), 0);

	if (!leaf)
		return;
	leaf->header = (struct record_header){RECORD_LEAF, header->slot, header->time};
	leaf->pc = pc;
	/* A mapping may end within reach. What cannot be read is zero. */
	if (bpf_probe_read_user(leaf->code, sizeof(leaf->code), (void *)pc))
		bpf_probe_read_user(leaf->code, sizeof(leaf->code) / 8, (void *)pc);
	read_leaf_returns(leaf, anchor);
	bpf_ringbuf_submit(leaf, BPF_RB_NO_WAKEUP);
}
