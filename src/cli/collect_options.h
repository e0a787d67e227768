/* The flags that `serve` and `record` share. */
#pragma once

#include "collect/options.h"

/*
 * Applies one flag: `name` is "freq", "window", "unwind", "pid", "cgroup" or "label". A wrong value
 * gives -EINVAL. `value` must outlive the options; release their `labels` afterwards.
 */
int collect_options_set(struct collect_options *options, const char *name, const char *value,
                        struct error *err);

/* 49 Hz and 10 s windows for the daemon; 999 Hz and 1 s for a recording. */
struct collect_options collect_options_default(enum batch_origin origin);
