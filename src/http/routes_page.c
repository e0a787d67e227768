/* The page's files. */
#include "base/text.h"
#include "http/request.h"
#include "http/web_files.h"

static const char *media_type_of(const char *path)
{
	static const char *const types[][2] = {
		{".html", "text/html; charset=utf-8"},
		{".js", "text/javascript; charset=utf-8"},
		{".css", "text/css; charset=utf-8"},
		{".svg", "image/svg+xml"},
	};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (text_ends_with(path, types[i][0]))
			return types[i][1];
	return "application/octet-stream";
}

static int page(struct request *request, struct error *err)
{
	for (const struct web_file *file = web_files; file->path; file++) {
		if (text_equal(file->path + 1, *request->rest ? request->rest : "index.html")) {
			request->media_type = media_type_of(file->path);
			buffer_append(&request->body, file->start, file->end - file->start);
			return 0;
		}
	}
	return error_set(err, -ENOENT,
	                 "there is nothing at /%.200s: /api/v1/openapi.json lists the routes",
	                 request->rest);
}

const struct route page_routes[] = {
	{.path = "/",
         .access = ROUTE_PAGE,
         .name = "page",
         .summary = "The page",
         .media_type = "text/html",
         .answer = page},
	{.path = "/{file}",
         .access = ROUTE_PAGE,
         .name = "page_file",
         .summary = "A script, style sheet or picture of the page",
         .rest = "The file's name.",
         .media_type = "*/*",
         .answer = page},
	{0},
};
