/* Keeps a fake GPU busy, then prints as JSON what the module measured: the truth for a profile. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "../../../src/markers/flamewell.h"
#include "client.h"

#define FRAME __attribute__((noipa))

static const char usage[] =
	"Usage: gpu-work [OPTION...]\n"
	"Each burst queues all of its jobs, then sleeps until they are done.\n"
	"  --driver NAME      fakegpu (the default), amdgpu, i915 or xe\n"
	"  --ring 0|1\n"
	"  --bursts N         the default is 1\n"
	"  --seconds N        repeat bursts for this long instead\n"
	"  --draw N,US        in each burst, N jobs of US microseconds from draw_scene\n"
	"  --blur N,US        then these from blur_shadows\n"
	"  --upload N,BYTES   first, N moves from GTT to VRAM in upload_textures (amdgpu)\n"
	"  --vblanks N,US     last, N vblanks US microseconds apart on the CRTC that --ring gives\n"
	"  --wait fence|i915  wait for each job, in dma_fence_wait or in i915's own wait\n"
	"  --flood            do not sleep between bursts\n"
	"  --die              get SIGKILL once the first burst is queued\n";

struct series {
	unsigned long long count;
	unsigned long long size;
};

struct plan {
	struct fakegpu_select select;
	struct series draw, blur, upload, vblanks;
	unsigned long long bursts, seconds;
	enum fakegpu_wait wait;
	bool flood, die;
};

enum {
	DRAW,
	BLUR
};

static int device;

static unsigned long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static FRAME void submit_job(int tag, unsigned long long microseconds, enum fakegpu_wait wait)
{
	struct fakegpu_submit job = {.length_ns = microseconds * 1000, .tag = tag, .wait = wait};

	if (ioctl(device, FAKEGPU_SUBMIT, &job))
		err(1, "cannot submit a job");
}

static FRAME void draw_scene(const struct plan *plan)
{
	FLAMEWELL_TASK("scene");

	for (unsigned long long i = 0; i < plan->draw.count; i++)
		submit_job(DRAW, plan->draw.size, plan->wait);
}

static FRAME void blur_shadows(const struct plan *plan)
{
	for (unsigned long long i = 0; i < plan->blur.count; i++)
		submit_job(BLUR, plan->blur.size, plan->wait);
}

static FRAME void upload_textures(const struct plan *plan)
{
	struct fakegpu_move move = {.bytes = plan->upload.size, .from = 1, .to = 2};

	for (unsigned long long i = 0; i < plan->upload.count; i++)
		if (ioctl(device, FAKEGPU_MOVE, &move))
			err(1, "cannot move a buffer; is amdgpu loaded?");
}

static FRAME void present(const struct plan *plan)
{
	struct fakegpu_vblanks vblanks = {.period_ns = plan->vblanks.size * 1000,
	                                  .crtc = plan->select.ring,
	                                  .count = plan->vblanks.count};

	if (vblanks.count && ioctl(device, FAKEGPU_VBLANKS, &vblanks))
		err(1, "cannot wait for vblanks");
}

static FRAME struct fakegpu_totals drain(void)
{
	struct fakegpu_totals totals;

	if (ioctl(device, FAKEGPU_DRAIN, &totals))
		err(1, "cannot wait for the jobs");
	return totals;
}

static _Noreturn void fail_usage(void)
{
	fputs(usage, stderr);
	exit(2);
}

static unsigned long long parse_number(const char *text, char terminator)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	if (end == text || *end != terminator)
		fail_usage();
	return number;
}

static struct series parse_series(const char *text)
{
	unsigned long long count = parse_number(text, ',');

	return (struct series){count, parse_number(strchr(text, ',') + 1, 0)};
}

static void parse_option(struct plan *plan, const char *name, const char *value)
{
	if (!strcmp(name, "--driver"))
		plan->select.driver = driver_named(value);
	else if (!strcmp(name, "--ring"))
		plan->select.ring = parse_number(value, 0);
	else if (!strcmp(name, "--bursts"))
		plan->bursts = parse_number(value, 0);
	else if (!strcmp(name, "--seconds"))
		plan->seconds = parse_number(value, 0);
	else if (!strcmp(name, "--draw"))
		plan->draw = parse_series(value);
	else if (!strcmp(name, "--blur"))
		plan->blur = parse_series(value);
	else if (!strcmp(name, "--upload"))
		plan->upload = parse_series(value);
	else if (!strcmp(name, "--vblanks"))
		plan->vblanks = parse_series(value);
	else if (!strcmp(name, "--wait") && !strcmp(value, "fence"))
		plan->wait = FAKEGPU_WAIT_FENCE;
	else if (!strcmp(name, "--wait") && !strcmp(value, "i915"))
		plan->wait = FAKEGPU_WAIT_DRIVER;
	else
		fail_usage();
}

static struct plan parse_plan(char **words)
{
	struct plan plan = {.bursts = 1};

	for (; *words; words++) {
		if (!strcmp(*words, "--flood")) {
			plan.flood = true;
		} else if (!strcmp(*words, "--die")) {
			plan.die = true;
		} else if (words[1]) {
			parse_option(&plan, words[0], words[1]);
			words++;
		} else {
			fail_usage();
		}
	}
	return plan;
}

static void print_total(const char *function, const struct fakegpu_total *total)
{
	printf("\"%s\": {\"jobs\": %llu, \"execution_ns\": %llu, \"queueing_ns\": %llu, "
	       "\"blocked_ns\": %llu}, ",
	       function, total->jobs, total->execution_ns, total->queueing_ns, total->blocked_ns);
}

static void print_truth(unsigned long long submitting_ns, unsigned long long moved_bytes)
{
	struct fakegpu_totals totals = drain();
	unsigned long long jobs = totals.tags[DRAW].jobs + totals.tags[BLUR].jobs;

	printf("{\"pid\": %d, \"context\": %llu, ", getpid(), totals.context);
	print_total("draw_scene", &totals.tags[DRAW]);
	print_total("blur_shadows", &totals.tags[BLUR]);
	printf("\"moved_bytes\": %llu, \"ns_per_submission\": %llu}\n", moved_bytes,
	       jobs ? submitting_ns / jobs : 0);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		fail_usage();

	struct plan plan = parse_plan(argv + 1);
	unsigned long long deadline = now_ns() + plan.seconds * 1000000000ULL;
	unsigned long long bursts = 0, submitting_ns = 0;

	device = open_fakegpu();
	if (ioctl(device, FAKEGPU_SELECT, &plan.select))
		err(1, "cannot use that ring; is its driver loaded?");
	for (; plan.seconds ? now_ns() < deadline : bursts < plan.bursts; bursts++) {
		upload_textures(&plan);

		unsigned long long began = now_ns();

		draw_scene(&plan);
		blur_shadows(&plan);
		submitting_ns += now_ns() - began;
		if (plan.die)
			raise(SIGKILL);
		if (!plan.flood)
			drain();
		present(&plan);
	}
	print_truth(submitting_ns, bursts * plan.upload.count * plan.upload.size);
	return 0;
}
