#include "base/time_text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"

/* Reads "12" or "1.5" as so many `unit`s. Returns the rest, or NULL. */
static const char *read_amount(const char *text, int64_t unit, int64_t *ret)
{
	__int128 whole = 0, fraction = 0, divisor = 1;

	if (!isdigit((unsigned char)*text))
		return NULL;
	for (; isdigit((unsigned char)*text); text++)
		whole = MIN(whole * 10 + (*text - '0'), (__int128)INT64_MAX + 1);
	if (text[0] == '.' && isdigit((unsigned char)text[1])) {
		for (text++; isdigit((unsigned char)*text); text++) {
			if (divisor > NS_PER_DAY)
				continue;
			fraction = fraction * 10 + (*text - '0');
			divisor *= 10;
		}
	}
	whole = whole * unit + fraction * unit / divisor;
	*ret = (int64_t)whole;
	return whole > INT64_MAX ? NULL : text;
}

/* Reads one number with its unit, such as "30m". */
static const char *read_duration_part(const char *text, int64_t *ret)
{
	static const struct {
		const char *name;
		int64_t length;
	} units[] = {
		{"ns", 1},
		{"us", NS_PER_US},
		{"ms", NS_PER_MS},
		{"s", NS_PER_SECOND},
		{"min", NS_PER_MINUTE},
		{"m", NS_PER_MINUTE},
		{"h", NS_PER_HOUR},
		{"d", NS_PER_DAY},
		{"w", 7 * NS_PER_DAY},
		{"y", 365 * NS_PER_DAY},
	};
	const char *unit = text + strspn(text, "0123456789.");

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (text_starts_with(unit, units[i].name))
			return read_amount(text, units[i].length, ret) == unit
			               ? unit + strlen(units[i].name)
			               : NULL;
	return NULL;
}

int size_parse(const char *text, int64_t *ret, struct error *err)
{
	static const char prefixes[] = "kmgt";
	const char *end = text + strspn(text, "0123456789."), *unit = end + strspn(end, " ");
	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
	const char *rest = unit + (prefix != NULL);
	bool is_decimal = strcasecmp(rest, "b") == 0;
	bool is_known = !*rest || is_decimal ||
	                (prefix && (strcasecmp(rest, "i") == 0 || strcasecmp(rest, "ib") == 0));
	int64_t scale = 1;

	for (const char *at = prefixes; prefix && at <= prefix; at++)
		scale *= is_decimal ? 1000 : 1024;
	if (!is_known || read_amount(text, scale, ret) != end)
		return error_set(
			err, -EINVAL,
			"'%.100s' is not a size: write a number and a unit, such as 500M or 2GiB",
			text);
	return 0;
}

int duration_parse(const char *text, int64_t *ret, struct error *err)
{
	const char *rest = text;
	int64_t sum = 0, part = 0;

	do {
		rest = read_duration_part(rest, &part);
		if (!rest || __builtin_add_overflow(sum, part, &sum))
			return error_set(
				err, -EINVAL,
				"'%s' is not a duration: write a number and a unit, such as "
				"500ms, 10s, 15m, 2h or 7d",
				text);
	} while (*rest);
	*ret = sum;
	return 0;
}

/* Reads one of `separators` (unless that is "") and then exactly `digits` digits. */
static bool read_field(const char **text, const char *separators, int digits, int *ret)
{
	const char *at = *text;
	int value = 0;

	if (*separators && (!*at || !strchr(separators, *at++)))
		return false;
	for (; digits > 0; digits--, at++) {
		if (!isdigit((unsigned char)*at))
			return false;
		value = value * 10 + (*at - '0');
	}
	*text = at;
	*ret = value;
	return true;
}

/* Reads "Z", "+02:00" or "-0500". A space stands for a plus that a URL did not escape. */
static bool read_zone(const char *text, int *ret_seconds)
{
	int sign = *text == '-' ? -1 : 1, hours = 0, minutes = 0;

	if (*text == 'Z' || *text == 'z')
		text++;
	else if (read_field(&text, "+- ", 2, &hours) && !read_field(&text, ":", 2, &minutes))
		(void)read_field(&text, "", 2, &minutes);
	*ret_seconds = sign * (hours * 3600 + minutes * 60);
	return !*text && hours < 24 && minutes < 60;
}

