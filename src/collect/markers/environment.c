#include "collect/markers/environment.h"

#include "collect/markers/api_variables.h"
#include "collect/markers/inbox.h"
#include "collect/markers/library.h"

static int set_variables(const char *library, struct error *err)
{
	return setenv("FLAMEWELL_MARKERS", library, 1) < 0 ? error_nomem(err) : 0;
}

int markers_prepare_environment(char *const *command, int *ret_socket, struct error *err)
{
	AUTO(buffer_release) struct buffer library = {0};

	if (markers_library_provide(&library, err) < 0 || set_variables(library.data, err) < 0 ||
	    api_variables_set(library.data, command, err) < 0)
		return err->code;
	return inbox_open(ret_socket, err);
}
