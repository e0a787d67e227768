/* Seeded histories in temporary stores, for the tests of rollups and of what keeps a store small.
 */
#pragma once

#include "query/query.h"

/* Midnight, UTC. */
#define EPOCH (20000 * NS_PER_DAY)
#define WINDOW (10 * NS_PER_SECOND)

struct test_store {
	char folder[40], path[64];
	struct store *store;
};

void test_store_open(struct test_store *test);
void test_store_remove(struct test_store *test);
/* Runs SQL beside the store, and yields the first value. */
int64_t test_store_sql(const struct test_store *test, const char *sql);

/* `retention` may be NULL. */
void set_limits(struct store *store, const char *retention, int64_t max_bytes);
void maintain_fully(struct store *store, int64_t now);

/* The same description always gives the same batch. */
struct window_shape {
	int64_t start, length;
	uint64_t sequence;
	enum batch_origin origin;
	int host;
	size_t samples;
	size_t functions; /* how many there are to choose from */
};

struct batch *random_window(struct window_shape shape);
void put_random_window(struct store *store, struct window_shape shape);

struct range_text {
	char text[100];
};

struct range_text range_text(int64_t from, int64_t to);
/* A line for each row. */
char *report_text(struct store *store, struct query query, const char *by, enum tier *ret_tier);
int64_t total_of(struct store *store, struct query query);
