/* When to look at a JVM's flags, and when to ask it for its map. */
#include "collect/jit/state.h"

#define MAX_HELPERS 4
#define MAX_FLAG_READINGS 8
#define FIRST_FLAG_PAUSE_NS (50 * NS_PER_MS)
#define MIN_PAUSE_NS (250 * NS_PER_MS)
#define MAX_PAUSE_NS (5 * NS_PER_MINUTE)
/* The JVM's compilers wait while it writes, so it may spend only this small a part of its time. */
#define PAUSE_PER_ANSWER 20
/* New code may have taken the place of old, which no missing address gives away. */
#define REFRESH_NS NS_PER_MINUTE

static bool wants_map(const struct jit *jit)
{
	const struct jvm *jvm = &jit->jvm;

	if (!jit->jits->options->jvm_maps || jit->runtime != RUNTIME_JVM || jit->home.tmp < 0 ||
	    jit->lifetime.ended != INT64_MAX || jit->parent || jvm->result > ATTACH_NOT_YET)
		return false;
	if (jvm->result == ATTACH_NOT_YET && !jit->jits->is_finishing)
		return true;
	return jvm->missed > jvm->asked || jit->sampled > jvm->asked + REFRESH_NS;
}

bool jvm_will_answer(const struct jit *jit, int64_t time)
{
	return jit->jvm.helper || (wants_map(jit) && jit->jvm.next_ask <= time);
}

/* The pause doubles for as long as asking does not help. */
static void plan_next_ask(struct jit *jit, int64_t now)
{
	int64_t least = MAX(jit->jits->options->window / 2, MIN_PAUSE_NS);
	struct jvm *jvm = &jit->jvm;

	if (jvm->result == ATTACH_DONE) {
		(void)feed_step(&jit->map, jit->lifetime);
		if (jit->map.is_behind || jit_table_find(&jit->map.table, jvm->asked_address, now))
			jvm->pause = 0;
		jvm->pause = MAX(MAX(2 * jvm->pause, least), PAUSE_PER_ANSWER * (now - jvm->asked));
	} else {
		jvm->pause = MAX(2 * jvm->pause, MIN_PAUSE_NS);
	}
	jvm->pause = MIN(jvm->pause, MAX_PAUSE_NS);
	jvm->next_ask = now + jvm->pause;
}

static void ask(struct jit *jit, int64_t now)
{
	struct jvm *jvm = &jit->jvm;
	pid_t helper = attach_start(&jit->home);

	jvm->asked = now;
	jvm->asked_address = jvm->missed_address;
	jvm->helper = MAX(helper, 0);
	jit->jits->helpers += helper > 0;
	if (helper < 0) {
		jvm->result = ATTACH_NOT_YET;
		plan_next_ask(jit, now);
	}
}

void jvm_poll(struct jit *jit, int64_t now)
{
	struct jits *jits = jit->jits;
	struct jvm *jvm = &jit->jvm;

	if (!jvm->flags.are_complete && jvm->flag_readings < MAX_FLAG_READINGS &&
	    now >= jvm->flags_due && jit->lifetime.ended == INT64_MAX) {
		jvm->flags = hotspot_read_flags(&jit->home);
		jvm->flags_due = now + (FIRST_FLAG_PAUSE_NS << jvm->flag_readings++);
	}
	if (jvm->helper && attach_has_ended(jvm->helper, &jvm->result)) {
		jvm->helper = 0;
		jits->helpers--;
		plan_next_ask(jit, now);
	}
	if (!jvm->helper && jits->helpers < MAX_HELPERS &&
	    jvm_will_answer(jit, jits->is_finishing ? INT64_MAX : now))
		ask(jit, now);
}

/* A helper is left to end by itself: it has a time limit, and a file in /tmp to remove. */
void jvm_release(struct jit *jit)
{
	pid_t helper = TAKE(jit->jvm.helper, 0);

	if (helper && ARRAY_PUSH(jit->jits->left_helpers, helper) < 0)
		jit->jits->helpers--;
}

void jvm_reap_helpers(struct jits *jits)
{
	enum attach_result ignored;

	for (size_t i = jits->left_helpers.count; i-- > 0;) {
		if (attach_has_ended(jits->left_helpers.items[i], &ignored)) {
			jits->left_helpers.items[i] =
				jits->left_helpers.items[--jits->left_helpers.count];
			jits->helpers--;
		}
	}
}
