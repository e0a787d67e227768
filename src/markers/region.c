#include "markers/region.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "markers/markers.h"

#define NS_PER_SECOND INT64_C(1000000000)
#define CREATION_PATIENCE_US 200000
#define CREATION_POLL_US 100
#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

enum attempt {
	NOT_TRIED,
	TRYING,
	TRIED
};

static struct region_state before_first_use;
static uint32_t generations;

struct region_state *region_state = &before_first_use;
bool region_is_paused;

static int create_file(void)
{
	unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	struct rlimit limit;
	int fd;

	/* To pass this limit would kill the host. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < sizeof(struct marker_region))
		return -1;
	fd = memfd_create(MARKERS_MEMFD, flags | MFD_NOEXEC_SEAL);
	if (fd < 0 && errno == EINVAL)
		fd = memfd_create(MARKERS_MEMFD, flags);
	if (fd >= 0 && (ftruncate(fd, sizeof(struct marker_region)) < 0 ||
	                fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)) {
		(void)close(fd);
		return -1;
	}
	return fd;
}

/* It gets its rights last, or a host that called mlockall() would fill all of it at once. */
static struct marker_region *map_file(int fd)
{
	size_t size = sizeof(struct marker_region);
	void *region = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);

	if (region == MAP_FAILED)
		return NULL;
	(void)munlock(region, size);
	(void)madvise(region, size, MADV_DONTFORK);
	(void)madvise(region, size, MADV_DONTDUMP);
	if (mprotect(region, size, PROT_READ | PROT_WRITE) == 0)
		return region;
	(void)munmap(region, size);
	return NULL;
}

/* No byte lies behind it, so nothing becomes executable. */
static void light_beacon(int fd)
{
	void *beacon =
		mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, sizeof(struct marker_region));

	if (beacon == MAP_FAILED)
		return;
	(void)madvise(beacon, 1, MADV_DONTFORK);
	(void)madvise(beacon, 1, MADV_DONTDUMP);
}

static int64_t read_clock_offset(void)
{
	int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
	char text[128] = "", *rest;
	int64_t seconds;
	ssize_t size;

	if (fd < 0)
		return 0;
	size = read(fd, text, sizeof(text) - 1);
	(void)close(fd);
	if (size <= 0)
		return 0;
	seconds = strtoll(text + strcspn(text, " "), &rest, 10);
	return seconds * NS_PER_SECOND + strtoll(rest, NULL, 10);
}

static void send_descriptor(int link, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
	                         .msg_iovlen = 1,
	                         .msg_control = control,
	                         .msg_controllen = sizeof(control)};
	struct cmsghdr *part = CMSG_FIRSTHDR(&message);

	part->cmsg_len = CMSG_LEN(sizeof(fd));
	part->cmsg_level = SOL_SOCKET;
	part->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(part), &fd, sizeof(fd));
	(void)sendmsg(link, &message, MSG_NOSIGNAL);
}

/* Once the recording is over anybody may take its socket's name, so the owner is checked. */
static void send_to_recording(const char *variable, int fd)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct ucred peer;
	socklen_t size = sizeof(peer);
	char *name;
	unsigned long uid = strtoul(variable, &name, 10);
	size_t length = strlen(name);
	int link;

	if (*name != ':' || length > sizeof(address.sun_path))
		return;
	memcpy(address.sun_path + 1, name + 1, length - 1);
	link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (link < 0)
		return;
	if (connect(link, (struct sockaddr *)&address,
	            offsetof(struct sockaddr_un, sun_path) + length) == 0 &&
	    getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == uid)
		send_descriptor(link, fd);
	(void)close(link);
}

static struct marker_region *make_region(void)
{
	const char *recording = secure_getenv(MARKERS_SOCKET_VARIABLE);
	int fd = create_file();
	struct marker_region *region = fd < 0 ? NULL : map_file(fd);

