/* One line of the kernel's trace text, from tracefs or `trace-cmd report`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A part of a line. */
struct ftrace_word {
	const char *text;
	size_t size;
};

struct ftrace_line {
	struct ftrace_word task, event;
	uint32_t tid, pid; /* `pid` is 0 without the tgid column */
	int64_t time;
	bool has_seconds; /* a counting clock's ticks have no decimal point */
	const char *fields;
};

/* Undoes what a terminal or a web page adds to a copy: colours and no-break spaces. */
void ftrace_clean_line(char *text);

/* "TASK-TID (PID) [CPU] FLAGS TIME: EVENT: FIELDS", where (PID) and FLAGS may be absent. */
bool ftrace_parse_line(const char *text, struct ftrace_line *ret);

/* Whether the line says how many events are missing, which may be none. */
bool ftrace_parse_loss(const char *text, uint64_t *ret);

/* The value of "KEY=VALUE", up to a comma or a space; its text is NULL when it is absent. */
struct ftrace_word ftrace_field(const struct ftrace_line *line, const char *key);
/* A field that is a number in `base`, or two with a colon between if `ret_second` is not NULL. */
bool ftrace_number(const struct ftrace_line *line, const char *key, int base, uint64_t *ret,
                   uint64_t *ret_second);
