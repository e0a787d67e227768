/* Private to formats/: the reader of folded stacks. */
#pragma once

#include "formats/import.h"
#include "formats/lines.h"

/* Set `batch` and zero the rest. */
struct folded {
	struct batch *batch;
	ARRAY(__int128) counts; /* by node */
	__int128 magnitude;     /* of all counts together */
	size_t stacks;
	struct skipped_lines skipped;
};

int folded_read_line(struct folded *folded, char *line, size_t line_number, struct error *err);
/* Fills the batch, and sets its time. */
int folded_finish(struct folded *folded, const struct import_options *options,
                  struct buffer *warning, struct error *err);
