#include "profile/gpu_batch.h"

#include "base/text.h"

/* The ids that all jobs of one process on one ring share. */
struct target {
	uint32_t labels, engine, domain;
	uint32_t execution, wait; /* series */
};

static uint32_t with_device(struct batch *batch, uint32_t labels, const char *device,
                            const char *engine)
{
	AUTO(buffer_release) struct buffer set = {0};
	struct labels own = batch_get_labels(batch, labels);

	buffer_append(&set, own.bytes, own.size);
	labels_set(&set, "gpu", device);
	labels_set(&set, "engine", engine);
	batch->failed |= set.failed;
	return batch_labels(batch, labels_in(&set));
}

static uint32_t series_of(struct batch *batch, const char *type, const char *unit, uint32_t labels,
                          bool estimated)
{
	struct series_key key = {.labels = labels,
	                         .flags = SERIES_TIMED | (estimated ? SERIES_ESTIMATED : 0)};

	key.type = batch_string(batch, type);
	key.unit = batch_string(batch, unit);
	return batch_series(batch, &key);
}

static const struct target *find_target(struct gpu_batch *out, const struct gpu_job *job,
                                        uint32_t labels)
{
	uint64_t key = (uint64_t)labels << 32 | job->ring->number << 1 | job->estimated;
	struct target *target = map_get_pointer(&out->targets, key);
	struct batch *batch = out->batch;

	if (target)
		return target;
	target = calloc(1, sizeof(*target));
	if (!target || map_put_pointer(&out->targets, key, target) < 0) {
		free(target);
		batch->failed = true;
		return NULL;
	}
	target->labels = with_device(batch, labels, job->ring->device, job->ring->engine);
	target->engine = batch_string(batch, job->ring->engine);
	target->domain = batch_string(batch, "gpu");
	if (out->types & GPU_TYPE_EXECUTION)
		target->execution =
			series_of(batch, "gpu", "nanoseconds", target->labels, job->estimated);
	if (out->types & GPU_TYPE_WAIT)
		target->wait =
			series_of(batch, "gpu-wait", "nanoseconds", target->labels, job->estimated);
	return target;
}

static void add_sample(struct batch *batch, uint32_t series, int64_t time, int64_t value,
                       struct gpu_actor actor)
{
	batch_add_sample(batch, series,
	                 &(struct sample){.stack = actor.stack,
	                                  .slot = batch_slot(batch, time),
	                                  .thread = actor.thread,
	                                  .count = 1,
	                                  .value = value});
}

void gpu_batch_add_job(struct gpu_batch *out, const struct gpu_job *job, int64_t clock_offset,
                       struct gpu_actor actor)
{
	const struct target *target = find_target(out, job, actor.labels);
	int64_t end = job->end + clock_offset;
	struct batch *batch = out->batch;
	struct span_key key;

	if (!target)
		return;
	if (out->types & GPU_TYPE_EXECUTION)
		add_sample(batch, target->execution, end, job->execution, actor);
	if (out->types & GPU_TYPE_WAIT)
		add_sample(batch, target->wait, end, job->wait, actor);
	key = (struct span_key){target->domain, target->engine, target->labels, actor.thread,
	                        job->estimated};
	batch_add_span(batch, batch_span_group(batch, &key),
	               &(struct span){
			       .start = end - job->execution,
			       .duration = job->execution,
			       .self = job->execution,
			       .wait = job->wait,
			       .stack = actor.stack,
			       .track = target->engine,
		       });
}

void gpu_batch_add_kernel(struct gpu_batch *out, int64_t time, const struct span *span,
                          const char *device, const char *engine, const char *name,
                          struct gpu_actor actor)
{
	struct batch *batch = out->batch;
	uint32_t labels = with_device(batch, actor.labels, device, engine);
	struct sample sample = {.stack = actor.stack,
	                        .slot = batch_slot(batch, time),
	                        .thread = actor.thread,
	                        .lines = batch_string(batch, name),
	                        .count = 1,
	                        .value = span->duration};

	if (out->types & GPU_TYPE_EXECUTION)
		batch_add_sample(batch, series_of(batch, "gpu", "nanoseconds", labels, false),
		                 &sample);
	sample.value = span->wait;
	if (out->types & GPU_TYPE_WAIT)
		batch_add_sample(batch, series_of(batch, "gpu-wait", "nanoseconds", labels, false),
		                 &sample);
}

void gpu_batch_add_copy(struct gpu_batch *out, int64_t time, int64_t bytes, const char *device,
                        const char *route, struct gpu_actor actor)
{
	struct batch *batch = out->batch;
	uint32_t labels = with_device(batch, actor.labels, device, route);

	if (out->types & GPU_TYPE_BYTES)
		add_sample(batch, series_of(batch, "gpu-bytes", "bytes", labels, false), time,
		           bytes, actor);
}

