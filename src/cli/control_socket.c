#include "cli/control_socket.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/caller.h"
#include "base/cleanup.h"
#include "base/io.h"
#include "base/time_text.h"
#include "cli/database.h"

#define SUFFIX ".sock"
#define MAX_REQUEST (64 * KIB)
#define MAX_REPLY (16 * MIB)
#define REQUEST_PATIENCE (5 * NS_PER_SECOND)

/* An address holds 107 bytes, so the socket is bound through its folder and then renamed. */
static int bind_anywhere(int fd, const char *path, uid_t *ret_owner)
{
	AUTO_FREE char *copy = strdup(path);
	AUTO_CLOSE int folder = copy ? open(dirname(copy), O_PATH | O_CLOEXEC) : -1;
	AUTO_CLOSE int file = -1;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct stat status;
	int result = 0;

	if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
		return -EEXIST;
	(void)snprintf(address.sun_path, sizeof(address.sun_path),
	               "/proc/self/fd/%d/.flamewell-%d-%llx", folder, getpid(),
	               (long long)wall_now());
	if (folder < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return system_error();
	file = open(address.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fstat(file, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_nlink == 1)
		caller_give(file, address.sun_path);
	if (fstat(file, &status) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    rename(address.sun_path, path) < 0) {
		result = system_error();
		(void)unlink(address.sun_path);
	}
	*ret_owner = result == 0 && status.st_uid == caller_uid() ? caller_uid() : geteuid();
	return result;
}

int control_listen(const char *database, struct control_socket *ret, struct error *err)
{
	const char *path = database_sibling(database, SUFFIX, &ret->path);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int result = fd < 0 ? system_error() : bind_anywhere(fd, path, &ret->owner);

	if (result < 0)
		return error_set(err, result, "cannot make the socket %s (%s): %s", path,
		                 strerror(-result),
		                 result == -EEXIST ? "move that file away"
		                                   : "keep the database on a local file system");
	ret->fd = TAKE_FD(fd);
	ret->is_open = true;
	return 0;
}

static void drop_client(struct control_client *client)
{
	if (client->deadline)
		closep(&client->fd);
	client->deadline = 0;
	buffer_release(&client->request);
}

void control_close(struct control_socket *control)
{
	if (control->is_open) {
		/* Without privileges this may fail, and the next start replaces it. */
		(void)unlink(buffer_text(&control->path));
		closep(&control->fd);
	}
	control->is_open = false;
	for (size_t i = 0; i < CONTROL_MAX_CLIENTS; i++)
		drop_client(&control->clients[i]);
	buffer_release(&control->path);
}

int control_prepare(const struct control_socket *control, struct pollfd *waits)
{
	bool any = false;

	for (size_t i = 0; i < CONTROL_MAX_CLIENTS; i++) {
		const struct control_client *client = &control->clients[i];

		waits[i] =
			(struct pollfd){.fd = client->deadline ? client->fd : -1, .events = POLLIN};
		any |= client->deadline != 0;
	}
	waits[CONTROL_MAX_CLIENTS] =
		(struct pollfd){.fd = control->is_open ? control->fd : -1, .events = POLLIN};
	return any ? 1000 : -1;
}

static bool may_control(const struct control_socket *control, int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (peer.uid == 0 || peer.uid == geteuid() || peer.uid == control->owner);
}

/* With no slot free, the client that has been silent for longest gives way. */
static bool accept_client(struct control_socket *control)
{
	int fd = accept4(control->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct control_client *slot = control->clients;
	struct error refusal;

	if (fd < 0)
		return false;
	if (!may_control(control, fd)) {
		error_format(
			&refusal, -EACCES,
			"only root and the user who started the daemon may control it: use sudo");
		control_reply(fd, NULL, &refusal);
		return true;
	}
	for (size_t i = 1; i < CONTROL_MAX_CLIENTS; i++)
		if (control->clients[i].deadline < slot->deadline)
			slot = &control->clients[i];
	drop_client(slot);
	*slot = (struct control_client){.fd = fd, .deadline = monotonic_now() + REQUEST_PATIENCE};
	return true;
}

/* Whether its request is whole. One that is late, or whose sender gave up, is dropped. */
static bool read_request(struct control_client *client)
{
	struct buffer *request = &client->request;
	int result =
		io_read_all(client->fd, MAX_REQUEST - MIN(request->size, MAX_REQUEST), request);
	struct pollfd hangup = {.fd = client->fd};
	struct error refusal;

	if (result == -EAGAIN && monotonic_now() < client->deadline)
		return false;
	if (result == 0 && request->size && !request->data[request->size - 1] &&
	    poll(&hangup, 1, 0) == 0)
		return true;
	error_format(&refusal, -EINVAL, "a request must come whole, within 5 s and 64 KiB");
	control_reply(TAKE_FD(client->fd), NULL, &refusal);
	drop_client(client);
	return false;
}

int control_next(struct control_socket *control, struct buffer *ret_request)
{
	/* Bounded, so that a flood of clients cannot keep the windows waiting. */
	for (size_t round = 0; control->is_open && round < CONTROL_MAX_CLIENTS; round++) {
		for (size_t i = 0; i < CONTROL_MAX_CLIENTS; i++) {
			struct control_client *client = &control->clients[i];

			if (!client->deadline || !read_request(client))
				continue;
			*ret_request = TAKE(client->request, (struct buffer){0});
			client->deadline = 0;
			return TAKE_FD(client->fd);
		}
		if (!accept_client(control))
			break;
	}
	return -1;
}

void control_reply(int fd, const struct buffer *text, const struct error *failure)
{
	AUTO(buffer_release) struct buffer reply = {0};

	buffer_printf(&reply, "%d\n%s", failure ? failure->code : 0,
	              failure ? failure->message : buffer_text(text));
	/* The NUL shows that it is whole. */
	(void)setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){(int)MAX(2 * reply.size, MIB)},
	                 sizeof(int));
	(void)send(fd, buffer_text(&reply), reply.size + 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	(void)close(fd);
}

static int connect_anywhere(int fd, const char *path, int64_t patience)
{
	AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct timeval limit = {.tv_sec = patience / NS_PER_SECOND};

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
	if (file < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return system_error();
	return 0;
}

static int exchange(int fd, const struct buffer *request, struct buffer *reply)
{
	int result;

	/* A daemon that refuses us may hang up first. Its reply can be read all the same. */
	if (send(fd, request->data, request->size, MSG_NOSIGNAL) == (ssize_t)request->size)
		(void)shutdown(fd, SHUT_WR);
	result = io_read_all(fd, MAX_REPLY, reply);
	if (reply->size && !reply->data[reply->size - 1] && strchr(reply->data, '\n'))
		return 0;
	return result ?: -ECONNRESET;
}

int control_ask(const char *database, const struct buffer *request, int64_t patience,
                struct buffer *ret_text, struct error *err)
{
	AUTO(buffer_release) struct buffer name = {0}, reply = {0};
	const char *path = database_sibling(database, SUFFIX, &name), *text;
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int result = fd < 0 ? system_error() : connect_anywhere(fd, path, patience);

	if (request->failed)
		return error_nomem(err);
	if (result == -ENOENT || result == -ECONNREFUSED)
		return error_set(err, -ECONNREFUSED,
		                 "no daemon is running on %s: start one with flamewell serve, or "
		                 "name its database with --db",
		                 database);
	if (result < 0 && result != -EAGAIN)
		return error_set(
			err, result, "cannot connect to %s (%s)%s", path, strerror(-result),
			result == -EACCES ? ": use sudo, or run as the daemon's user" : "");
	result = result ?: exchange(fd, request, &reply);
	if (result == -EAGAIN)
		return error_set(
			err, -ETIMEDOUT,
			"the daemon of %s gave no answer in %s: see whether it is stopped, or "
			"its disk is stuck",
			database, duration_text((double)patience).text);
	if (result < 0)
		return error_set(err, -EPIPE,
		                 "the daemon of %s ended before it answered: see its log",
		                 database);
	text = strchr(buffer_text(&reply), '\n') + 1;
	result = (int)strtol(buffer_text(&reply), NULL, 10);
	if (result < 0)
		return error_set(err, result, "%s", text);
	buffer_puts(ret_text, text);
	return 0;
}
