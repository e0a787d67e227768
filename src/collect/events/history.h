/* Keeps the rates of the events that --events names, and their derived figures, as counters. */
#pragma once

#include "collect/events/counting.h"
#include "collect/scope.h"
#include "collect/window.h"

/* A zeroed one counts nothing, and costs nothing. */
struct event_history {
	struct counting counting;
	int64_t last_read;
	bool is_on;
};

/* Begins afresh, stopped. An event that cannot be had is no error: it is warned of. */
int event_history_open(struct event_history *history, const char *events, const struct scope *scope,
                       struct error *err);
void event_history_switch(struct event_history *history, bool on);

/* Call it about once a second. */
void event_history_tick(struct event_history *history, struct window *window, struct labels labels);
/* Fills a window that is about to close. */
void event_history_flush(struct event_history *history, struct window *window,
                         struct labels labels);

void event_history_status(const struct event_history *history, struct source_status *ret);
void event_history_release(struct event_history *history);
