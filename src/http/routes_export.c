#include "http/request.h"
#include "http/transfer.h"

#define MAX_WARNING_HEADER 2000

static void put_warning_header(const struct answer *answer, struct buffer *header)
{
	ARRAY_FOREACH(warning, answer->warnings) {
		buffer_puts(header, header->size ? " | " : "");
		answer_put_warning(answer, warning, header);
	}
	buffer_truncate(header, MAX_WARNING_HEADER);
	for (size_t at = 0; at < header->size; at++)
		if ((uint8_t)header->data[at] < ' ' || (uint8_t)header->data[at] > '~')
			header->data[at] = '?';
}

static int export(struct request *request, struct error *err)
{
	AUTO(answer_release) struct answer answer = {0};
	const struct export_format *format;

	if (export_format_find(request_parameter(request, "format") ?: "folded", &format, err) <
	            0 ||
	    transfer_export(request->store, &request->query, format, &answer, &request->body, err) <
	            0)
		return err->code;
	request->media_type = format->media_type;
	(void)snprintf(request->file_name, sizeof(request->file_name), "flamewell.%s",
	               format->extension);
	put_warning_header(&answer, &request->warnings);
	return 0;
}

const struct route export_routes[] = {
	{.path = "/api/v1/export",
         .access = ROUTE_READ,
         .name = "export",
         .summary = "A selection as a file; warnings are in the header Flamewell-Warning",
         .parameters = {QUERY_WORDS,
                        WORDS(TEXT_WORD("format", EXPORT_FORMAT_NAMES "; folded by default."))},
         .media_type = "*/*",
         .answer = export},
	{0},
};
