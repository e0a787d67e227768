/* Joins the formats to the query layer and the store, for routes and commands alike. */
#pragma once

#include "formats/export.h"
#include "formats/import.h"
#include "query/query.h"

/* `out` starts empty. `answer` starts zeroed and gets the warnings; release it also after a
 * failure. */
int transfer_export(struct store *store, const struct query *query,
                    const struct export_format *format, struct answer *answer, struct buffer *out,
                    struct error *err);

/* Stores imported batches as one run: all of them, or none. `count` is at least 1. */
int transfer_import(struct store *store, struct batch *const *batches, size_t count,
                    const struct save *save, struct error *err);

/* The same for files of any format. */
int transfer_store(struct store *store, const struct intake *intake, const struct save *save,
                   struct error *err);
