#include "sql/hints.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "base/text.h"
#include "sql/views.h"

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

static bool mentions(const char *statement, const char *name)
{
	for (const char *at = statement; (at = strcasestr(at, name)); at++)
		if ((at == statement || !is_word_byte(at[-1])) && !is_word_byte(at[strlen(name)]))
			return true;
	return false;
}

static void offer_views(struct suggestion *hint, struct buffer *known)
{
	for (const struct view *view = sql_views; view->name; view++) {
		suggestion_offer(hint, view->name);
		buffer_printf(known, "%s%s", known->size ? ", " : "The views are ", view->name);
	}
}

static void offer_columns(const char *statement, struct suggestion *hint, struct buffer *known)
{
	for (const struct view *view = sql_views; view->name; view++) {
		if (!mentions(statement, view->name))
			continue;
		buffer_printf(known, "%s%s has ", known->size ? "; " : "The view ", view->name);
		for (const enum column *column = view->columns; *column; column++) {
			suggestion_offer(hint, column_name(*column));
			buffer_printf(known, "%s%s", column == view->columns ? "" : ", ",
			              column_name(*column));
		}
	}
	buffer_printf(known, "%sA label is labels->>'KEY', and text takes single quotes",
	              known->size ? ". " : "");
}

int sql_explain_mistake(const char *complaint, const char *statement, struct error *err)
{
	bool is_view = text_starts_with(complaint, "no such table: ");
	AUTO(buffer_release) struct buffer known = {0};
	char typed[64];
	struct suggestion hint = {.typed = typed};
	const char *name;

	if (!is_view && !text_starts_with(complaint, "no such column: "))
		return error_set(err, -EINVAL, "the statement failed: %s", complaint);
	name = strchr(complaint, ':') + strlen(": ");
	text_copy(typed, sizeof(typed), strrchr(name, '.') ? strrchr(name, '.') + 1 : name);
	for (char *at = typed; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (is_view)
		offer_views(&hint, &known);
	else
		offer_columns(statement, &hint, &known);
	if (hint.nearest && hint.distance)
		return error_set(err, -EINVAL, "there is no %s '%.100s': did you mean %s? %s",
		                 is_view ? "view" : "column", name, hint.nearest,
		                 buffer_text(&known));
	return error_set(err, -EINVAL, "there is no %s '%.100s'. %s", is_view ? "view" : "column",
	                 name, buffer_text(&known));
}
