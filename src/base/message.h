/* Messages of a fixed size, with descriptors, over a SOCK_SEQPACKET socket. */
#pragma once

#include <stddef.h>

#define MESSAGE_MAX_FDS 4

/* The descriptors end at the first that is negative. Returns 0 or a negative errno. */
int message_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count,
                 int flags);
/* Descriptors that did not come are -1. Returns 0, -EPIPE if the peer is gone, or another errno. */
int message_receive(int socket, void *bytes, size_t size, int *ret_fds, size_t fd_count, int flags);
