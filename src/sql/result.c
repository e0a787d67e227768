#include "base/json.h"
#include "sql/statement.h"

void sql_result_release(struct sql_result *result)
{
	buffer_release(&result->cells);
	answer_release(&result->answer);
}

static void put_cell(const char *heading, const char *cell, struct buffer *out)
{
	json_string(out, heading + 1, *cell == CELL_TEXT ? cell + 1 : NULL);
	if (*cell == CELL_NUMBER && !out->failed) {
		/* Its text is exact, which a double's would not be. */
		buffer_truncate(out, out->size - strlen("null"));
		buffer_puts(out, cell + 1);
	}
}

static void put_account(const struct sql_result *result, struct buffer *out)
{
	const struct answer *answer = &result->answer;
	const struct extent *extent = &answer->sides[SIDE_NEW];

	json_time(out, "from", extent->time.from);
	json_time(out, "to", extent->time.to);
	json_string(out, "resolution", tier_name(answer->tier));
	json_integer(out, "lost", extent->lost);
	json_real(out, "pruned_share", answer_pruned_share(answer));
	json_bool(out, "estimated", extent->estimated);
	json_bool(out, "partial", answer->partial);
	answer_put_warnings_json(answer, "warnings", out);
}

void sql_result_put_json(const struct sql_result *result, struct buffer *out)
{
	const char *headings = buffer_text(&result->cells), *cell = headings;

	json_open(out, NULL, '{');
	put_account(result, out);
	json_open(out, "columns", '[');
	for (size_t i = 0; i < result->column_count; i++, cell = sql_next_cell(cell))
		json_string(out, NULL, cell + 1);
	json_close(out, ']');
	json_open(out, "rows", '[');
	for (size_t row = 0; row < result->row_count; row++) {
		const char *heading = headings;

		json_open(out, NULL, '{');
		for (size_t i = 0; i < result->column_count; i++) {
			put_cell(heading, cell, out);
			heading = sql_next_cell(heading);
			cell = sql_next_cell(cell);
		}
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
}
