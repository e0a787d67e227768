/*
 * DB.sock, over which `ctl` speaks to a daemon. A request is words that each end with a NUL, up to
 * the end of the stream. The reply is 0 or a negative errno, a newline, and text.
 */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define CONTROL_MAX_CLIENTS 16
#define CONTROL_WAITS (CONTROL_MAX_CLIENTS + 1)

struct control_client {
	int fd;
	int64_t deadline; /* monotonic; 0 in a free slot */
	struct buffer request;
};

/* A zeroed one is closed, and may be polled all the same. */
struct control_socket {
	bool is_open;
	int fd;
	uid_t owner;
	struct buffer path;
	struct control_client clients[CONTROL_MAX_CLIENTS];
};

/* Replaces a socket that is there, so take the database's lock first. */
int control_listen(const char *database, struct control_socket *ret, struct error *err);
void control_close(struct control_socket *control);

/* Fills CONTROL_WAITS entries, and returns the timeout for poll(). */
int control_prepare(const struct control_socket *control, struct pollfd *waits);

/*
 * Reads what has come, without waiting. Returns the descriptor of a client whose request is whole,
 * which is then the caller's, or -1.
 */
int control_next(struct control_socket *control, struct buffer *ret_request);

/* Sends the text, or the error if that is not NULL, and closes the descriptor. It never waits. */
void control_reply(int fd, const struct buffer *text, const struct error *failure);

/* The client's side. -ECONNREFUSED if no daemon runs; otherwise the daemon's own result. */
int control_ask(const char *database, const struct buffer *request, int64_t patience,
                struct buffer *ret_text, struct error *err);

static inline void control_put_word(struct buffer *request, const char *word)
{
	buffer_puts(request, word);
	buffer_putc(request, '\0');
}
