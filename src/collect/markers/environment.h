#pragma once

#include "base/error.h"

/*
 * Sets the variables that make a job load the markers library, in our own environment, for the job
 * to inherit. Yields the socket for `collect_options.markers_socket`.
 */
int markers_prepare_environment(char *const *command, int *ret_socket, struct error *err);
