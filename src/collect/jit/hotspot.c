#include "collect/jit/hotspot.h"

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"
#include "collect/in_root.h"
#include "collect/scope.h"

#define MAX_TEXT_BYTES (2 * MIB)
#define MAX_TMP_ENTRIES 20000

static const char *find(const struct buffer *text, const char *word)
{
	return memmem(buffer_text(text), text->size, word, strlen(word));
}

/* The last of "+Name" and "-Name" counts. */
static bool is_on(const struct buffer *options, const char *name)
{
	const char *start = buffer_text(options), *at = start, *end = start + options->size;
	bool on = false;

	for (; (at = memmem(at, end - at, name, strlen(name))); at++)
		if (at > start && (at[-1] == '+' || at[-1] == '-'))
			on = at[-1] == '+';
	return on;
}

/* The JVM publishes its options, wherever they came from, in /tmp/hsperfdata_USER/PID. */
static bool append_counters(struct home *home, struct buffer *options)
{
	AUTO(closedirp) DIR *tmp = home->tmp < 0 ? NULL : in_root_open_folder(home->tmp, "/");
	const struct dirent *entry;

	for (int seen = 0; tmp && seen < MAX_TMP_ENTRIES && (entry = readdir(tmp)); seen++) {
		AUTO_CLOSE int file = -1;
		struct stat status;
		char path[300];

		if (!text_starts_with(entry->d_name, "hsperfdata_"))
			continue;
		(void)snprintf(path, sizeof(path), "%s/%d", entry->d_name, home->own_pid);
		file = home_open_file(home, path, &status);
		if (file >= 0 && status.st_uid == home->uid)
			return io_read_all(file, MAX_TEXT_BYTES, options) == 0 &&
			       find(options, "java.rt.vmArgs");
	}
	return false;
}

static void append_variable(struct buffer *options, const struct buffer *environment,
                            const char *name)
{
	const char *at = buffer_text(environment), *end = at + environment->size;

	for (; at < end; at += strlen(at) + 1)
		if (text_starts_with(at, name))
			buffer_append(options, at, strlen(at) + 1);
}

struct hotspot_flags hotspot_read_flags(struct home *home)
{
	AUTO(buffer_release) struct buffer options = {0}, command = {0}, environment = {0};
	bool are_complete =
		io_read_file(&command, MAX_TEXT_BYTES, "/proc/%d/cmdline", home->tid) == 0 &&
		io_read_file(&environment, MAX_TEXT_BYTES, "/proc/%d/environ", home->tid) == 0;

	append_variable(&options, &environment, "JAVA_TOOL_OPTIONS=");
	append_variable(&options, &environment, "JDK_JAVA_OPTIONS=");
	buffer_append(&options, buffer_text(&command), command.size);
	append_variable(&options, &environment, "_JAVA_OPTIONS=");
	are_complete = are_complete && text_equal(text_basename(buffer_text(&command)), "java") &&
	               !find(&options, "@") && !find(&options, "-XX:Flags=") &&
	               !find(&options, "-XX:VMOptionsFile=");
	are_complete = are_complete || append_counters(home, &options);
	return (struct hotspot_flags){
		.are_complete = are_complete,
		.keeps_frame_pointers = is_on(&options, "PreserveFramePointer") ||
	                                memmem(buffer_text(&options), options.size, "-Xint", 6),
		.dumps_map_at_exit = is_on(&options, "DumpPerfMapAtExit"),
		.refuses_attach = is_on(&options, "DisableAttachMechanism"),
	};
}

struct roll_call {
	pid_t pid;
	bool has_vm_thread, has_dispatcher;
};

static bool check_thread(pid_t tid, void *context)
{
	AUTO(buffer_release) struct buffer name = {0};
	struct roll_call *call = context;

	(void)io_read_file(&name, KIB, "/proc/%d/task/%d/comm", call->pid, tid);
	call->has_vm_thread |= text_equal(buffer_text(&name), "VM Thread\n");
	call->has_dispatcher |= text_equal(buffer_text(&name), "Signal Dispatch\n");
	return call->has_vm_thread && call->has_dispatcher;
}

bool hotspot_is_running(const struct home *home)
{
	char threads[32];

	(void)snprintf(threads, sizeof(threads), "/proc/%d/task", home->pid);
	return proc_visit_ids(threads, check_thread, &(struct roll_call){.pid = home->pid});
}
