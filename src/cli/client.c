#include "cli/client.h"

#include <arpa/inet.h>
#include <ctype.h>
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <jansson.h>

#include "base/cleanup.h"
#include "base/static_build.h"
#include "base/text.h"
#include "base/version.h"

#define CONNECT_SECONDS 10L
#define SILENT_SECONDS 3600L /* the server's own limit on a query comes long before */
#define MAX_ANSWER_BYTES (2 * GIB)

#define CURL_FUNCTIONS(X)                                                                          \
	X(easy_init)                                                                               \
	X(easy_setopt)                                                                             \
	X(easy_perform)                                                                            \
	X(easy_getinfo)                                                                            \
	X(easy_cleanup) X(easy_strerror) X(url) X(url_set) X(url_get) X(url_cleanup) X(free)

#define DECLARE(name) __typeof__(curl_##name) *(name);
static struct {
	CURL_FUNCTIONS(DECLARE)
} curl;

static int load_curl(struct error *err)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);
	bool loaded = library != NULL;

#define LOAD(name) loaded = loaded && (curl.name = dlsym(library, "curl_" #name)) != NULL;
	CURL_FUNCTIONS(LOAD)
	return loaded ? 0
	              : error_set(err, -ENOSYS,
	                          "--server needs libcurl 7.62 or later: " LIBRARY_CURE(
					  "install the package libcurl4"));
}

void client_put_escaped(struct buffer *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		buffer_printf(out, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
}

/* `host` is as in a URL, with an IPv6 address in brackets. */
static bool is_loopback(const char *host)
{
	struct in_addr address;

	return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]") ||
	       (inet_pton(AF_INET, host, &address) == 1 &&
	        ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* A URL that is refused is not repeated, since it may have a token in it. */
static int check_server(const struct client_request *request, bool *ret_loopback, struct error *err)
{
	bool plain = strncasecmp(request->server, "http://", strlen("http://")) == 0;
	CURLU *url;
	char *host = NULL;

	if (strpbrk(request->server, "@?#"))
		return error_set(
			err, -EINVAL,
			"--server takes no user, password or parameters: give a token with "
			"--token-file or $FLAMEWELL_TOKEN");
	url = curl.url();
	if (url && (plain || strncasecmp(request->server, "https://", strlen("https://")) == 0) &&
	    curl.url_set(url, CURLUPART_URL, request->server, 0) == CURLUE_OK)
		(void)curl.url_get(url, CURLUPART_HOST, &host, 0);
	curl.url_cleanup(url);
	if (!host)
		return error_set(
			err, -EINVAL,
			"--server needs a URL, such as http://127.0.0.1:7070 or https://HOST");
	*ret_loopback = is_loopback(host);
	curl.free(host);
	if (plain && request->token && !*ret_loopback)
		return error_set(
			err, -EINVAL,
			"the token is not sent to %.200s, since anyone on the way could read it: "
			"use https://, or a tunnel such as ssh -L",
			request->server);
	return 0;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
	struct buffer *body = context;

	body->failed |= body->size + size * count > MAX_ANSWER_BYTES;
	buffer_append(body, bytes, size * count);
	return body->failed ? 0 : size * count;
}

static int explain_failure(const struct client_request *request, CURLcode code, const char *detail,
                           struct error *err)
{
	const char *cure = code == CURLE_PEER_FAILED_VERIFICATION
	                           ? "name its authority with --ca-file"
	                   : code == CURLE_SSL_CACERT_BADFILE ? "give --ca-file certificates in PEM"
	                   : code == CURLE_SSL_CONNECT_ERROR  ? "check that it speaks https"
	                   : code == CURLE_WRITE_ERROR        ? "ask for less"
	                                               : "check that flamewell serve listens there";

	return error_set(err, -EIO, "no answer from %.200s (%s): %s", request->server,
	                 *detail ? detail : curl.easy_strerror(code), cure);
}

static int explain_status(const struct client_request *request, long status,
                          const struct buffer *body, struct error *err)
{
	json_t *answer = json_loadb(buffer_text(body), body->size, 0, NULL);
	const char *message =
		json_string_value(json_object_get(json_object_get(answer, "error"), "message"));

	if (status == 401)
		error_format(err, -EACCES,
		             "%.200s %s: give the one in its DB.token with --token-file or "
		             "$FLAMEWELL_TOKEN",
		             request->server,
		             request->token ? "refused the token" : "needs a token");
	else if (message && status != 404 && status != 405)
		error_format(err, status == 400 ? -EINVAL : -EIO, "%s", message);
	else
		error_format(
			err, -EIO,
			"%.200s answered with the status %ld: check that it is the address of a "
			"flamewell as new as this one",
			request->server, status);
	json_decref(answer);
	return err->code;
}

/* Redirects are not followed, so the token goes to the named server only. */
static CURLcode configure(CURL *handle, const struct client_request *request, bool loopback)
{
	CURLcode code = CURLE_OK;

#define SET(option, value) code = code ?: curl.easy_setopt(handle, CURLOPT_##option, value)
	SET(USERAGENT, "flamewell/" FLAMEWELL_VERSION);
	SET(ACCEPT_ENCODING, "");
	SET(CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(LOW_SPEED_LIMIT, 1L);
	SET(LOW_SPEED_TIME, SILENT_SECONDS);
	SET(TCP_KEEPALIVE, 1L);
	SET(WRITEFUNCTION, receive);
	if (loopback)
		SET(PROXY, "");
	if (request->writes)
		SET(POSTFIELDS, "");
	if (request->ca_file) {
		SET(CAINFO, request->ca_file);
		(void)curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
	}
	if (request->token) {
		SET(HTTPAUTH, CURLAUTH_BEARER);
		SET(XOAUTH2_BEARER, request->token);
	}
	return code;
}

int client_send(const struct client_request *request, struct buffer *ret, struct error *err)
{
	AUTO(buffer_release) struct buffer url = {0};
	char detail[CURL_ERROR_SIZE] = "";
	bool loopback = false;
	long status = 0;
	CURLcode code;
	CURL *handle;

	if (load_curl(err) < 0 || check_server(request, &loopback, err) < 0)
		return err->code;
	buffer_puts(&url, request->server);
	while (text_ends_with(buffer_text(&url), "/"))
		buffer_truncate(&url, url.size - 1);
	buffer_puts(&url, request->target);
	handle = url.failed ? NULL : curl.easy_init();
	if (!handle)
		return error_nomem(err);
	code = configure(handle, request, loopback);
	SET(URL, url.data);
	SET(WRITEDATA, ret);
	SET(ERRORBUFFER, detail);
	code = code ?: curl.easy_perform(handle);
	(void)curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
	curl.easy_cleanup(handle);
	if (code != CURLE_OK)
		return explain_failure(request, code, detail, err);
	return status == 200 ? 0 : explain_status(request, status, ret, err);
}
