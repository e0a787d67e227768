/* Times and durations as people write them. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/error.h"

/* A short text, returned by value: `printf("%s", duration_text(ns).text)`. */
struct short_text {
	char text[48];
};

/* "90s", "1.5h", "1h30m": the units are ns, us, ms, s, m, h, d, w and y. */
int duration_parse(const char *text, int64_t *ret, struct error *err);

/* "500M", "1.5 GiB" or bytes. K, M, G and T count in 1024s, as do KiB and so on; kB and MB in
 * 1000s. */
int size_parse(const char *text, int64_t *ret, struct error *err);

/* What a time is read against. */
struct time_context {
	int64_t now;
	bool local; /* a time with no zone is local, not UTC */
};

/* RFC 3339, "2026-03-01 10:00", "2026-03-01", Unix seconds, "now" or "now-2h". */
int time_parse(const char *text, struct time_context context, int64_t *ret, struct error *err);

/* RFC 3339 in UTC, with as much of a fraction as it takes to be exact. */
struct short_text time_text(int64_t time);

/* Three digits in a unit that suits: "1.25 s", "340 ms". */
struct short_text duration_text(double nanoseconds);

/* Likewise for bytes: "1.50 MiB". */
struct short_text size_text(double bytes);

/* A profile's value in its unit: a duration, a size or a plain number. */
struct short_text value_text(double value, const char *unit);
