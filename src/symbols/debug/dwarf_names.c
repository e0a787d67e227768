#include "symbols/debug/dwarf_names.h"

#include <dwarf.h>

#include "base/text.h"

#define MAX_REFERENCES 16
#define MAX_QUALIFIER_BYTES (4 * KIB)

static void remember(struct dwarf_names *names, struct map *map, const void *key, uint64_t value)
{
	names->out->failed |= map_put(map, (uintptr_t)key, value) < 0;
}

/* Appends the parts of `path`, without any "." and with ".." resolved as far as it can be. */
static void add_path(struct buffer *out, const char *path)
{
	if (*path == '/') {
		buffer_truncate(out, 0);
		buffer_putc(out, '/');
	}
	for (size_t length; *path; path += length + (path[length] == '/')) {
		const char *text = buffer_text(out), *last = text_basename(text);

		length = strcspn(path, "/");
		if (length == 0 || (length == 1 && *path == '.'))
			continue;
		if (length == 2 && text_starts_with(path, "..") && *last &&
		    !text_equal(last, "..")) {
			buffer_truncate(out, last - text - (last - text > 1));
			continue;
		}
		if (*last)
			buffer_putc(out, '/');
		buffer_append(out, path, length);
	}
}

uint32_t dwarf_names_file(struct dwarf_names *names, Dwarf_CU *unit, uint64_t number)
{
	Dwarf_Attribute attribute;
	const char *path, *folder;
	Dwarf_Files *files;
	Dwarf_Half version;
	Dwarf_Die root;
	uint32_t known;
	size_t count;

	if (!dwarf_cu_die(unit, &root, &version, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&root, &files, &count) != 0 ||
	    !(path = dwarf_filesrc(files, number, NULL, NULL)) || text_equal(path, "???"))
		return 0;
	known = map_get(&names->files, (uintptr_t)path);
	if (known)
		return known - 1;
	buffer_truncate(&names->text, 0);
	folder = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
	/* libdw has already put it before the files that lie right in it. */
	if (folder && !(text_starts_with(path, folder) && path[strlen(folder)] == '/'))
		add_path(&names->text, folder);
	add_path(&names->text, path);
	known = source_writer_string(names->out, buffer_text(&names->text));
	remember(names, &names->files, path, known + 1ULL);
	return known;
}

/* The number counts in the attribute's own unit, which after LTO or dwz is not its user's. */
uint32_t dwarf_names_file_in(struct dwarf_names *names, Dwarf_Attribute *attribute)
{
	return attribute ? dwarf_names_file(names, attribute->cu, dwarf_number_in(attribute)) : 0;
}

bool dwarf_tag_holds_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

static bool follow(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute reference;
	Dwarf_Die target;

	if (!dwarf_attr(entry, name, &reference))
		return false;
	/* libdw 0.188 looks for DWARF 5's references to a shared file in the wrong one. */
	if (reference.form == DW_FORM_ref_sup4)
		reference.form = DW_FORM_GNU_ref_alt;
	if (reference.form == DW_FORM_ref_sup8 || !dwarf_formref_die(&reference, &target))
		return false;
	*entry = target;
	return true;
}

/* Moves to the entry that this one is a copy or the definition of, if there is one. */
static bool follow_origin(Dwarf_Die *entry)
{
	return follow(entry, DW_AT_abstract_origin) || follow(entry, DW_AT_specification);
}

/* An attribute of the entry or of its origins, or NULL. */
static Dwarf_Attribute *inherited(Dwarf_Die entry, unsigned name, Dwarf_Attribute *attribute)
{
	for (int i = 0; !dwarf_attr(&entry, name, attribute); i++)
		if (i == MAX_REFERENCES || !follow_origin(&entry))
			return NULL;
	return attribute;
}

static const char *inherited_text(const Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(inherited(*entry, name, &attribute));
}

static Dwarf_Die declaration_of(Dwarf_Die entry)
{
	for (int i = 0; i < MAX_REFERENCES && follow_origin(&entry); i++)
		;
	return entry;
}

