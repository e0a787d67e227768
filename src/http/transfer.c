#include "http/transfer.h"

#include "query/merge.h"

int transfer_export(struct store *store, const struct query *query,
                    const struct export_format *format, struct answer *answer, struct buffer *out,
                    struct error *err)
{
	const struct extent *extent = &answer->sides[SIDE_NEW];
	const char *warning;

	if (query_merge(store, query, NULL, answer, err) < 0)
		return err->code;
	warning = format->write(&(struct export_input){.outline = &answer->outline,
	                                               .type = answer->type,
	                                               .unit = answer->unit,
	                                               .from = extent->time.from,
	                                               .to = extent->time.to,
	                                               .mixed_periods = answer->mixed_periods,
	                                               .estimated = extent->estimated,
	                                               .uncounted = extent->uncounted},
	                        out);
	if (extent->estimated)
		answer_warn(answer, 0, "some of these values are estimated, not measured");
	if (warning)
		answer_warn(answer, 0, "%s", warning);
	return out->failed ? error_nomem(err) : 0;
}

int transfer_import(struct store *store, struct batch *const *batches, size_t count,
                    const struct save *save, struct error *err)
{
	struct run run = {
		.origin = ORIGIN_IMPORT,
		.start = batches[0]->start,
		.end = batches[0]->end,
		.whole_job =
			batches[0]->start == batches[0]->end, /* it has no seconds to divide by */
		.save = *save,
	};

	if (run_id_generate(run.id, err) < 0)
		return err->code;
	for (size_t i = 0; i < count; i++) {
		memcpy(batches[i]->run, run.id, RUN_ID_SIZE);
		batches[i]->sequence = i;
	}
	return store_finish_run(store, &run, batches, count, err);
}
