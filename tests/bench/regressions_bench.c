/*
 * Usage: regressions_bench DATABASE SCANS MINUTES SAMPLES DRIFT FACTOR. Scans that many simulated
 * services, in which a function of 1% costs FACTOR times as much from a random time in the middle
 * half of the range. Prints a line of JSON for each.
 */
#include "../lib/simulated_service.h"
#include "base/json.h"
#include "query/regressions.h"

#define ONE_PERCENT 15 /* the rank of such a function */

static int scan(const char *path, struct service service, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(regressions_release) struct regressions result = {0};
	AUTO(buffer_release) struct buffer out = {0};
	int64_t later = SERVICE_START + service.seconds * NS_PER_SECOND + NS_PER_MINUTE, started;
	int status;

	(void)unlink(path);
	if (store_open(path, STORE_WRITE, &store, err) < 0 ||
	    service_write(service, store, err) < 0)
		return err->code;
	while ((status = store_maintain(store, later, later, err)) > 0)
		continue;
	started = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	if (status < 0 ||
	    query_regressions(store, &(struct query){.range = "all"}, 0, &result, err) < 0)
		return err->code;
	regressions_put_json(&result, &out);
	printf("{\"cpu_ms\":%.1f,\"planted\":%lld,\"answer\":%s}\n",
	       (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - started) / NS_PER_MS,
	       SERVICE_START / NS_PER_SECOND + service.plants[0].from, buffer_text(&out));
	return 0;
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc != 7)
		return 2;
	for (long trial = 1; trial <= strtol(argv[2], NULL, 10); trial++) {
		struct service service = {.seed = trial,
		                          .seconds = 60 * (int)strtol(argv[3], NULL, 10),
		                          .samples = strtod(argv[4], NULL),
		                          .drift = strtod(argv[5], NULL)};
		uint64_t seed = trial;

		service.plants[0] = (struct plant){
			ONE_PERCENT, strtod(argv[6], NULL),
			(int)(service.seconds * (0.25 + service_uniform(&seed) / 2))};
		if (scan(argv[1], service, &err) < 0) {
			(void)fprintf(stderr, "%s\n", err.message);
			return 1;
		}
	}
	return 0;
}
