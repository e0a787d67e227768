#include "collect/image_debug.h"

#include "base/text.h"
#include "symbols/debug/source_map.h"

const struct index_function *image_debug_find_function(const struct image_debug *debug,
                                                       const struct index **index, uint64_t address)
{
	const struct index_function *own = index_find_function(*index, address), *better;

	better = debug->index.header ? index_find_function(&debug->index, address) : NULL;
	/* A function keeps its exported name, whichever internal aliases the debug file adds. */
	if (!better || (own && own->name && own->start == better->start))
		return own;
	*index = &debug->index;
	return better;
}

static void add_frames(const struct index *index, uint64_t address, struct code_names *names)
{
	struct source_frame found[MAX_INLINE_DEPTH];
	size_t count = source_map_find(index, address, found, COUNT_OF(found));
	struct frame outer = names->frames[0].frame;

	names->count = 0;
	for (const struct source_frame *source = found; source < found + count; source++) {
		struct named_frame named = {.frame = outer, .line = source->line};
		bool is_inlined = source < found + count - 1;

		if (is_inlined && !*source->name)
			continue;
		if (is_inlined || (outer.kind == FRAME_UNNAMED && *source->name)) {
			named.frame.name = source->name;
			named.frame.kind = is_inlined ? FRAME_INLINED : FRAME_NATIVE;
		}
		named.frame.file = source->declared_file;
		named.frame.line = source->declared_line;
		named.file = text_equal(source->file, source->declared_file) ? NULL : source->file;
		names->frames[names->count++] = named;
	}
}

void image_debug_add_source(const struct image_debug *debug, uint64_t address,
                            struct code_names *names)
{
	if (image_debug_is_complete(debug))
		add_frames(&debug->index, address, names);
	if (debug->is_pending) {
		names->problem = "late-debug";
		names->cure =
			"some stacks lack inlined functions and lines because debug files were "
			"still being read; later windows have them";
	}
}

void image_debug_release(struct image_debug *debug)
{
	index_unmap(&debug->index);
	foreign_root_release(&debug->root);
}
