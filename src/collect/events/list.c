#include "collect/events/list.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "collect/events/pmus.h"
#include "collect/events/tracepoints.h"

#define SPACES " \t\r\n"
#define FORM_HELP "write NAME,NAME,{NAME,NAME}"

struct parser {
	struct event_list *list;
	const struct pmus *pmus;
	unsigned group;
	char modifiers[16]; /* of the group */
};

/* The commas of pmu/a=1,b=2/ do not end a name. */
static size_t name_length(const char *text)
{
	bool in_terms = false;
	size_t length = 0;

	for (; text[length] && (in_terms || !strchr(",{}" SPACES, text[length])); length++)
		in_terms ^= text[length] == '/';
	return length;
}

static int add_event(struct parser *parser, const char *name, struct error *err)
{
	struct listed_event *listed;
	int status;

	if (parser->list->all.count == MAX_LISTED_EVENTS)
		return error_set(err, -EINVAL, "that is more than %d events: ask for fewer",
		                 MAX_LISTED_EVENTS);
	if (ARRAY_PUSH(parser->list->all, (struct listed_event){.group = parser->group}) < 0)
		return error_nomem(err);
	listed = &ARRAY_LAST(parser->list->all);
	status = event_resolve_among(&listed->event, parser->pmus, name, err);
	if (status != -ENOENT && status != -EPERM)
		return status;
	listed->reason = strdup(err->message);
	return listed->reason ? 0 : error_nomem(err);
}

static void add_modifiers(struct buffer *name, const char *modifiers)
{
	const char *colon = strrchr(buffer_text(name), ':');
	bool joins = strchr(buffer_text(name), '/') || (colon && event_modifiers_valid(colon + 1));

	if (*modifiers)
		buffer_printf(name, "%s%s", joins ? "" : ":", modifiers);
}

/* A pattern that matches no tracepoint stands for itself, and so gets a reason. */
static int add_name(struct parser *parser, const char *text, size_t length, struct error *err)
{
	AUTO(tracepoints_close) struct tracepoints tracepoints = {0};
	AUTO(buffer_release) struct buffer name = {0};
	AUTO(buffer_release) struct buffer matches = {0};

	buffer_append(&name, text, length);
	if (strpbrk(buffer_text(&name), "*?") && !strchr(buffer_text(&name), '/') &&
	    tracepoints_open(&tracepoints, parser->pmus->root, err) == 0)
		tracepoints_match(&tracepoints, buffer_text(&name), &matches);
	if (!matches.size)
		buffer_append(&matches, buffer_text(&name), name.size + 1);
	NAMES_FOREACH(match, matches) {
		buffer_truncate(&name, 0);
		buffer_puts(&name, match);
		add_modifiers(&name, parser->modifiers);
		if (add_event(parser, buffer_text(&name), err) < 0)
			return err->code;
	}
	return name.failed || matches.failed ? error_nomem(err) : 0;
}

/* Looks ahead for what follows the group's closing brace. */
static int open_group(struct parser *parser, const char *text, struct error *err)
{
	const char *end = text + 1 + strcspn(text + 1, "{}");

	if (*end != '}')
		return error_set(err, -EINVAL,
		                 "a group is not closed, or holds another: " FORM_HELP);
	parser->group = ++parser->list->groups;
	if (end[1] != ':')
		return 0;
	text_copy(parser->modifiers, MIN(name_length(end + 2) + 1, sizeof(parser->modifiers)),
	          end + 2);
	if (!event_modifiers_valid(parser->modifiers))
		return error_set(err, -EINVAL, "a group cannot end in ':%s': write {...}:u or :k",
		                 parser->modifiers);
	return 0;
}

static const char *close_group(struct parser *parser, const char *brace)
{
	size_t length = strlen(parser->modifiers);

	parser->group = 0;
	*parser->modifiers = '\0';
	return brace + 1 + (length && brace[1] == ':' ? 1 + strspn(brace + 2, "ukhGHIDp") : 0);
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, SPACES);
}

int event_list_parse(struct event_list *list, const char *root, const char *text, struct error *err)
{
	AUTO(pmus_release) struct pmus pmus = {0};
	struct parser parser = {.list = list, .pmus = &pmus};
	const char *at = text;

	if (pmus_read(&pmus, root, err) < 0)
		return err->code;
	do {
		size_t length;

		at = skip_spaces(at);
		if (*at == '{') {
			if (open_group(&parser, at, err) < 0)
				return err->code;
			at = skip_spaces(at + 1);
		}
		length = name_length(at);
		if (!length)
			return error_set(err, -EINVAL, "a name is missing in '%.300s': " FORM_HELP,
			                 text);
		if (add_name(&parser, at, length, err) < 0)
			return err->code;
		at = skip_spaces(at + length);
		if (*at == '}' && parser.group)
			at = skip_spaces(close_group(&parser, at));
		if (*at && *at != ',')
			return error_set(err, -EINVAL,
			                 "unexpected '%.100s' among events: " FORM_HELP, at);
	} while (*at++);
	return 0;
}

void event_list_release(struct event_list *list)
{
	ARRAY_FOREACH(listed, list->all) {
		event_release(&listed->event);
		free(listed->reason);
	}
	ARRAY_FREE(list->all);
}
