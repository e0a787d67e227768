/* SPDX-License-Identifier: GPL-2.0-only */
/* The one buffer through which all records reach the collector, in order. */
#pragma once

#include "bpf/scope.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

INLINE __u64 ring_fill(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* The last quarter is kept for the samples themselves, so that totals stay right. */
INLINE int ring_is_nearly_full(void)
{
	return ring_fill() > config.ring_bytes / 4 * 3;
}
