#include "sql/walk.h"

#include "base/hash.h"
#include "base/text.h"
#include "query/merge.h"
#include "query/plan.h"

/* Names are kept from block to block, since demangling is slow, but not without end. */
#define MAX_NAMES_KEPT 100000

static struct time_range common_time(struct time_range a, struct time_range b)
{
	return (struct time_range){MAX(a.from, b.from), MIN(a.to, b.to)};
}

static void drop_block(struct walk *walk)
{
	batch_freep(&walk->batch);
	walk->batch = NULL;
	walk->group = walk->group_count = walk->item = walk->item_count = 0;
}

static void drop_selection(struct walk *walk)
{
	drop_block(walk);
	free(walk->narrowing.type);
	free(walk->narrowing.host);
	free(walk->narrowing.argument);
	matchers_release(&walk->pinned);
	block_list_release(&walk->blocks);
	block_list_release(&walk->beside);
	catalog_release(&walk->snapshots);
	walk->pinned = (struct matchers){0};
	walk->blocks = walk->beside = (struct block_list){0};
	walk->snapshots = (struct catalog){0};
	walk->next_block = 0;
	walk->block = NULL;
}

void walk_release(struct walk *walk)
{
	drop_selection(walk);
	coverage_release(&walk->hidden);
	functions_release(&walk->functions);
	frame_table_release(&walk->names);
	totals_release(&walk->totals);
	buffer_release(&walk->text);
	ARRAY_FREE(walk->name_of);
	ARRAY_FREE(walk->path);
	ARRAY_FREE(walk->sums);
	ARRAY_FREE(walk->refs);
}

static int prepare_names(struct walk *walk, struct error *err)
{
	struct sql_session *session = walk->session;

	if (walk->functions.store && frame_table_count(walk->functions.frames) < MAX_NAMES_KEPT)
		return 0;
	functions_release(&walk->functions);
	frame_table_release(&walk->names);
	walk->functions = (struct functions){0};
	walk->names = (struct frame_table){0};
	return functions_prepare(&walk->functions, session->store, &session->query, &walk->names,
	                         err);
}

static int resolve_range(struct walk *walk, struct error *err)
{
	struct sql_session *session = walk->session;
	const char *snapshot = walk->narrowing.argument, *text = session->query.range;

	if (snapshot) {
		buffer_truncate(&walk->text, 0);
		buffer_printf(&walk->text, "@%s", snapshot + (*snapshot == '@'));
		text = buffer_text(&walk->text);
	}
	if (!text || text_equal(text, "all"))
		return range_parse("all", session->query.time, &walk->range, err);
	return range_resolve(session->store, text, session->query.time, &walk->range, err)
	               ?: matchers_parse(walk->range.where, &walk->pinned, err);
}

/* A daemon's blocks hide a recording's also where the statement does not ask for their time. */
static int list_daemon_blocks(struct walk *walk, const struct plan_request *request,
                              struct error *err)
{
	struct range recorded = {.time = {INT64_MAX, 0}};

	ARRAY_FOREACH(block, walk->blocks.blocks) {
		if (block->origin == ORIGIN_RECORD) {
			recorded.time.from = MIN(recorded.time.from, block->time.from);
			recorded.time.to = MAX(recorded.time.to, block->time.to);
		}
	}
	recorded.time = common_time(recorded.time, walk->range.time);
	if (walk->range.snapshot[0] || recorded.time.from >= recorded.time.to)
		return 0;
	return plan_blocks(walk->session->store, &recorded, request, &walk->beside, err);
}

static int plan(struct walk *walk, struct error *err)
{
	struct plan_request request = {
		.type = walk->narrowing.type, .host = walk->narrowing.host, .detail = PLAN_FINEST};
	struct time_range *wanted = &walk->narrowing.time;
	struct range narrow;

	if (resolve_range(walk, err) < 0)
		return err->code;
	narrow = walk->range;
	*wanted = common_time(*wanted, narrow.time);
	/* A row may start before the range and reach into it: its block holds the range's start. */
	wanted->to = MAX(wanted->to, narrow.time.from + 1);
	if (wanted->from >= wanted->to)
		return 0;
	/* What @current stands for depends on its length. */
	if (!text_equal(narrow.snapshot, "current"))
		narrow.time = *wanted;
	return plan_blocks(walk->session->store, &narrow, &request, &walk->blocks, err)
	               ?: list_daemon_blocks(walk, &request, err);
}

int walk_start(struct walk *walk, struct narrowing narrowing, struct error *err)
{
	const struct row_source *source = walk->view->source;

	drop_selection(walk);
	walk->narrowing = narrowing;
	walk->row = (struct row){0};
	walk->ended = true;
	if (session_check_time(walk->session, err) < 0 || prepare_names(walk, err) < 0 ||
	    (source->list ?: plan)(walk, err) < 0)
		return err->code;
	walk->ended = false;
	return walk_next(walk, err);
}

static int find_hidden(struct walk *walk)
{
	const struct block *block = walk->block;

	coverage_release(&walk->hidden);
	if (block->origin == ORIGIN_RECORD)
		ARRAY_FOREACH(other, walk->beside.blocks)
			if (other->origin == ORIGIN_DAEMON &&
			    time_overlap(other->time, block->time) &&
			    text_equal(other->host, block->host) &&
			    coverage_add_block(&walk->hidden, other) < 0)
				return -ENOMEM;
	return 0;
}

