/* The terminal that `top` draws on, and what ends its waiting. */
#pragma once

#include <termios.h>

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed one is closed. */
struct screen {
	bool is_open, has_keys;
	int signals;
	struct termios before;
};

enum screen_event {
	SCREEN_TIME_UP,
	SCREEN_REDRAW,
	SCREEN_QUIT,
};

/* Whether stdout is a terminal that can be drawn on. */
bool screen_is_possible(void);
int screen_open(struct screen *screen, struct error *err);
void screen_close(struct screen *screen);

/* How many lines of text screen_draw() has room for. */
size_t screen_lines(void);
/* Replaces what is shown with printable text, cut to fit. */
int screen_draw(const char *text, struct error *err);
/* `until` is monotonic. */
enum screen_event screen_wait(struct screen *screen, int64_t until);
