/* What the reader of a tally should know before trusting it. */
#pragma once

#include "collect/events/tally.h"

/* `code` is a stable word. The message starts with the names of the events that it is about. */
typedef void doubt_sink(const char *code, const char *message, void *context);

/* Events with the same doubt share a message. */
void doubts_tell(const struct counting *counting, const struct tally *tally, doubt_sink *sink,
                 void *context);
