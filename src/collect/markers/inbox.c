#include "collect/markers/inbox.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "collect/markers/shared_region.h"

#define MAX_PARCELS 4096

int inbox_open(int *ret_socket, struct error *err)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	socklen_t size = sizeof(address);
	char value[sizeof(address.sun_path) + 16];

	/* Bound to no name, it gets a free abstract one. */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(sa_family_t)) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0 || listen(fd, MAX_PARCELS) < 0)
		return error_set(err, system_error(), "cannot open a socket for markers: %m");
	(void)snprintf(value, sizeof(value), "%u:%s", geteuid(), address.sun_path + 1);
	if (setenv(MARKERS_SOCKET_VARIABLE, value, 1) < 0)
		return error_nomem(err);
	*ret_socket = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return *ret_socket < 0 ? error_set(err, system_error(), "cannot open a socket: %m") : 0;
}

static void unpack(struct parcel *parcel)
{
	/* With room for one descriptor alone, the kernel closes any others. */
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	char byte;
	struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
	                         .msg_iovlen = 1,
	                         .msg_control = control,
	                         .msg_controllen = CMSG_LEN(sizeof(int))};
	ssize_t size = recvmsg(parcel->link, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *part = size < 0 ? NULL : CMSG_FIRSTHDR(&message);

	if (size < 0 && errno == EAGAIN)
		return;
	closep(&parcel->link);
	if (part && part->cmsg_type == SCM_RIGHTS && part->cmsg_len == CMSG_LEN(sizeof(int))) {
		struct stat status;

		memcpy(&parcel->fd, CMSG_DATA(part), sizeof(int));
		if (is_sealed_memory(parcel->fd) && fstat(parcel->fd, &status) == 0)
			parcel->inode = status.st_ino;
		else
			closep(&parcel->fd);
	}
}

void inbox_receive(struct inbox *inbox, const struct scope *scope, int64_t now)
{
	for (size_t i = inbox->parcels.count; inbox->socket >= 0 && i < MAX_PARCELS; i++) {
		int link = accept4(inbox->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		struct ucred peer;
		socklen_t size = sizeof(peer);

		if (link < 0)
			break;
		if (getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
		    !scope_contains(scope, peer.pid) ||
		    ARRAY_PUSH(inbox->parcels, (struct parcel){link, -1, peer.pid, 0, now}) < 0)
			(void)close(link);
	}
	ARRAY_FOREACH(parcel, inbox->parcels)
		if (parcel->link >= 0)
			unpack(parcel);
}

static int take(struct inbox *inbox, struct parcel *parcel)
{
	int fd = parcel->fd;

	closep(&parcel->link);
	*parcel = inbox->parcels.items[--inbox->parcels.count];
	return fd;
}

int inbox_take(struct inbox *inbox, pid_t pid, uint64_t inode)
{
	ARRAY_FOREACH(parcel, inbox->parcels)
		if (parcel->pid == pid && parcel->fd >= 0 && parcel->inode == inode)
			return take(inbox, parcel);
	return -1;
}

int inbox_take_older(struct inbox *inbox, int64_t than, pid_t *ret_pid)
{
	for (size_t at = inbox->parcels.count; at-- > 0;) {
		struct parcel parcel = inbox->parcels.items[at];

		if (parcel.arrived < than && take(inbox, &inbox->parcels.items[at]) >= 0) {
			*ret_pid = parcel.pid;
			return parcel.fd;
		}
	}
	return -1;
}

void inbox_release(struct inbox *inbox)
{
	ARRAY_FOREACH(parcel, inbox->parcels) {
		closep(&parcel->link);
		closep(&parcel->fd);
	}
	ARRAY_FREE(inbox->parcels);
}
