#include "base/text.h"
#include "http/request.h"

#define MAX_CONNECTIONS 256
#define IDLE_SECONDS 60
#define CONNECTION_MEMORY (128 * KIB) /* bounds a request's URL and headers */
#define THREAD_STACK (8 * MIB)        /* for the demangler */

static const struct route *find_route(const char *path, const char **ret_rest)
{
	for (const struct route *route = routes; route->path; route++) {
		size_t length = strcspn(route->path, "*");

		if (strncmp(path, route->path, length) == 0 &&
		    (route->path[length] || !path[length])) {
			*ret_rest = path + length;
			return route;
		}
	}
	return NULL;
}

static int check_access(const struct request *request, struct error *err)
{
	const char *authorization = request_header(request, "Authorization") ?: "";
	char *password = NULL;
	char *user = MHD_basic_auth_get_username_password(request->connection, &password);
	struct credentials given = {password, request_header(request, "Host"),
	                            request_header(request, "Origin")};
	int status;

	if (strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
		given.token = authorization + strlen("Bearer ");
	status = access_check(request->server->access, &given,
	                      request->route->access == ROUTE_WRITE, err);
	MHD_free(user);
	MHD_free(password);
	return status;
}

/* All that can be judged before the body comes. */
static int admit(struct request *request, const char *path, const char *method, struct error *err)
{
	const struct route *route = request->route = find_route(path, &request->rest);
	bool reads = text_equal(method, "GET") || text_equal(method, "HEAD");

	if (!route)
		return error_set(err, -ENOENT, "a path starts with a slash");
	if (route->access == ROUTE_WRITE ? !text_equal(method, "POST") : !reads)
		return error_set(err, -ENOTSUP, "%.200s takes %s only", path,
		                 route->access == ROUTE_WRITE ? "POST" : "GET");
	if (route->access != ROUTE_OPEN && check_access(request, err) < 0)
		return err->code;
	if (request_check_parameters(request, err) < 0)
		return err->code;
	return route->receive ? route->receive(request, "", 0, err) : 0;
}

static struct store *borrow_reader(struct server *server)
{
	struct store *store;

	(void)pthread_mutex_lock(&server->lock);
	while (server->idle_count == 0)
		(void)pthread_cond_wait(&server->reader_returned, &server->lock);
	store = server->idle_readers[--server->idle_count];
	(void)pthread_mutex_unlock(&server->lock);
	return store;
}

static void return_reader(struct server *server, struct store *store)
{
	(void)pthread_mutex_lock(&server->lock);
	server->idle_readers[server->idle_count++] = store;
	(void)pthread_cond_signal(&server->reader_returned);
	(void)pthread_mutex_unlock(&server->lock);
}

static const char *get_parameter(const char *name, const void *request)
{
	return request_parameter(request, name);
}

static int answer(struct request *request, struct error *err)
{
	struct server *server = request->server;
	int status;

	request->query = (struct query){.time.now = wall_now(), .cancelled = &server->stopping};
	query_read_words(&request->query, get_parameter, request);
	if (request->route->access != ROUTE_READ)
		return request->route->answer(request, err);
	request->store = borrow_reader(server);
	status = request->route->answer(request, err);
	return_reader(server, TAKE_PTR(request->store));
	return status;
}

/* Called once with the headers, once for each piece of a body, and once at the end. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **state)
{
	struct request *request = *state;
	struct error *err;

	(void)version;
	if (!request) {
		*state = request = calloc(1, sizeof(*request));
		if (!request)
			return MHD_NO;
		request->server = server;
		request->connection = connection;
		err = &request->failure;
		return admit(request, path, method, err) < 0 ? reply_send(request, err) : MHD_YES;
	}
	err = &request->failure;
	if (*size) {
		if (!request->route->receive)
			return MHD_NO;
		if (err->code == 0 && request->route->receive(request, bytes, *size, err) == 0)
			err->code = 0;
		*size = 0;
		return MHD_YES;
	}
	return reply_send(request, err->code < 0 || answer(request, err) < 0 ? err : NULL);
}

static void on_completed(void *server, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
	struct request *request = TAKE_PTR(*state);

	(void)server, (void)connection, (void)reason;
	if (!request)
		return;
	importer_free(request->importer);
	buffer_release(&request->body);
	buffer_release(&request->warnings);
	free(request);
}

int server_new(const char *database, const struct access *access, struct server **ret,
               struct error *err)
{
	AUTO(server_freep) struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_nomem(err);
	*server = (struct server){.access = access,
	                          .started = wall_now(),
	                          .writer_lock = PTHREAD_MUTEX_INITIALIZER,
	                          .quality_lock = PTHREAD_MUTEX_INITIALIZER,
	                          .lock = PTHREAD_MUTEX_INITIALIZER,
	                          .reader_returned = PTHREAD_COND_INITIALIZER};
	if (store_open(database, STORE_WRITE, &server->writer, err) < 0)
		return err->code;
	for (; server->idle_count < READER_COUNT; server->idle_count++)
		if (store_open(database, STORE_READ, &server->idle_readers[server->idle_count],
		               err) < 0)
			return err->code;
	*ret = TAKE_PTR(server);
	return 0;
}

int server_start(struct server *server, int listener, struct error *err)
{
	server->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
		MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK, MHD_OPTION_END);
	return server->daemon ? 0
	                      : error_set(err, system_error(), "cannot start the HTTP server: %m");
}

void server_free(struct server *server)
{
	if (!server)
		return;
	server->stopping = true;
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	while (server->idle_count)
		store_close(server->idle_readers[--server->idle_count]);
	store_close(server->writer);
	quality_release(&server->quality);
	free(server);
}

void server_set_collector(struct server *server, bool collecting,
                          const struct collect_status *status)
{
	(void)pthread_mutex_lock(&server->lock);
	server->collecting = collecting;
	server->collector = *status;
	(void)pthread_mutex_unlock(&server->lock);
}
