#include "collect/calls/nesting.h"

#include "base/hash.h"
#include "base/macros.h"

struct strand {
	ARRAY(struct open_call) calls; /* outermost first */
};

static uint64_t key_of(const struct call_record *record)
{
	return record->goroutine ? hash_number(record->goroutine) + record->pid : record->tid;
}

static void end_innermost(struct nesting *nesting, struct strand *strand, enum call_end end,
                          int64_t time)
{
	struct open_call *call = &strand->calls.items[--strand->calls.count];

	time = nesting->end_of(call, end, time, nesting->context);
	time = MAX(time, call->last_seen);
	call->span.duration = time - call->span.start;
	call->span.self = call->span.duration - call->span.self;
	if (strand->calls.count) {
		call[-1].span.self += call->span.duration;
		call[-1].last_seen = time;
	}
	nesting->finished(call, end, nesting->context);
}

/* Frames that lie very far apart are on different stacks, such as a signal handler's. */
static void end_deeper(struct nesting *nesting, struct strand *strand,
                       const struct call_record *record)
{
	while (strand->calls.count && ARRAY_LAST(strand->calls).position < record->position &&
	       ARRAY_LAST(strand->calls).position > record->position - (int64_t)MAX_STACK_BYTES)
		end_innermost(nesting, strand, CALL_LEFT, (int64_t)record->header.time);
}

static struct open_call *innermost_at(const struct strand *strand, const struct call_record *record)
{
	return strand && strand->calls.count &&
	                       ARRAY_LAST(strand->calls).position == record->position
	               ? &ARRAY_LAST(strand->calls)
	               : NULL;
}

/* A function that another jumps to shares its place and its return address. */
static bool is_tail_call(const struct strand *strand, const struct call_record *record)
{
	for (size_t i = strand->calls.count; i-- > 0;) {
		const struct open_call *call = &strand->calls.items[i];

		if (call->position != record->position)
			break;
		if (call->return_address != record->return_address ||
		    call->function == record->function)
			return false;
	}
	return true;
}

static struct strand *need_strand(struct nesting *nesting, uint64_t key)
{
	struct strand *strand = map_get_pointer(&nesting->strands, key);

	if (!strand && (strand = calloc(1, sizeof(*strand))) &&
	    map_put_pointer(&nesting->strands, key, strand) < 0) {
		free(strand);
		return NULL;
	}
	return strand;
}

struct open_call *nesting_enter(struct nesting *nesting, const struct call_record *record,
                                bool *ret_is_lost)
{
	struct strand *strand = need_strand(nesting, key_of(record));
	int64_t time = (int64_t)record->header.time;
	struct open_call *same, call = {
					.span = {.start = time, .id = ++nesting->last_id},
					.position = record->position,
					.last_seen = time,
					.return_address = record->return_address,
					.goroutine = record->goroutine,
					.function = record->function,
					.pid = record->pid,
					.tid = record->tid,
				};

	*ret_is_lost = !strand;
	if (!strand)
		return NULL;
	end_deeper(nesting, strand, record);
	same = innermost_at(strand, record);
	if (same && same->may_restart && same->function == record->function &&
	    same->return_address == record->return_address) {
		same->may_restart = false;
		return NULL;
	}
	if (!is_tail_call(strand, record))
		while (innermost_at(strand, record))
			end_innermost(nesting, strand, CALL_LEFT, time);
	call.span.parent = strand->calls.count ? ARRAY_LAST(strand->calls).span.id : 0;
	*ret_is_lost = strand->calls.count == MAX_CALL_DEPTH || ARRAY_PUSH(strand->calls, call) < 0;
	return *ret_is_lost ? NULL : &ARRAY_LAST(strand->calls);
}

void nesting_restart(struct nesting *nesting, const struct call_record *record)
{
	struct strand *strand = map_get_pointer(&nesting->strands, key_of(record));
	struct open_call *call;

	if (strand)
		end_deeper(nesting, strand, record);
	if ((call = innermost_at(strand, record)))
		call->may_restart = true;
}

void nesting_return(struct nesting *nesting, const struct call_record *record)
{
	struct strand *strand = map_get_pointer(&nesting->strands, key_of(record));

	if (strand)
		end_deeper(nesting, strand, record);
	for (const struct open_call *call; (call = innermost_at(strand, record));)
		end_innermost(nesting, strand,
		              call->return_address == record->return_address ? CALL_RETURNED
		                                                             : CALL_LEFT,
		              (int64_t)record->header.time);
}

struct ending {
	struct nesting *nesting;
	enum call_end end;
	int64_t time;
	bool (*is_chosen)(const struct open_call *call, const void *context);
	const void *context;
};

static int end_strand(struct map_entry *entry, void *context)
{
	const struct ending *ending = context;
	struct strand *strand = entry->pointer;

	if (strand->calls.count && ending->is_chosen &&
	    !ending->is_chosen(strand->calls.items, ending->context))
		return 0;
	while (strand->calls.count)
		end_innermost(ending->nesting, strand, ending->end, ending->time);
	free(strand->calls.items);
	free(strand);
	return 1;
}

void nesting_end(struct nesting *nesting, enum call_end end, int64_t time,
                 bool (*is_chosen)(const struct open_call *call, const void *context),
                 const void *context)
{
	map_remove_if(&nesting->strands, end_strand,
	              &(struct ending){nesting, end, time, is_chosen, context});
}

void nesting_release(struct nesting *nesting)
{
	nesting_end(nesting, CALL_LOST, 0, NULL, NULL);
	map_release(&nesting->strands);
}
