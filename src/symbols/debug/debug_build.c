#include "symbols/debug/debug_build.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "symbols/debug/dwarf_read.h"
#include "symbols/debug/sections.h"
#include "symbols/go_source.h"
#include "symbols/index_build.h"

/* A build id can be given by hand, and then stays the same from one build to the next. */
static bool has_same_layout(const struct elf_file *image, const struct elf_file *debug)
{
	GElf_Shdr text, other;

	if (!gelf_getshdr(debug_section_find(image, ".text"), &text))
		return true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(debug->elf, section));)
		if (gelf_getshdr(section, &other) && other.sh_addr == text.sh_addr &&
		    other.sh_size == text.sh_size)
			return true;
	return false;
}

static bool describes(const struct elf_file *debug, const struct elf_file *image)
{
	char wanted[BUILD_ID_HEX_SIZE], found[BUILD_ID_HEX_SIZE];
	GElf_Word crc;

	elf_file_build_id(image, wanted);
	elf_file_build_id(debug, found);
	if (*wanted && *found)
		return text_equal(wanted, found) && has_same_layout(image, debug);
	if (dwelf_elf_gnu_debuglink(image->elf, &crc) &&
	    crc == crc32_z(0, debug->bytes, debug->size))
		return true;
	return image->size == debug->size && memcmp(image->bytes, debug->bytes, image->size) == 0;
}

static bool is_shared_file(const struct elf_file *shared, const struct shared_link *link)
{
	char id[BUILD_ID_HEX_SIZE];

	elf_file_build_id(shared, id);
	return *link->id && text_equal(link->id, *id ? id : debug_shared_link(shared).id);
}

static int open_input(struct elf_file *file, const struct debug_bytes *input, struct error *err)
{
	return elf_file_open(file, input->bytes, input->size, err);
}

int debug_build(const struct debug_bytes inputs[DEBUG_INPUT_COUNT], int out, struct error *err)
{
	AUTO(elf_file_close) struct elf_file image = {0}, debug = {0}, shared = {0};
	AUTO(index_writer_release) struct index_writer writer = {0};
	struct shared_link link;

	if (open_input(&image, &inputs[DEBUG_INPUT_IMAGE], err) < 0 ||
	    open_input(&debug, &inputs[DEBUG_INPUT_DEBUG], err) < 0 ||
	    (inputs[DEBUG_INPUT_SHARED].bytes &&
	     open_input(&shared, &inputs[DEBUG_INPUT_SHARED], err) < 0))
		return err->code;
	link = debug_shared_link(&debug);
	if (!describes(&debug, &image) || (shared.elf && !is_shared_file(&shared, &link)))
		return error_set(err, -ESTALE, "it belongs to another build");
	image.separate = &debug;
	debug_section_unpack(&debug, ".debug_frame");
	if (index_fill(&image, &writer, err) < 0)
		return err->code;
	if (debug_section_find(&debug, ".debug_frame") &&
	    !debug_section_find(&image, ".debug_frame"))
		writer.header.flags |= INDEX_HAS_MORE_CFI;
	if ((writer.header.flags & INDEX_HAS_DWARF) && (!link.path || shared.elf)) {
		debug_sections_prepare(&debug);
		debug_sections_prepare(&shared);
		dwarf_read(&image, shared.elf ? &shared : NULL, &writer);
	} else if (!(writer.header.flags & INDEX_HAS_DWARF) &&
	           (writer.header.flags & INDEX_HAS_GO_TABLE)) {
		go_source_write(&image, &writer);
	}
	return index_writer_finish(&writer, out, err);
}
