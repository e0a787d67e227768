/* The flags that `serve` and `record` share. */
#pragma once

#include "cli/options.h"
#include "collect/options.h"

extern const struct flag collect_flags[];

/* The values must outlive the options; release their `labels` afterwards. */
int arguments_collect(const struct arguments *args, enum batch_origin origin,
                      struct collect_options *options, struct error *err);
