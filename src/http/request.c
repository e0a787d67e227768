#include "http/request.h"

#include <inttypes.h>

#include "base/text.h"

const char *request_parameter(const struct request *request, const char *name)
{
	const char *value =
		MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);

	return value && *value ? value : NULL;
}

const char *request_header(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int request_number(const struct request *request, const char *name, int64_t min, int64_t max,
                   int64_t *value, struct error *err)
{
	const char *text = request_parameter(request, name);

	if (text && !text_to_number(text, min, max, value))
		return error_set(err, -EINVAL,
		                 "%s cannot be '%.100s': give a whole number from %" PRId64
		                 " to %" PRId64,
		                 name, text, min, max);
	return 0;
}

struct check {
	const struct request *request;
	struct error *err;
	int status;
};

static bool takes(const struct route *route, const char *name)
{
	for (const char *at = route->parameters; *at; at = strchr(at, ' ') + 1)
		if (text_starts_with(at, name) && at[strlen(name)] == ' ')
			return true;
	return false;
}

static enum MHD_Result check_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                       const char *value)
{
	struct check *check = context;
	const struct route *route = check->request->route;

	(void)kind;
	if (!value || !*value)
		return MHD_YES;
	if (!takes(route, name))
		check->status = error_set(check->err, -EINVAL,
		                          "unknown parameter '%.100s': this route takes %s", name,
		                          *route->parameters ? route->parameters : "none");
	else if (!text_equal(name, "label") &&
	         !text_equal(value, request_parameter(check->request, name) ?: ""))
		check->status = error_set(check->err, -EINVAL,
		                          "the parameter '%s' has two values: give one", name);
	return check->status < 0 ? MHD_NO : MHD_YES;
}

int request_check_parameters(const struct request *request, struct error *err)
{
	struct check check = {request, err, 0};

	if (request->route->parameters)
		(void)MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND,
		                                check_parameter, &check);
	return check.status;
}

bool request_switch(const struct request *request, const char *name)
{
	const char *value = NULL;

	return MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name,
	                                     strlen(name), &value, NULL) == MHD_YES &&
	       !(value && (text_equal(value, "0") || text_equal(value, "false")));
}