static void account_for_block(struct walk *walk)
{
	struct sql_session *session = walk->session;
	struct time_range *read = &session->answer.sides[SIDE_NEW].time, time = walk->block->time;

	if (walk->block->tier == TIER_RAW)
		time = common_time(time, walk->range.time);
	read->from = session->has_read ? MIN(read->from, time.from) : time.from;
	read->to = session->has_read ? MAX(read->to, time.to) : time.to;
	session->has_read = true;
	session->answer.tier = MAX(session->answer.tier, walk->block->tier);
}

static int enter_block(struct walk *walk, struct error *err)
{
	const struct block *block = &walk->blocks.blocks.items[walk->next_block++];
	int64_t hidden;
	int status;

	drop_block(walk);
	walk->block = block;
	if (!time_overlap(block->time, walk->narrowing.time))
		return 0;
	if (session_check_time(walk->session, err) < 0 || prepare_names(walk, err) < 0)
		return err->code;
	if (find_hidden(walk) < 0)
		return error_nomem(err);
	hidden = coverage_within(&walk->hidden, block->time);
	if (hidden)
		session_warn(walk->session, 0,
		             "a recording is left out where the daemon covered the same host and "
		             "time: ask for it by its snapshot, as in samples('last')");
	if (hidden && (hidden == block->time.to - block->time.from || block->tier != TIER_RAW))
		return 0;
	status = walk->view->source->read_block(walk, err);
	if (status < 0 && error_is_of_block(err)) {
		drop_block(walk);
		answer_skip_block(&walk->session->answer, block, err);
		session_show_warnings(walk->session);
		return 0;
	}
	if (walk->group_count)
		account_for_block(walk);
	return status;
}

int walk_next(struct walk *walk, struct error *err)
{
	const struct row_source *source = walk->view->source;
	int status = 0;

	while (status == 0 && !walk->ended) {
		if (walk->item < walk->item_count) {
			status = source->load_item(walk, walk->item++, err);
		} else if (walk->group < walk->group_count) {
			walk->row = (struct row){.time = walk->block->time};
			walk->item = walk->item_count = 0;
			status = source->enter_group(walk, walk->group++, err);
		} else if (walk->next_block < walk->blocks.blocks.count) {
			status = enter_block(walk, err);
		} else {
			walk->ended = true;
		}
	}
	walk->ended |= status < 0;
	if (status > 0 && walk->row.flags & SERIES_ESTIMATED)
		walk->session->answer.sides[SIDE_NEW].estimated = true;
	return MIN(status, 0);
}

bool walk_covers(const struct walk *walk, struct time_range time)
{
	return time_overlap(time, walk->range.time) && !coverage_within(&walk->hidden, time);
}

struct subject {
	const struct walk *walk;
	uint32_t labels;
	const char *pid, *thread; /* NULL for any */
};

static const char *subject_label(const char *key, const void *context)
{
	const struct subject *subject = context;
	const char *value = walk_label(subject->walk, subject->labels, key);

	if (*value)
		return value;
	if (text_equal(key, "pid"))
		return subject->pid;
	return text_equal(key, "thread") ? subject->thread : "";
}

int walk_selects(const struct walk *walk, uint32_t labels, const uint32_t *thread,
                 struct error *err)
{
	struct subject subject = {.walk = walk, .labels = labels};
	char pid[12];

	if (!walk->pinned.all.count)
		return 1;
	if (thread) {
		struct thread found = batch_get_thread(walk->batch, *thread);

		(void)snprintf(pid, sizeof(pid), "%.0u", found.pid);
		subject.pid = pid;
		subject.thread = batch_text(walk->batch, found.name);
	}
	return matchers_hold(&walk->pinned, subject_label, &subject, err);
}

int walk_read_stacks(struct walk *walk, struct error *err)
{
	if (store_read_block(walk->session->store, walk->block, &walk->batch, err) < 0)
		return err->code;
	if (ARRAY_RESERVE(walk->name_of, walk->batch->frame_refs.count + 1) < 0)
		return error_nomem(err);
	walk->name_of.items[0] = 0;
	for (size_t id = 1; id < walk->batch->frame_refs.count; id++) {
		struct function function;

		if (functions_find(&walk->functions, walk->batch->frame_refs.items[id], &function,
		                   err) < 0)
			return err->code;
		walk->name_of.items[id] = function.frame;
	}
	return 0;
}

int walk_report_notes(struct walk *walk, const char *type, struct error *err)
{
	struct sql_session *session = walk->session;
	const struct batch *batch = walk->batch;

	for (size_t i = 0; i < batch->notes.count; i++) {
		const struct note *note = &batch->notes.items[i];
		uint64_t lost = note->key.is_loss ? note->count : 0;
		uint64_t key = walk_place(walk, i, 0);

		if (note_is_advice(batch, note) || map_get(&session->noted, key) ||
		    (type && !topic_covers(batch_text(batch, note->key.topic), type)))
			continue;
		if (lost && map_put(&session->noted, key, 1) < 0)
			return error_nomem(err);
		session->answer.partial |=
			text_equal(batch_text(batch, note->key.code), NOTE_DAMAGED);
		session->answer.sides[SIDE_NEW].lost += lost;
		session_warn(session, lost, "%s",
		             batch_text(batch, note->key.message ?: note->key.code));
	}
	return 0;
}

uint64_t walk_place(const struct walk *walk, size_t group, size_t item)
{
	uint64_t place[] = {walk->block ? walk->block->id : 0, group, item};

	return hash_bytes(place, sizeof(place));
}
