#include "base/json.h"
#include "base/version.h"
#include "http/request.h"

/* The page polls this route, so the account is kept this many times as long as it took to make. */
#define QUALITY_REST_FACTOR 1000

static void put_collector(const struct collect_status *status, struct buffer *out)
{
	json_integer(out, "samples", status->samples);
	json_integer(out, "whole", status->whole);
	json_integer(out, "lost", status->lost);
	json_integer(out, "settled", status->settled);
	json_integer(out, "settled_in_kernel", status->settled_in_kernel);
	json_open(out, "cost", '{');
	json_integer(out, "collector_cpu", status->cpu_ns);
	json_integer(out, "collector_memory", status->memory_bytes);
	json_integer(out, "bpf_memory", status->bpf_bytes);
	json_integer(out, "server_cpu", clock_read(CLOCK_PROCESS_CPUTIME_ID));
	json_close(out, '}');
	json_open(out, "sources", '[');
	for (size_t i = 0; i < MIN(status->source_count, COLLECT_MAX_SOURCES); i++) {
		json_open(out, NULL, '{');
		json_string(out, "name", status->sources[i].name);
		json_bool(out, "active", status->sources[i].active);
		json_string(out, "detail", status->sources[i].detail);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static int put_quality(struct request *request, struct error *err)
{
	struct server *server = request->server;
	int64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
	int result = 0;

	(void)pthread_mutex_lock(&server->quality_lock);
	if (monotonic_now() >= server->quality_keeps) {
		quality_release(&server->quality);
		result = quality_read(request->store, request->query.time, &server->quality, err);
		cpu = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu;
		server->quality_keeps =
			result < 0
				? 0
				: monotonic_now() + MIN(QUALITY_REST_FACTOR * cpu, NS_PER_MINUTE);
	}
	if (result == 0)
		quality_put_json(&server->quality, &request->body);
	(void)pthread_mutex_unlock(&server->quality_lock);
	return result;
}

int status_answer(struct request *request, struct error *err)
{
	struct server *server = request->server;
	struct buffer *out = &request->body;
	struct store_summary summary = {0};
	struct collect_status collector;
	bool collecting;

	if (store_summarize(request->store, &summary, err) < 0)
		return err->code;
	(void)pthread_mutex_lock(&server->lock);
	collecting = server->collecting;
	collector = server->collector;
	(void)pthread_mutex_unlock(&server->lock);
	json_open(out, NULL, '{');
	json_string(out, "version", FLAMEWELL_VERSION);
	json_time(out, "started", server->started);
	json_bool(out, "collecting", collecting);
	summary.has_daemon_data |= collecting;
	json_string(out, "default_range", range_default(&summary));
	json_string(out, "data_from", summary.time.to ? time_text(summary.time.from).text : NULL);
	json_string(out, "data_to", summary.time.to ? time_text(summary.time.to).text : NULL);
	put_collector(&collector, out);
	if (put_quality(request, err) < 0)
		return err->code;
	json_close(out, '}');
	return 0;
}
