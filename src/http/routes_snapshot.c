#include "base/json.h"
#include "http/request.h"
#include "query/lists.h"
#include "query/save.h"

static int list(struct request *request, struct error *err)
{
	return list_snapshots_json(request->store, &request->body, err);
}

static int save(struct request *request, struct error *err)
{
	struct buffer *out = &request->body;
	struct time_range time = {0};
	char where[MAX_SNAPSHOT_WHERE];
	struct save saving;

	if (request_save(request, "name", &saving, err) < 0 ||
	    query_save_snapshot(request->store, &request->query, &saving, err) < 0)
		return err->code;
	if (store_find_snapshot(request->store, saving.name, &time, where, err) < 0)
		return error_set(err, -EIO, "the snapshot was saved, but cannot be read back");
	json_open(out, NULL, '{');
	json_string(out, "name", saving.name);
	json_time(out, "from", time.from);
	json_time(out, "to", time.to);
	json_string(out, "where", where);
	json_close(out, '}');
	return 0;
}

static int delete (struct request *request, struct error *err)
{
	const char *name = request->rest + (request->rest[0] == '@');

	json_open(&request->body, NULL, '{');
	json_string(&request->body, "name", name);
	json_close(&request->body, '}');
	return store_delete_snapshot(request->store, name, err);
}

static const struct field saved_fields[] = {
	FIELD("name", "string", "A range names it as @NAME."),
	FIELD("from", "time", "Its start."),
	FIELD("to", "time", "Its end."),
	FIELD("where", "string", "The matchers that it was saved with."),
	{0},
};

static const struct field list_fields[] = {
	{"rows", "[object]", "Oldest first.", saved_fields},
	{0},
};

const struct route snapshot_routes[] = {
	{.path = "/api/v1/snapshots",
         .access = ROUTE_READ,
         .name = "snapshots",
         .summary = "The snapshots",
         .fields = list_fields,
         .answer = list},
	{.path = "/api/v1/snapshots",
         .access = ROUTE_WRITE,
         .name = "save_snapshot",
         .summary = "Keep a range at the detail that it has now, with where as its matcher",
         .parameters = {WORDS(NEEDED_WORD("name", "The name to save it under.")), range_words,
                        saving_words},
         .fields = saved_fields,
         .answer = save},
	{.path = "/api/v1/snapshots/{name}",
         .access = ROUTE_WRITE,
         .method = "DELETE",
         .name = "delete_snapshot",
         .summary = "Forget a snapshot; its data stays until it expires",
         .rest = "The snapshot's name.",
         .fields = FIELDS(FIELD("name", "string", "The snapshot that is gone.")),
         .answer = delete},
	{0},
};
