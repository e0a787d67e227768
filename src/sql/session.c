#include "sql/session.h"

#include <stdarg.h>

void session_release(struct sql_session *session)
{
	answer_release(&session->answer);
	map_release(&session->noted);
	free(session->path);
}

static void close_own_store(struct sql_session *session)
{
	if (session->path)
		store_close(TAKE_PTR(session->store));
}

int session_begin_reading(struct sql_session *session, struct error *err)
{
	if (!session->readers && session->path) {
		session->query.time.now = wall_now();
		map_release(&session->noted);
		session->noted = (struct map){0};
		answer_release(&session->answer);
		session->answer = (struct answer){0};
		session->warnings_shown = 0;
		if (store_open(session->path, STORE_READ, &session->store, err) < 0)
			return err->code;
	}
	if (!session->readers && store_begin_reading(session->store, err) < 0) {
		close_own_store(session);
		return err->code;
	}
	session->readers++;
	return 0;
}

void session_end_reading(struct sql_session *session)
{
	if (--session->readers)
		return;
	store_end_reading(session->store);
	close_own_store(session);
}

int session_check_time(const struct sql_session *session, struct error *err)
{
	int status = query_check_time(&session->query, err);

	if (status == -ETIMEDOUT)
		return error_set(err, -ETIMEDOUT,
		                 "the statement ran past its time limit: narrow it by range, time, "
		                 "type or host, or allow more with sql --timeout");
	return status;
}

void session_show_warnings(struct sql_session *session)
{
	const struct answer *answer = &session->answer;

	while (session->show_warning && session->warnings_shown < answer->warnings.count)
		session->show_warning(
			interner_text(&answer->strings,
		                      answer->warnings.items[session->warnings_shown++].message));
}

void session_warn(struct sql_session *session, uint64_t lost, const char *format, ...)
{
	char message[1200];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	answer_warn(&session->answer, lost, "%s", message);
	session_show_warnings(session);
}
