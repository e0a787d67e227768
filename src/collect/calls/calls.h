/* --trace: calls of library functions, as spans. Every function takes NULL, for no tracing. */
#pragma once

#include "collect/probes.h"
#include "collect/tracer.h"
#include "collect/window.h"

struct calls;

/* Finds the functions and loads the program. Call it once the existing processes are read. */
int calls_new(const struct collect_options *options, const struct probes *probes,
              struct tracer *tracer, struct window *window, struct calls **ret, struct error *err);
void calls_free(struct calls *calls);

int calls_attach(struct calls *calls, struct error *err);
/* Silences the probes at once. Calls that are running end with the open window. */
void calls_stop(struct calls *calls);
void calls_detach(struct calls *calls);

/* Call it after the processes have had the event. */
void calls_handle(struct calls *calls, const struct process_event *event);
/* It passes over the records of other sources. A window must be open. */
void calls_take_record(struct calls *calls, const struct record_header *header);
/* Call it when the ring has been read. */
void calls_poll(struct calls *calls, int64_t now);
void calls_tick(struct calls *calls, int64_t now);
void calls_close_window(struct calls *calls, int64_t time);

uint64_t calls_lost(const struct calls *calls);
void calls_describe(const struct calls *calls, struct source_status *ret);
/* Whether this machine lets us set uprobes. */
int calls_check_machine(struct error *err);
