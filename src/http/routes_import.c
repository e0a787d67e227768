#include "base/json.h"
#include "base/text.h"
#include "http/request.h"
#include "http/transfer.h"

#define MAX_BODY_MIB 256

/* Over HTTP, a file that cannot be read is the request's fault. */
static int refuse_body(struct error *err)
{
	int code = err->code == -ENOMEM || err->code == -EFBIG ? err->code : -EINVAL;

	return error_set(err, code, "cannot import the body: %s", err->message);
}

static int import_receive(struct request *request, const char *bytes, size_t size,
                          struct error *err)
{
	uint64_t announced = strtoull(request_header(request, "Content-Length") ?: "0", NULL, 10);

	request->received += size;
	if (MAX(announced, request->received) > MAX_BODY_MIB * MIB)
		return error_set(
			err, -EFBIG,
			"the body is larger than %d MiB: split it, or use flamewell import",
			MAX_BODY_MIB);
	request->importer = request->importer ?: importer_new();
	if (!request->importer)
		return error_nomem(err);
	return importer_feed(request->importer, bytes, size, err) < 0 ? refuse_body(err) : 0;
}

struct label_reader {
	struct buffer *set;
	struct error *err;
	int status;
};

static enum MHD_Result read_label(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
	struct label_reader *reader = context;

	(void)kind;
	if (text_equal(name, "label"))
		reader->status = labels_parse_pair(reader->set, value ?: "", reader->err);
	return reader->status < 0 ? MHD_NO : MHD_YES;
}

static void put_receipt(const struct intake *intake, const struct save *save,
                        const struct buffer *warning, struct buffer *out)
{
	json_open(out, NULL, '{');
	json_string(out, "type", intake->type);
	json_time(out, "from", intake->start);
	json_time(out, "to", intake->end);
	json_string(out, "snapshot", save->name);
	json_open(out, "warnings", '[');
	if (warning->size)
		json_string(out, NULL, buffer_text(warning));
	json_close(out, ']');
	json_close(out, '}');
}

static int import_answer(struct request *request, struct error *err)
{
	struct import_options options = {.type = request->query.type};
	AUTO(buffer_release) struct buffer labels = {0};
	AUTO(buffer_release) struct buffer warning = {0};
	AUTO(intake_release) struct intake intake = {0};
	struct label_reader reader = {&labels, err, 0};
	struct save save;
	int status;

	(void)MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, read_label,
	                                &reader);
	options.labels = labels_in(&labels);
	if (reader.status < 0 || request_save(request, "save", &save, err) < 0 ||
	    import_options_set_time(&options, request_parameter(request, "at"),
	                            request_parameter(request, "duration"), request->query.time,
	                            err) < 0)
		return err->code;
	if (importer_finish_into(request->importer, &options, &intake, &warning, err) < 0)
		return refuse_body(err);
	status = transfer_store(request->store, &intake, &save, err);
	if (status == 0)
		put_receipt(&intake, &save, &warning, &request->body);
	return status;
}

static const struct parameter import_words[] = {
	TEXT_WORD("type", "The type that folded stacks get. The default is samples."),
	REPEATED_WORD("label", "KEY=VALUE, to put on the data."),
	TEXT_WORD("at", "When the profile began. By default it ends now."),
	TEXT_WORD("duration", "How long it lasted, such as 30s."),
	TEXT_WORD("save", "Keep it as the snapshot of this name."),
	{0},
};

static const struct field receipt_fields[] = {
	FIELD("type", "string", "The file's default type."),
	FIELD("from", "time", "Where in time it was put."),
	FIELD("to", "time", "Its end."),
	FIELD("snapshot", "string?", "The name that it was saved under."),
	FIELD("warnings", "[string]", "What was skipped."),
	{0},
};

const struct route import_routes[] = {
	{.path = "/api/v1/import",
         .access = ROUTE_WRITE,
         .name = "import",
         .summary = "Store a file, all of it or nothing",
         .body = "The file, of up to 256 MiB. Its format is recognised by its content.",
         .parameters = {import_words, saving_words},
         .fields = receipt_fields,
         .answer = import_answer,
         .receive = import_receive},
	{0},
};
