#include "base/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

int message_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count,
                 int flags)
{
	union control control = {.bytes = {0}};
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
	size_t count = 0;

	while (count < fd_count && fds[count] >= 0)
		count++;
	if (count) {
		control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), fds, count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int message_receive(int socket, void *bytes, size_t size, int *ret_fds, size_t fd_count, int flags)
{
	union control control = {.bytes = {0}};
	struct msghdr message = {
		.msg_iov = &(struct iovec){bytes, size},
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(fd_count * sizeof(int)),
	};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));

	for (size_t i = 0; i < fd_count; i++)
		ret_fds[i] = -1;
	if (got < 0)
		return -errno;
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(ret_fds, control.bytes + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	return (size_t)got == size ? 0 : -EPIPE;
}
