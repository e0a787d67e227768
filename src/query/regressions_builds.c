#include "query/regressions_builds.h"

/* A build that comes back more often is another program of the same name, not a rollback. */
#define MAX_STAYS 3
#define MAX_RIVALS 16 /* how many earlier stays are looked at */

static int add_build(struct build_log *log, struct build_stay seen)
{
	const uint32_t names[] = {seen.host, seen.image, seen.build};
	uint64_t place = (uint64_t)seen.host << 32 | seen.image;
	uint32_t key = interner_add(&log->keys, names, sizeof(names));
	size_t own = map_get(&log->by_key, key), latest = map_get(&log->latest, place);
	bool goes_on = false;

	/* A stay ends only once a rival was seen in a block without it. */
	if (own) {
		const struct build_stay *rival = &log->stays.items[latest - 1];

		goes_on = rival->last <= log->stays.items[own - 1].last ||
		          (rival->last == seen.last &&
		           (rival->first.from == seen.last ||
		            rival->before_last <= log->stays.items[own - 1].last));
	}
	if (goes_on) {
		log->stays.items[own - 1].before_last = log->stays.items[own - 1].last;
		log->stays.items[own - 1].last = seen.last;
	} else {
		if (ARRAY_PUSH(log->stays, seen) < 0)
			return -ENOMEM;
		own = log->stays.count;
	}
	return map_put(&log->by_key, key, own) ?: map_put(&log->latest, place, own);
}

int build_log_add(struct build_log *log, const struct block_sums *sums)
{
	struct build_stay seen = {.first = sums->time, .last = sums->time.from};

	if (!sums->batch)
		return 0;
	seen.host = interner_add_text(&log->strings, sums->block->host);
	ARRAY_FOREACH(build, sums->batch->builds) {
		seen.image =
			interner_add_text(&log->strings, batch_text(sums->batch, build->image));
		seen.build = interner_add_text(&log->strings, batch_text(sums->batch, build->id));
		if (seen.build && add_build(log, seen) < 0)
			return -ENOMEM;
	}
	return log->strings.failed || log->keys.failed ? -ENOMEM : 0;
}

static int compare_places(const struct build_stay *a, const struct build_stay *b)
{
	return COMPARE(a->image, b->image) ?: COMPARE(a->host, b->host);
}

static int compare_stays(const void *left, const void *right)
{
	const struct build_stay *a = left, *b = right;

	return compare_places(a, b) ?: COMPARE(a->first.from, b->first.from) ?: COMPARE(a->last, b->last);
}

static bool keeps_coming_back(const struct build_stay *stays, size_t count, uint32_t build)
{
	size_t times = 0;

	for (size_t i = 0; i < count && times <= MAX_STAYS; i++)
		times += stays[i].build == build;
	return times > MAX_STAYS;
}

/* The stay that the one at `at` put an end to, if any: it was there first and left first. */
static const struct build_stay *replaced_by(const struct build_stay *stays, size_t count, size_t at)
{
	const struct build_stay *fresh = &stays[at], *old = NULL;

	if (keeps_coming_back(stays, count, fresh->build))
		return NULL;
	for (size_t i = at; i-- && stays[i].build != fresh->build && at - i <= MAX_RIVALS;)
		if (stays[i].first.from < fresh->first.from && stays[i].last < fresh->last &&
		    (!old || llabs(stays[i].last - fresh->first.from) <
		                     llabs(old->last - fresh->first.from)) &&
		    !keeps_coming_back(stays, count, stays[i].build))
			old = &stays[i];
	return old;
}

static int compare_deployments(const void *left, const void *right)
{
	const struct deployment *a = left, *b = right;

	return COMPARE(a->first.from, b->first.from) ?: strcmp(a->image, b->image) ?: strcmp(a->host, b->host);
}

/* Makes one of the same change on several hosts. Kept strings are equal as pointers. */
static void join_hosts(struct deployments *deployments)
{
	struct deployment *list = deployments->list.items;
	size_t kept = 0;

	ARRAY_FOREACH(next, deployments->list) {
		struct deployment *same = NULL;

		for (size_t i = kept; i-- && !same;)
			if (list[i].image == next->image && list[i].old_build == next->old_build &&
			    list[i].new_build == next->new_build)
				same = &list[i];
		if (same && same->host != next->host) {
			same->host_count++;
			same->last = MAX(same->last, next->last);
		} else {
			list[kept++] = *next;
		}
	}
	deployments->list.count = kept;
}

int build_log_deployments(struct build_log *log, struct answer *answer, struct deployments *ret)
{
	const struct build_stay *stays = log->stays.items;

	ARRAY_SORT(log->stays, compare_stays);
	for (size_t first = 0, end = 0; first < log->stays.count; first = end) {
		while (end < log->stays.count && compare_places(&stays[first], &stays[end]) == 0)
			end++;
		for (size_t at = first + 1; at < end; at++) {
			const struct build_stay *old =
				replaced_by(stays + first, end - first, at - first);
			struct deployment found = {.host_count = 1,
			                           .first = stays[at].first,
			                           .last = stays[at].first.to};

			if (!old)
				continue;
			found.image = answer_keep(answer, interner_text(&log->strings, old->image));
			found.host = answer_keep(answer, interner_text(&log->strings, old->host));
			found.old_build =
				answer_keep(answer, interner_text(&log->strings, old->build));
			found.new_build =
				answer_keep(answer, interner_text(&log->strings, stays[at].build));
			if (ARRAY_PUSH(ret->list, found) < 0)
				return -ENOMEM;
		}
	}
	ARRAY_SORT(ret->list, compare_deployments);
	join_hosts(ret);
	return 0;
}

void build_log_release(struct build_log *log)
{
	interner_release(&log->strings);
	interner_release(&log->keys);
	ARRAY_FREE(log->stays);
	map_release(&log->latest);
	map_release(&log->by_key);
}
