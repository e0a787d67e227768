#include "cli/collect_options.h"

#include "base/text.h"
#include "base/time_text.h"

#define MAX_FREQUENCY 20000

static bool parse_count(const char *text, long max, long *ret)
{
	char *end;

	*ret = strtol(text, &end, 10);
	return end != text && !*end && *ret >= 1 && *ret <= max;
}

static int set_window(struct collect_options *options, const char *value, struct error *err)
{
	if (duration_parse(value, &options->window, err) < 0)
		return error_set(err, -EINVAL, "--window: %s", err->message);
	if (options->window < 100 * NS_PER_MS || options->window > 5 * NS_PER_MINUTE)
		return error_set(err, -EINVAL, "--window takes 100ms to 5m, not '%s'", value);
	return 0;
}

static int set_unwind(struct collect_options *options, const char *value, struct error *err)
{
	static const char *const modes[] = {
		[UNWIND_AUTO] = "auto", [UNWIND_COPY] = "copy", [UNWIND_FP] = "fp"};

	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		if (text_equal(value, modes[i])) {
			options->unwind = i;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "--unwind takes auto, copy or fp, not '%s'", value);
}

int collect_options_set(struct collect_options *options, const char *name, const char *value,
                        struct error *err)
{
	long number;

	if (text_equal(name, "freq")) {
		if (!parse_count(value, MAX_FREQUENCY, &number))
			return error_set(err, -EINVAL,
			                 "--freq takes 1 to %d samples a second, not '%s'",
			                 MAX_FREQUENCY, value);
		options->frequency = number;
	} else if (text_equal(name, "pid")) {
		if (!parse_count(value, INT32_MAX, &number))
			return error_set(err, -EINVAL,
			                 "--pid takes a process id, such as pgrep prints, not '%s'",
			                 value);
		options->pid = (pid_t)number;
	} else if (text_equal(name, "cgroup")) {
		options->cgroup = value;
	} else if (text_equal(name, "window")) {
		return set_window(options, value, err);
	} else if (text_equal(name, "unwind")) {
		return set_unwind(options, value, err);
	} else if (text_equal(name, "label")) {
		return labels_parse_pair(&options->labels, value, err);
	}
	return 0;
}

struct collect_options collect_options_default(enum batch_origin origin)
{
	bool is_daemon = origin == ORIGIN_DAEMON;

	return (struct collect_options){.origin = origin,
	                                .frequency = is_daemon ? 49 : 999,
	                                .window = (is_daemon ? 10 : 1) * NS_PER_SECOND};
}
