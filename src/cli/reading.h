/* What the commands that answer a query share. */
#pragma once

#include "cli/table.h"
#include "query/query.h"

extern const struct flag range_flags[];  /* --range */
extern const struct flag filter_flags[]; /* the other words of a query */
#define FILTER_FLAGS_WITHOUT_TYPE (filter_flags + 1)
extern const struct flag top_flags[]; /* --top */

extern const struct flag timeout_flags[]; /* --timeout */

/* Starts the clock, for the deadline that arguments_query() gives. */
int arguments_read_timeout(struct arguments *args, struct error *err);
struct query arguments_query(const struct arguments *args);

/* --top; by default a table's is a screenful, and that of the other formats is 0 for all. */
int arguments_top(const struct arguments *args, enum output_format format, size_t *ret,
                  struct error *err);

void print_warnings(const struct answer *answer);

/* Appends "FROM to TO", to the second, and ends the line. */
void put_time_range(struct time_range time, struct buffer *out);

/* Appends a line such as "cpu: 2.00 s in 1998 samples, FROM to TO". */
void put_extent(const struct answer *answer, enum side side, struct buffer *out);