static void add_span(struct batch *batch, const char *domain, const char *name, struct span span,
                     struct gpu_actor actor)
{
	struct span_key key = {.labels = actor.labels, .thread = actor.thread};

	key.domain = batch_string(batch, domain);
	key.name = batch_string(batch, name);
	span.self = span.duration;
	span.stack = actor.stack;
	batch_add_span(batch, batch_span_group(batch, &key), &span);
}

static const char *placement_name(uint32_t placement)
{
	static const char *const names[] = {"system", "gtt", "vram"};

	return placement < COUNT_OF(names) ? names[placement] : "other";
}

void gpu_batch_add_move(struct gpu_batch *out, int64_t time, int64_t bytes, const char *device,
                        uint32_t from, uint32_t to, struct gpu_actor actor)
{
	struct batch *batch = out->batch;
	char route[32];

	if (!(out->types & GPU_TYPE_BYTES))
		return;
	(void)snprintf(route, sizeof(route), "%s-to-%s", placement_name(from), placement_name(to));
	actor.labels = with_device(batch, actor.labels, device, route);
	add_sample(batch, series_of(batch, "gpu-bytes", "bytes", actor.labels, false), time, bytes,
	           actor);
	add_span(batch, "gpu-move", route, (struct span){.start = time, .bytes = bytes}, actor);
}

void gpu_batch_add_fence_wait(struct gpu_batch *out, int64_t start, int64_t duration,
                              struct gpu_actor actor)
{
	add_span(out->batch, "gpu-fence", "fence wait",
	         (struct span){.start = start, .duration = duration}, actor);
}

void gpu_batch_add_vblank(struct gpu_batch *out, int64_t time, uint32_t crtc,
                          struct gpu_actor actor)
{
	char name[32];

	(void)snprintf(name, sizeof(name), "crtc%u", crtc);
	add_span(out->batch, "vblank", name,
	         (struct span){.start = time, .track = batch_string(out->batch, name)}, actor);
}

static void add_loss(struct batch *batch, uint32_t labels, uint64_t count, const char *code,
                     const char *message)
{
	struct note_key key = {.labels = labels, .is_loss = 1};

	if (!count)
		return;
	key.topic = batch_string(batch, "gpu");
	key.code = batch_string(batch, code);
	key.message = batch_string(batch, message);
	batch_add_note(batch, &key, count);
}

void gpu_batch_add_losses(struct gpu_batch *out, struct gpu_losses *losses, uint64_t dropped,
                          uint32_t labels)
{
	add_loss(out->batch, labels, losses->cancelled, "gpu-cancelled",
	         "GPU jobs are left out that were cancelled before they ran, as when their process "
	         "is killed");
	add_loss(out->batch, labels, losses->unended, "gpu-unended",
	         "GPU jobs are left out whose end was not seen");
	add_loss(out->batch, labels, losses->unqueued, "gpu-unqueued",
	         "GPU jobs are left out that were queued before tracing began");
	add_loss(out->batch, labels, dropped, "gpu-dropped",
	         "GPU submissions were lost because they came faster than they could be read");
	*losses = (struct gpu_losses){0};
}

static void add_kernel_frame(struct batch *batch, struct sample *sample)
{
	const char *name = batch_text(batch, TAKE(sample->lines, 0));

	sample->stack = batch_push_frame(batch, sample->stack,
	                                 &(struct frame){.name = name, .kind = FRAME_GPU});
}

void gpu_batch_add_engine_frames(struct batch *batch)
{
	ARRAY_FOREACH(series, batch->series) {
		const char *engine =
			labels_get(batch_get_labels(batch, series->key.labels), "engine");
		char name[64];
		uint32_t frame;

		if (!*engine || !text_starts_with(batch_text(batch, series->key.type), "gpu"))
			continue;
		(void)snprintf(name, sizeof(name), "[gpu %s%s]", engine,
		               (series->key.flags & SERIES_ESTIMATED) ? ", estimated" : "");
		frame = frame_table_add(&batch->frames,
		                        &(struct frame){.name = name, .kind = FRAME_GPU});
		ARRAY_FOREACH(sample, series->samples) {
			sample->stack = tree_child(&batch->tree, sample->stack, frame);
			if (sample->lines)
				add_kernel_frame(batch, sample);
		}
	}
}

void gpu_batch_release(struct gpu_batch *out)
{
	MAP_FOREACH(entry, &out->targets)
		free(entry->pointer);
	map_release(&out->targets);
}