static bool read_date(const char *text, bool local, int64_t *ret)
{
	struct tm fields = {.tm_isdst = -1}, checked;
	int64_t nanoseconds = 0, seconds;
	int zone = 0;

	if (!read_field(&text, "", 4, &fields.tm_year) ||
	    !read_field(&text, "-", 2, &fields.tm_mon) ||
	    !read_field(&text, "-", 2, &fields.tm_mday))
		return false;
	if (read_field(&text, "Tt ", 2, &fields.tm_hour)) {
		if (!read_field(&text, ":", 2, &fields.tm_min))
			return false;
		if (*text == ':')
			text = read_amount(text + 1, NS_PER_SECOND, &nanoseconds);
	}
	if (!text || !read_zone(text, &zone) || nanoseconds >= 61 * NS_PER_SECOND)
		return false;
	fields.tm_year -= 1900;
	fields.tm_mon -= 1;
	checked = fields;
	seconds = timegm(&checked) - zone;
	if (checked.tm_mon != fields.tm_mon || checked.tm_mday != fields.tm_mday ||
	    checked.tm_min != fields.tm_min)
		return false;
	if (local && !*text)
		seconds = mktime(&fields);
	if (seconds >= INT64_MAX / NS_PER_SECOND - 61 || seconds < -NS_PER_DAY / NS_PER_SECOND)
		return false;
	*ret = MAX(seconds * NS_PER_SECOND + nanoseconds, 0);
	return true;
}

int time_parse(const char *text, struct time_context context, int64_t *ret, struct error *err)
{
	int64_t value = 0;
	const char *rest = read_amount(text, NS_PER_SECOND, &value);

	if (text_equal(text, "now"))
		value = context.now;
	else if (text_starts_with(text, "now-") && duration_parse(text + 4, &value, err) == 0)
		value = MAX(context.now - value, 0);
	else if ((!rest || *rest) && !read_date(text, context.local, &value))
		return error_set(
			err, -EINVAL,
			"'%s' is not a time: write 2026-03-01T10:00:00Z, '2026-03-01 10:00', "
			"Unix seconds, now or now-2h",
			text);
	*ret = value;
	return 0;
}

struct short_text time_text(int64_t time)
{
	time_t seconds = MAX(time, 0) / NS_PER_SECOND;
	int fraction = MAX(time, 0) % NS_PER_SECOND, digits = 9;
	struct short_text out;
	struct tm fields;
	size_t length = strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&seconds, &fields));

	for (; digits > 0 && fraction % 1000 == 0; digits -= 3)
		fraction /= 1000;
	(void)snprintf(out.text + length, sizeof(out.text) - length, "%s%.*dZ", digits ? "." : "",
	               digits, fraction);
	return out;
}

static struct short_text three_digits(double value, bool whole, const char *unit)
{
	int decimals = whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
	struct short_text out;

	(void)snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, unit);
	return out;
}

struct short_text duration_text(double nanoseconds)
{
	static const struct {
		const char *name;
		double length, from;
	} units[] = {
		{"d", NS_PER_DAY, 4 * NS_PER_DAY},
		{"h", NS_PER_HOUR, 2 * NS_PER_HOUR},
		{"min", NS_PER_MINUTE, 10 * NS_PER_MINUTE},
		{"s", NS_PER_SECOND, 0.9995 * NS_PER_SECOND},
		{"ms", NS_PER_MS, 0.9995 * NS_PER_MS},
		{"us", NS_PER_US, NS_PER_US},
	};

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (fabs(nanoseconds) >= units[i].from)
			return three_digits(nanoseconds / units[i].length, false, units[i].name);
	return three_digits(nanoseconds, true, nanoseconds == 0 ? "s" : "ns");
}

struct short_text size_text(double bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
	size_t unit = 0;

	for (; fabs(bytes) >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1024;
	return three_digits(bytes, unit == 0, units[unit]);
}

struct short_text value_text(double value, const char *unit)
{
	struct short_text out;

	if (text_equal(unit, "nanoseconds"))
		return duration_text(value);
	if (text_equal(unit, "bytes"))
		return size_text(value);
	(void)snprintf(out.text, sizeof(out.text), fabs(value) < 1e5 ? "%.6g" : "%.0f", value);
	return out;
}