/* The qualifier for what is declared inside `entry`, whose own is `outer`. */
static uint32_t qualifier_within(struct dwarf_names *names, Dwarf_Die *entry, int tag,
                                 uint32_t outer)
{
	Dwarf_Die declaration = declaration_of(*entry);
	const char *name = inherited_text(entry, DW_AT_name);

	if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
		return outer;
	if (declaration.addr != entry->addr)
		outer = map_get(&names->qualifiers, (uintptr_t)declaration.addr) ?: outer;
	if (interner_size(&names->texts, outer) > MAX_QUALIFIER_BYTES)
		return outer;
	buffer_truncate(&names->text, 0);
	buffer_printf(&names->text, "%s%s::", interner_text(&names->texts, outer),
	              name                      ? name
	              : tag == DW_TAG_namespace ? "(anonymous namespace)"
	                                        : "{unnamed type}");
	return interner_add_text(&names->texts, buffer_text(&names->text));
}

/* Entries do not point to their parents, so a unit is walked once to find those of all. */
static void find_qualifiers(struct dwarf_names *names, Dwarf_Die *parent, int parent_tag,
                            uint32_t outer, int depth)
{
	uint32_t qualifier = 0;
	Dwarf_Die entry;

	if (depth > DWARF_MAX_DEPTH || dwarf_child(parent, &entry) != 0)
		return;
	do {
		int tag = dwarf_tag(&entry);

		if (!dwarf_tag_holds_code(tag) || tag == DW_TAG_inlined_subroutine)
			continue;
		if (depth && !qualifier)
			qualifier = qualifier_within(names, parent, parent_tag, outer);
		if (qualifier)
			remember(names, &names->qualifiers, entry.addr, qualifier);
		find_qualifiers(names, &entry, tag, qualifier, depth + 1);
	} while (dwarf_siblingof(&entry, &entry) == 0);
}

static const char *qualifier_of(struct dwarf_names *names, Dwarf_Die *code)
{
	Dwarf_Die declaration = declaration_of(*code), root;
	int language;

	if (!dwarf_diecu(&declaration, &root, NULL, NULL))
		return "";
	language = dwarf_srclang(&root);
	if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11)
		return "";
	if (!map_get(&names->qualifiers, (uintptr_t)root.cu)) {
		remember(names, &names->qualifiers, root.cu, 1);
		find_qualifiers(names, &root, 0, 0, 0);
	}
	return interner_text(&names->texts,
	                     map_get(&names->qualifiers, (uintptr_t)declaration.addr));
}

static uint32_t name_of(struct dwarf_names *names, Dwarf_Die *code)
{
	const char *linkage = inherited_text(code, DW_AT_linkage_name)
	                              ?: inherited_text(code, DW_AT_MIPS_linkage_name);
	const char *name = inherited_text(code, DW_AT_name), *qualifier;

	/* In C a linkage name is an assembler's alias, such as __GI___libc_read. */
	if (!name ||
	    (linkage && (text_starts_with(linkage, "_Z") || text_starts_with(linkage, "_R"))))
		return source_writer_string(names->out, linkage ?: "");
	qualifier = qualifier_of(names, code);
	buffer_truncate(&names->text, 0);
	buffer_printf(&names->text, "%s%s", qualifier, name);
	return source_writer_string(names->out, buffer_text(&names->text));
}

uint32_t dwarf_names_function(struct dwarf_names *names, Dwarf_Die *code)
{
	struct source_function function;
	Dwarf_Attribute attribute;
	Dwarf_Die origin = *code;
	uint32_t known;

	(void)follow(&origin, DW_AT_abstract_origin);
	known = map_get(&names->functions, (uintptr_t)origin.addr);
	if (known)
		return known - 1;
	function.name = name_of(names, &origin);
	function.file = dwarf_names_file_in(names, inherited(origin, DW_AT_decl_file, &attribute));
	function.line = dwarf_number_in(inherited(origin, DW_AT_decl_line, &attribute));
	known = source_writer_function(names->out, &function);
	remember(names, &names->functions, origin.addr, known + 1ULL);
	return known;
}

void dwarf_names_release(struct dwarf_names *names)
{
	names->out->failed |= names->texts.failed || names->text.failed;
	map_release(&names->files);
	map_release(&names->functions);
	map_release(&names->qualifiers);
	interner_release(&names->texts);
	buffer_release(&names->text);
}
