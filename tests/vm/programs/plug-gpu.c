/* Usage: plug-gpu DRIVER...   Gives fakegpu a device of each driver, laid out as its BTF says. */
#include <bpf/btf.h>
#include <err.h>
#include <string.h>
#include <sys/ioctl.h>

#include "client.h"

static const struct btf_type *find_struct(const struct btf *btf, const char *name)
{
	/* From the end, where the module's own types are. */
	for (__u32 id = btf__type_cnt(btf) - 1; id > 0; id--) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_struct(type) && !strcmp(btf__name_by_offset(btf, type->name_off), name))
			return type;
	}
	errx(1, "the driver has no struct %s", name);
}

static struct fakegpu_extent find_member(const struct btf *btf, const struct btf_type *type,
                                         const char *name)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];

		if (!strcmp(btf__name_by_offset(btf, member->name_off), name))
			return (struct fakegpu_extent){btf_member_bit_offset(type, i) / 8,
			                               btf__resolve_size(btf, member->type)};
	}
	errx(1, "struct %s has no member %s", btf__name_by_offset(btf, type->name_off), name);
}

#define READ_STRUCT(owner, name)                                                                   \
	if (plug->driver == FAKEGPU_##owner) {                                                     \
		type = find_struct(btf, #name);                                                    \
		plug->layout.name.size = type->size;                                               \
	}
#define READ_MEMBER(owner, name, member)                                                           \
	if (plug->driver == FAKEGPU_##owner)                                                       \
		plug->layout.name##_##member = find_member(btf, type, #member);

static void read_layout(struct fakegpu_plug *plug, const char *module)
{
	struct btf *base = btf__load_vmlinux_btf();
	struct btf *btf = base ? btf__load_module_btf(module, base) : NULL;
	const struct btf_type *type = NULL;

	if (!btf)
		err(1, "cannot read the BTF of %s; is it loaded?", module);
	FAKEGPU_LAYOUT(READ_STRUCT, READ_MEMBER)
	btf__free(btf);
	btf__free(base);
}

int main(int argc, char **argv)
{
	int fd = open_fakegpu();

	for (int i = 1; i < argc; i++) {
		struct fakegpu_plug plug = {.driver = driver_named(argv[i])};

		if (plug.driver == FAKEGPU_AMDGPU || plug.driver == FAKEGPU_I915)
			read_layout(&plug, argv[i]);
		if (ioctl(fd, FAKEGPU_PLUG, &plug))
			err(1, "cannot plug in %s", argv[i]);
	}
	return 0;
}
