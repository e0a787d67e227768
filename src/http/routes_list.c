/* What there is to ask for. */
#include "http/request.h"
#include "query/lists.h"

static int types(struct request *request, struct error *err)
{
	return list_types_json(request->store, &request->query, &request->body, err);
}

static int labels(struct request *request, struct error *err)
{
	return list_labels_json(request->store, &request->query,
	                        *request->rest ? request->rest : NULL, &request->body, err);
}

static const struct field type_fields[] = {
	OBJECT("rows", "[object]", "The type that was written most recently comes first.",
               FIELD("name", "string", "For the parameter type."),
               FIELD("unit", "string", "Of its values."),
               FIELD("level", "boolean", "It is averaged over time, not summed.")),
	FIELD("default", "string", "The type of a query that names none."),
	{0},
};

static const struct field label_fields[] = {
	OBJECT("rows", "[object]", "Those in use on the UTC days of the range; pids are left out.",
               FIELD("name", "string", "A key, or a value.")),
	{0},
};

const struct route list_routes[] = {
	{.path = "/api/v1/types",
         .access = ROUTE_READ,
         .name = "types",
         .summary = "The profile types in a range, by default in all the data",
         .parameters = {QUERY_WORDS},
         .fields = type_fields,
         .answer = types},
	{.path = "/api/v1/labels",
         .access = ROUTE_READ,
         .name = "label_keys",
         .summary = "The label keys in a range, by default in all the data",
         .parameters = {QUERY_WORDS},
         .fields = label_fields,
         .answer = labels},
	{.path = "/api/v1/labels/{key}",
         .access = ROUTE_READ,
         .name = "label_values",
         .summary = "The values of one label",
         .rest = "The label's key.",
         .parameters = {QUERY_WORDS},
         .fields = label_fields,
         .answer = labels},
	{0},
};
