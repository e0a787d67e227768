#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/signalfd.h>

#include "base/caller.h"
#include "base/log.h"
#include "base/privileges.h"
#include "base/text.h"
#include "base/time_text.h"
#include "cli/collect_options.h"
#include "cli/command.h"
#include "cli/database.h"
#include "collect/child.h"
#include "http/listener.h"
#include "http/server.h"

#define DEFAULT_ADDRESS "127.0.0.1:7070"

static const struct flag server_flags[] = {
	{"listen", "HOST:PORT", "where to serve; port 0 picks one (default: " DEFAULT_ADDRESS ")",
         0},
	{"public-url", "URL", "the address that a proxy serves the page under", 0},
	{"no-collect", NULL, "only serve what is stored; needs no privileges", 0},
	{0},
};

struct daemon {
	struct collect_options options;
	struct collector_child collector;
	bool collecting;
	struct access access;
	struct listener listener;
	struct store *store;
	struct server *server;
	int lock, signals;
	uint64_t unstored; /* samples of windows that the store refused */
};

static void daemon_release(struct daemon *daemon)
{
	collector_child_release(&daemon->collector);
	server_free(daemon->server);
	store_close(daemon->store);
	closep(&daemon->listener.fd);
	closep(&daemon->lock);
	closep(&daemon->signals);
	buffer_release(&daemon->options.labels);
}

static int read_flags(struct daemon *daemon, const struct arguments *args, struct error *err)
{
	const char *public_url = arguments_get(args, "public-url");

	daemon->collecting = !arguments_has(args, "no-collect");
	for (const struct flag *flag = collect_flags; flag->name; flag++)
		ARRAY_FOREACH(given, args->flags)
			if (!daemon->collecting && given->source == SOURCE_COMMAND_LINE &&
			    given->name == flag->name)
				return error_set(
					err, -EINVAL,
					"--%s does nothing with --no-collect: drop one of them",
					flag->name);
	if (arguments_collect(args, ORIGIN_DAEMON, &daemon->options, err) < 0)
		return err->code;
	return public_url ? access_set_public_url(&daemon->access, public_url, err) : 0;
}

/* The kernel drops the lock with the process, so a file that is left behind blocks nothing. */
static int take_lock(struct daemon *daemon, const char *database, struct error *err)
{
	AUTO_FREE char *real = realpath(database, NULL);
	AUTO(buffer_release) struct buffer path = {0};

	buffer_printf(&path, "%s.lock", real ?: database);
	daemon->lock = caller_create(buffer_text(&path), 0600);
	if (daemon->lock == -EEXIST)
		daemon->lock = open(buffer_text(&path), O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (daemon->lock >= 0 && flock(daemon->lock, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return error_set(
			err, -EBUSY,
			"another flamewell serve is already using %s: stop it, or name another "
			"database with --db",
			database);
	return error_set(err, system_error(), "cannot lock %s (%m): run as the database's owner",
	                 buffer_text(&path));
}

/* Opens all that the server needs while it still has the privileges to. */
static int open_resources(struct daemon *daemon, const struct arguments *args, struct error *err)
{
	const char *database = database_path(args);
	const char *address = arguments_get(args, "listen") ?: DEFAULT_ADDRESS;
	AUTO(buffer_release) struct buffer token_path = {0};

	buffer_printf(&token_path, "%s.token", database);
	if (database_open_for_writing(args, &daemon->store, err) < 0 ||
	    take_lock(daemon, database, err) < 0 ||
	    listener_open(address, &daemon->listener, err) < 0 ||
	    access_load_token(&daemon->access, buffer_text(&token_path), err) < 0)
		return err->code;
	daemon->access.open_reads = daemon->listener.loopback;
	return server_new(database, &daemon->access, &daemon->server, err);
}

/* It comes before the threads, which inherit the mask. */
static int catch_signals(struct daemon *daemon, struct error *err)
{
	sigset_t set;

	(void)sigemptyset(&set);
	(void)sigaddset(&set, SIGTERM);
	(void)sigaddset(&set, SIGINT);
	if (signal(SIGHUP, SIG_DFL) == SIG_IGN)
		(void)signal(SIGHUP, SIG_IGN); /* started under nohup */
	else
		(void)sigaddset(&set, SIGHUP);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);
	daemon->signals = signalfd(-1, &set, SFD_CLOEXEC);
	return daemon->signals < 0 ? error_set(err, system_error(), "cannot catch signals: %m") : 0;
}

/* A full disk must not end the daemon. What it could not store is counted as lost. */
static void store_window(struct daemon *daemon, const struct batch *batch)
{
	struct error err;

	if (store_put(daemon->store, batch, &err) == 0)
		return;
	log_error("the window at %s is lost: %s", time_text(batch->start).text, err.message);
	ARRAY_FOREACH(series, batch->series)
		ARRAY_FOREACH(sample, series->samples)
			daemon->unstored += sample->count;
}

static void publish_status(struct daemon *daemon)
{
	struct collect_status status = daemon->collector.status;

	status.lost += daemon->unstored;
	server_set_collector(daemon->server, daemon->collecting, &status);
}

static int receive(struct daemon *daemon, struct error *err)
{
	AUTO(batch_freep) struct batch *batch = NULL;
	int status = collector_child_receive(&daemon->collector, &batch, err);

	if (batch)
		store_window(daemon, batch);
	daemon->collecting = status > 0;
	publish_status(daemon);
	return MIN(status, 0);
}

static int run_until_stopped(struct daemon *daemon, struct error *err)
{
	for (;;) {
		struct pollfd waits[] = {
			{.fd = daemon->signals, .events = POLLIN},
			{.fd = daemon->collecting ? daemon->collector.fd : -1, .events = POLLIN},
		};

		if (poll(waits, COUNT_OF(waits), -1) < 0 && errno != EINTR)
			return error_set(err, system_error(), "cannot wait for events: %m");
		if (waits[0].revents)
			break;
		if (waits[1].revents && receive(daemon, err) < 0)
			return err->code;
	}
	if (daemon->collecting)
		collector_child_stop(&daemon->collector);
	while (daemon->collecting)
		if (receive(daemon, err) < 0)
			return err->code;
	return 0;
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(daemon_release)
	struct daemon daemon = {.collector.fd = -1, .listener.fd = -1, .lock = -1, .signals = -1};

	if (read_flags(&daemon, args, err) < 0 ||
	    (daemon.collecting &&
	     collector_child_start(&daemon.options, &daemon.collector, err) < 0) ||
	    open_resources(&daemon, args, err) < 0 || catch_signals(&daemon, err) < 0 ||
	    privileges_drop_all(err) < 0)
		return err->code;
	publish_status(&daemon);
	if (server_start(daemon.server, TAKE_FD(daemon.listener.fd), err) < 0)
		return err->code;
	if (!daemon.listener.loopback)
		log_info("every request needs the token in %s.token; a browser takes it as the "
		         "password",
		         database_path(args));
	log_info("%s %s. Open %s", daemon.collecting ? "profiling into" : "serving",
	         database_path(args), daemon.listener.url);
	return run_until_stopped(&daemon, err);
}

const struct command serve_command = {
	.name = "serve",
	.summary = "Profile this machine all the time, and serve the page and the API",
	.examples = "  sudo flamewell serve\n"
		    "  flamewell serve --no-collect --db copy.db\n",
	.flags = {server_flags, collect_flags, database_flags},
	.run = run,
};
