/* The table of routes, and those that only pass a query on. */
#include "base/text.h"
#include "http/request.h"
#include "http/transfer.h"
#include "http/web_files.h"
#include "query/counters.h"
#include "query/diff.h"
#include "query/flamegraph.h"
#include "query/lists.h"
#include "query/merge.h"
#include "query/report.h"
#include "query/spans.h"
#include "query/timeline.h"

#define QUERY_WORDS "range type where focus ignore names "
#define DEFAULT_BUCKETS 200
#define MAX_BUCKETS 10000
#define MAX_NODES 2000000
#define MAX_WARNING_HEADER 2000

static int health(struct request *request, struct error *err)
{
	(void)err;
	request->media_type = "text/plain; charset=utf-8";
	buffer_puts(&request->body, "ok\n");
	return 0;
}

static const char *media_type_of(const char *path)
{
	static const char *const types[][2] = {
		{".html", "text/html; charset=utf-8"},
		{".js", "text/javascript; charset=utf-8"},
		{".css", "text/css; charset=utf-8"},
		{".svg", "image/svg+xml"},
	};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (text_ends_with(path, types[i][0]))
			return types[i][1];
	return "application/octet-stream";
}

static int page(struct request *request, struct error *err)
{
	for (const struct web_file *file = web_files; file->path; file++) {
		if (text_equal(file->path + 1, *request->rest ? request->rest : "index.html")) {
			request->media_type = media_type_of(file->path);
			buffer_append(&request->body, file->start, file->end - file->start);
			return 0;
		}
	}
	return error_set(err, -ENOENT, "there is nothing at /%.200s: docs/http.md lists the routes",
	                 request->rest);
}

static int types(struct request *request, struct error *err)
{
	return list_types_json(request->store, &request->query, &request->body, err);
}

static int labels(struct request *request, struct error *err)
{
	return list_labels_json(request->store, &request->query,
	                        *request->rest ? request->rest : NULL, &request->body, err);
}

static int snapshots(struct request *request, struct error *err)
{
	return list_snapshots_json(request->store, &request->body, err);
}

static int timeline(struct request *request, struct error *err)
{
	int64_t buckets = DEFAULT_BUCKETS;

	return request_number(request, "buckets", 1, MAX_BUCKETS, &buckets, err)
	               ?: query_timeline(request->store, &request->query, buckets, &request->body,
	                                 err);
}

static int flamegraph(struct request *request, struct error *err)
{
	AUTO(answer_release) struct answer answer = {0};
	int64_t max_nodes = DEFAULT_MAX_NODES;

	if (request_number(request, "max_nodes", 1, MAX_NODES, &max_nodes, err) < 0 ||
	    query_merge(request->store, &request->query, NULL, &answer, err) < 0)
		return err->code;
	flamegraph_put_json(&answer, max_nodes, &request->body);
	return 0;
}

static int report(struct request *request, struct error *err)
{
	AUTO(report_release) struct report result = {0};
	int64_t top = 0;

	if (request_number(request, "top", 0, INT32_MAX, &top, err) < 0 ||
	    query_report(request->store, &request->query, request_parameter(request, "by"), top,
	                 &result, err) < 0)
		return err->code;
	report_put_json(&result, &request->body);
	return 0;
}

static int diff(struct request *request, struct error *err)
{
	AUTO(diff_release) struct diff result = {0};
	int64_t top = 0, max_nodes = DEFAULT_MAX_NODES;

	request->query.base = request_parameter(request, "base");
	if (!request->query.base)
		return error_set(err, -EINVAL,
		                 "a diff needs base=RANGE, such as base=now-2h..now-1h");
	if (request_number(request, "top", 0, INT32_MAX, &top, err) < 0 ||
	    request_number(request, "max_nodes", 1, MAX_NODES, &max_nodes, err) < 0 ||
	    query_diff(request->store, &request->query, top, &result, err) < 0)
		return err->code;
	diff_put_json(&result, max_nodes, &request->body);
	return 0;
}

