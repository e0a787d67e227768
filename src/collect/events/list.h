/* A list as -e takes it: names with commas between them, and groups in braces. */
#pragma once

#include "collect/events/event.h"

#define MAX_LISTED_EVENTS 1024

struct listed_event {
	struct event event; /* without parts if it cannot be had */
	unsigned group;     /* from 1; 0 outside braces */
	char *reason;       /* why it cannot be had, on all or on some of what was asked; or NULL */
};

struct event_list {
	ARRAY(struct listed_event) all;
	unsigned groups;
};

/* Appends to `list`. An event that this machine lacks is no error: it gets a reason. */
int event_list_parse(struct event_list *list, const char *root, const char *text,
                     struct error *err);
void event_list_release(struct event_list *list);