	if (region) {
		struct marker_header *header = &region->header;

		*header = (struct marker_header){.magic = MARKERS_MAGIC,
		                                 .version = MARKERS_VERSION,
		                                 .pid = getpid(),
		                                 .clock_offset = read_clock_offset(),
		                                 .is_paused = MARKERS_LOAD(region_is_paused)};
		header->began_paused = header->is_paused;
		if (recording) {
			int64_t now = marker_now() - header->clock_offset;

			header->listening = MARKERS_UNASKED;
			header->listens_until = now + MARKERS_LEASE_NS;
			header->wanted_until = now + MARKERS_WANTED_NS;
			send_to_recording(recording, fd);
		}
		light_beacon(fd);
	}
	if (fd >= 0)
		(void)close(fd);
	return region;
}

/* For emulators that accept MADV_WIPEONFORK and ignore it. */
static void forget_in_child(void)
{
	*region_state = (struct region_state){0};
}

static struct region_state *own_state(void)
{
	struct region_state *state = MARKERS_LOAD(region_state), *fresh;

	if (state != &before_first_use)
		return state;
	fresh = mmap(NULL, sizeof(*fresh), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
	             0);
	if (fresh == MAP_FAILED) {
		MARKERS_STORE(before_first_use.was_tried, TRIED);
		return state;
	}
	(void)madvise(fresh, sizeof(*fresh), MADV_WIPEONFORK);
	if (MARKERS_SWAP_IF(region_state, &state, fresh))
		return fresh;
	(void)munmap(fresh, sizeof(*fresh));
	return state;
}

__attribute__((constructor)) static void watch_forks(void)
{
	(void)pthread_atfork(NULL, NULL, forget_in_child);
}

/* Threads often start together, and a recording must have the first task of each. */
static void await_creation(struct region_state *state)
{
	if (!secure_getenv(MARKERS_SOCKET_VARIABLE))
		return;
	for (int waited = 0;
	     waited < CREATION_PATIENCE_US && MARKERS_LOAD(state->was_tried) == TRYING;
	     waited += CREATION_POLL_US)
		(void)usleep(CREATION_POLL_US);
}

/* A handler's marker would wait for the thread that it interrupted. A sandbox may need SIGSYS. */
static void block_signals(sigset_t *ret_old)
{
	sigset_t signals;

	(void)sigfillset(&signals);
	(void)sigdelset(&signals, SIGSYS);
	(void)pthread_sigmask(SIG_BLOCK, &signals, ret_old);
}

struct marker_region *region_create(void)
{
	struct region_state *state = MARKERS_LOAD(region_state);
	uint32_t attempt = NOT_TRIED;
	int saved_errno, cancellation;
	sigset_t blocked;

	if (MARKERS_LOAD(state->was_tried) == TRIED)
		return MARKERS_LOAD(state->region);
	saved_errno = errno;
	(void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	block_signals(&blocked);
	state = own_state();
	if (MARKERS_SWAP_IF(state->was_tried, &attempt, TRYING)) {
		state->generation = ++generations;
		MARKERS_STORE(state->region, make_region());
		if (state->region)
			MARKERS_STORE(state->listening, &state->region->header.listening);
		MARKERS_STORE(state->was_tried, TRIED);
	} else {
		await_creation(state);
	}
	(void)pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	(void)pthread_setcancelstate(cancellation, NULL);
	errno = saved_errno;
	return MARKERS_LOAD(state->region);
}

/* The lowest is taken, so that no more pages are touched than the reader is behind by. */
uint32_t region_take_block(struct marker_region *region)
{
	struct marker_header *header = &region->header;

	if (marker_now() - header->clock_offset > MARKERS_LOAD(header->listens_until)) {
		MARKERS_STORE(header->listening, 0);
		return 0;
	}
	for (uint32_t word = 0; word < MARKERS_BLOCKS / 64; word++) {
		uint64_t taken = MARKERS_LOAD(region->blocks_taken[word]);

		while (~taken) {
			uint32_t bit = __builtin_ctzll(~taken);

			if (MARKERS_SWAP_IF(region->blocks_taken[word], &taken,
			                    taken | 1ULL << bit))
				return word * 64 + bit + 1;
		}
	}
	return 0;
}
