#include "symbols/indexer.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/privileges.h"
#include "base/process.h"
#include "base/text.h"
#include "symbols/identity.h"
#include "symbols/index_build.h"
#include "symbols/sandbox.h"

#define CPU_SECONDS 30

union one_fd {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static int send_with_fd(int socket, const void *bytes, size_t size, int fd, int flags)
{
	union one_fd control = {.header = {.cmsg_len = CMSG_LEN(sizeof(fd)),
	                                   .cmsg_level = SOL_SOCKET,
	                                   .cmsg_type = SCM_RIGHTS}};
	struct msghdr message = {
		.msg_iov = &(struct iovec){(void *)bytes, size},
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = fd >= 0 ? sizeof(control) : 0,
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int receive_with_fd(int socket, void *bytes, size_t size, int *ret_fd, int flags)
{
	union one_fd control = {0};
	struct msghdr message = {
		.msg_iov = &(struct iovec){bytes, size},
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));

	*ret_fd = -1;
	if (got < 0)
		return -errno;
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(ret_fd, CMSG_DATA(&control.header), sizeof(*ret_fd));
	return (size_t)got == size ? 0 : -EPIPE;
}

struct job {
	int image, out;
	struct stat status;
};

static int build(void *context, struct error *err)
{
	const struct job *job = context;
	void *bytes = mmap(NULL, job->status.st_size, PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_NORESERVE, job->image, 0);

	if (bytes == MAP_FAILED)
		return error_set(err, system_error(), "cannot map it: %m");
	return index_build(bytes, job->status.st_size, job->out, err);
}

static int build_in_sandbox(const struct cache *cache, struct job *job, bool in_memory,
                            struct error *err)
{
	AUTO_CLOSE int out = cache_create(cache, in_memory);

	job->out = out;
	if (out < 0)
		return error_set(err, system_error(), "cannot make a file for its index: %m");
	if (sandbox_run(build, job, (int[]){job->image, out}, 2, CPU_SECONDS, err) < 0)
		return err->code;
	return TAKE_FD(out);
}

/* Returns the index's descriptor. */
static int find_or_build(struct cache *cache, int image, struct cache_key *identity,
                         struct error *err)
{
	struct job job = {.image = image};
	int result = fstat(image, &job.status) < 0 ? -errno : identity_of_file(image, identity);
	struct stat after;

	if (result == -ENOEXEC)
		return error_set(err, result, "it is not an ELF file");
	if (result < 0)
		return error_set(err, result, "cannot read it: %s", strerror(-result));
	result = cache_find(cache, *identity);
	if (result >= 0)
		return result;
	result = build_in_sandbox(cache, &job, false, err);
	if (result == -ENOSPC)
		result = build_in_sandbox(cache, &job, true, err);
	/* What was rewritten meanwhile no longer has that identity. */
	if (result >= 0 && fstat(image, &after) == 0 &&
	    memcmp(&after.st_mtim, &job.status.st_mtim, sizeof(after.st_mtim)) == 0)
		cache_keep(cache, *identity, result);
	return result;
}

static void serve_requests(int socket)
{
	/* Opened first: without capabilities, root may be unable to reach it. */
	struct cache cache = cache_open();
	struct error err;

	if (privileges_drop_all(&err) < 0)
		return;
	for (;;) {
		struct indexer_reply reply = {0};
		AUTO_CLOSE int image = -1, index = -1;
		char request;

		if (receive_with_fd(socket, &request, sizeof(request), &image, 0) < 0)
			return;
		index = find_or_build(&cache, image, &reply.identity, &err);
		if (index < 0) {
			reply.code = index;
			text_copy(reply.message, sizeof(reply.message), err.message);
		}
		if (send_with_fd(socket, &reply, sizeof(reply), index, 0) < 0)
			return;
	}
}

int indexer_start(struct indexer *indexer, struct error *err)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, system_error(), "cannot start the indexer: %m");
	pid = process_fork_helper("flamewell-index", &ends[1], 1);
	if (pid == 0) {
		serve_requests(ends[1]);
		_exit(0);
	}
	(void)close(ends[1]);
	if (pid < 0) {
		(void)close(ends[0]);
		return error_set(err, pid, "cannot start the indexer: %s", strerror(-pid));
	}
	*indexer = (struct indexer){pid, ends[0]};
	return 0;
}

void indexer_stop(struct indexer *indexer)
{
	if (indexer->pid <= 0)
		return;
	(void)close(indexer->socket);
	(void)kill(indexer->pid, SIGKILL);
	(void)process_wait(indexer->pid);
	*indexer = (struct indexer){0};
}

int indexer_request(const struct indexer *indexer, int image_fd)
{
	return send_with_fd(indexer->socket, "", 1, image_fd, MSG_DONTWAIT);
}

int indexer_receive(const struct indexer *indexer, struct indexer_reply *reply, int *ret_index_fd)
{
	return receive_with_fd(indexer->socket, reply, sizeof(*reply), ret_index_fd, MSG_DONTWAIT);
}
