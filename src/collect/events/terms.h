/* What stands between the slashes of pmu/event=0x3c,umask=1/, by the PMU's files in sysfs. */
#pragma once

#include "collect/events/pmus.h"

bool pmu_has_alias(const struct pmu *pmu, const char *name);

/*
 * Adds a part on `pmu`, and takes the event's unit, scale and name from the terms. Returns -ENOENT
 * for a word that the PMU does not know, and -EINVAL for terms that are wrong anywhere.
 */
int terms_add_part(struct event *event, const struct pmus *pmus, const struct pmu *pmu,
                   const char *terms, struct error *err);

/* Reads "r1a8": a code from the CPU's manual. */
bool raw_code_parse(const char *text, uint64_t *ret);