static int spans(struct request *request, struct error *err)
{
	AUTO(spans_release) struct spans result = {0};
	struct span_query words = {.include = request_parameter(request, "include"),
	                           .exclude = request_parameter(request, "exclude"),
	                           .iterations = request_parameter(request, "iterations"),
	                           .min_duration =
	                                   request_parameter(request, "min_duration")
	                                           ?: request_parameter(request, "min-duration"),
	                           .sort = request_parameter(request, "sort"),
	                           .summary = request_switch(request, "summary")};
	int64_t top = 0;

	if (request_number(request, "top", 0, INT32_MAX, &top, err) < 0)
		return err->code;
	words.top = top;
	if (query_spans(request->store, &request->query, &words, &result, err) < 0)
		return err->code;
	spans_put_json(&result, &request->body);
	return 0;
}

static int counters(struct request *request, struct error *err)
{
	AUTO(counter_table_release) struct counter_table table = {0};
	int64_t buckets = DEFAULT_BUCKETS;

	if (request_number(request, "buckets", 0, COUNTERS_MAX_BUCKETS, &buckets, err) < 0 ||
	    query_counters(request->store, &request->query, request_parameter(request, "name"),
	                   buckets, &table, err) < 0)
		return err->code;
	counter_table_put_json(&table, &request->body);
	return 0;
}

static void put_warning_header(const struct answer *answer, struct buffer *header)
{
	ARRAY_FOREACH(warning, answer->warnings) {
		buffer_puts(header, header->size ? " | " : "");
		answer_put_warning(answer, warning, header);
	}
	buffer_truncate(header, MAX_WARNING_HEADER);
	for (size_t at = 0; at < header->size; at++)
		if ((uint8_t)header->data[at] < ' ' || (uint8_t)header->data[at] > '~')
			header->data[at] = '?';
}

static int export(struct request *request, struct error *err)
{
	AUTO(answer_release) struct answer answer = {0};
	const struct export_format *format;

	if (export_format_find(request_parameter(request, "format") ?: "folded", &format, err) <
	            0 ||
	    transfer_export(request->store, &request->query, format, &answer, &request->body, err) <
	            0)
		return err->code;
	request->media_type = format->media_type;
	(void)snprintf(request->file_name, sizeof(request->file_name), "flamewell.%s",
	               format->extension);
	put_warning_header(&answer, &request->warnings);
	return 0;
}

const struct route routes[] = {
	{"/healthz", ROUTE_OPEN, NULL, health, NULL},
	{"/api/v1/status", ROUTE_READ, NULL, status_answer, NULL},
	{"/api/v1/types", ROUTE_READ, QUERY_WORDS, types, NULL},
	{"/api/v1/labels", ROUTE_READ, QUERY_WORDS, labels, NULL},
	{"/api/v1/labels/*", ROUTE_READ, QUERY_WORDS, labels, NULL},
	{"/api/v1/snapshots", ROUTE_READ, NULL, snapshots, NULL},
	{"/api/v1/timeline", ROUTE_READ, QUERY_WORDS "buckets ", timeline, NULL},
	{"/api/v1/flamegraph", ROUTE_READ, QUERY_WORDS "max_nodes ", flamegraph, NULL},
	{"/api/v1/report", ROUTE_READ, QUERY_WORDS "by top ", report, NULL},
	{"/api/v1/diff", ROUTE_READ, QUERY_WORDS "base top max_nodes ", diff, NULL},
	{"/api/v1/spans", ROUTE_READ,
         QUERY_WORDS "summary include exclude iterations min_duration min-duration sort top ",
         spans, NULL},
	{"/api/v1/counters", ROUTE_READ, "range where name buckets ", counters, NULL},
	{"/api/v1/export", ROUTE_READ, QUERY_WORDS "format ", export, NULL},
	{"/api/v1/import", ROUTE_WRITE, "type label at duration save append replace ",
         import_answer, import_receive},
	{"/*", ROUTE_PAGE, NULL, page, NULL},
	{0},
};
