/*
 * NVTX 3. Its headers load $NVTX_INJECTION64_PATH, once for each binary that includes them, and
 * hand it numbered function pointers to fill in. A handle of a domain or a string is its name.
 */
#include "markers/api.h"

/* The API chooses the parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define CALLBACKS_TABLE 1
#define MODULE_CORE 1
#define MODULE_DOMAINS 5
/* What a push and a pop return when no tool is loaded, so the program sees no difference. */
#define LEVELS_NOT_TRACKED (-2)

enum message_type {
	MESSAGE_ASCII = 1,
	MESSAGE_WIDE,
	MESSAGE_REGISTERED
};

struct nvtx_attributes {
	uint16_t version, size;
	uint32_t category, color[2], payload_type[2];
	uint64_t payload;
	int32_t message_type;
	const void *message;
};

struct nvtx_callbacks {
	size_t size;
	int (*get_functions)(int module, void ****ret_pointers, unsigned *ret_count);
};

static marker_name domain_of(uintptr_t handle)
{
	return handle ? (marker_name)handle : CONSTANT_NAME("nvtx");
}

static marker_name ascii_name(const char *text)
{
	return markers_listening() ? marker_intern(text) : 0;
}

static marker_name wide_name(const wchar_t *text)
{
	return markers_listening() ? api_wide_name(text) : 0;
}

static marker_name name_in(const struct nvtx_attributes *attributes)
{
	if (!attributes || attributes->size < sizeof(*attributes))
		return 0;
	switch (attributes->message_type) {
	case MESSAGE_ASCII:
		return ascii_name(attributes->message);
	case MESSAGE_WIDE:
		return wide_name(attributes->message);
	case MESSAGE_REGISTERED:
		return (marker_name)(uintptr_t)attributes->message;
	default:
		return 0;
	}
}

static void mark(uintptr_t domain, marker_name name)
{
	marker_instant(domain_of(domain), name);
}

static uint64_t start(uintptr_t domain, marker_name name)
{
	uint64_t id = marker_new_id();

	marker_range_start(domain_of(domain), id, name);
	return id;
}

static int push(uintptr_t domain, marker_name name)
{
	marker_push(domain_of(domain), 0, name);
	return LEVELS_NOT_TRACKED;
}

/* Each comes in four forms, which differ in how the domain and the name are given. */
#define DEFINE_FORMS(type, action)                                                                 \
	static type action##_in_domain(uintptr_t domain, const struct nvtx_attributes *attributes) \
	{                                                                                          \
		return action(domain, name_in(attributes));                                        \
	}                                                                                          \
	static type action##_attributes(const struct nvtx_attributes *attributes)                  \
	{                                                                                          \
		return action(0, name_in(attributes));                                             \
	}                                                                                          \
	static type action##_ascii(const char *text)                                               \
	{                                                                                          \
		return action(0, ascii_name(text));                                                \
	}                                                                                          \
	static type action##_wide(const wchar_t *text)                                             \
	{                                                                                          \
		return action(0, wide_name(text));                                                 \
	}

DEFINE_FORMS(void, mark)
DEFINE_FORMS(uint64_t, start)
DEFINE_FORMS(int, push)

static void stop_in_domain(uintptr_t domain, uint64_t id)
{
	marker_range_stop(domain_of(domain), id);
}

static void stop(uint64_t id)
{
	stop_in_domain(0, id);
}

static int pop_in_domain(uintptr_t domain)
{
	marker_pop(domain_of(domain), 0);
	return LEVELS_NOT_TRACKED;
}

static int pop(void)
{
	return pop_in_domain(0);
}

static uintptr_t register_ascii(uintptr_t domain, const char *text)
{
	return marker_intern(text);
}

static uintptr_t register_wide(uintptr_t domain, const wchar_t *text)
{
	return api_wide_name(text);
}

static uintptr_t create_domain_ascii(const char *text)
{
	return api_domain_name("nvtx", text);
}

static uintptr_t create_domain_wide(const wchar_t *text)
{
	return create_domain_ascii(marker_text(api_wide_name(text)));
}

static void fill_in(const struct nvtx_callbacks *callbacks, int module, void *const *ours,
                    size_t our_count)
{
	void ***pointers;
	unsigned count;

	if (!callbacks->get_functions(module, &pointers, &count))
		return;
	for (size_t i = 0; i < our_count && i < count; i++)
		if (ours[i] && pointers[i])
			*pointers[i] = ours[i];
}

MARKERS_EXPORT int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id));

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
	static void *const core[] = {
		[1] = mark_attributes, [2] = mark_ascii, [3] = mark_wide, [4] = start_attributes,
		[5] = start_ascii,     [6] = start_wide, [7] = stop,      [8] = push_attributes,
		[9] = push_ascii,      [10] = push_wide, [11] = pop,
	};
	static void *const domains[] = {
		[1] = mark_in_domain, [2] = start_in_domain,      [3] = stop_in_domain,
		[4] = push_in_domain, [5] = pop_in_domain,        [10] = register_ascii,
		[11] = register_wide, [12] = create_domain_ascii, [13] = create_domain_wide,
	};
	const struct nvtx_callbacks *callbacks = get_table(CALLBACKS_TABLE);

	if (!callbacks || callbacks->size < sizeof(*callbacks))
		return 0;
	fill_in(callbacks, MODULE_CORE, core, sizeof(core) / sizeof(*core));
	fill_in(callbacks, MODULE_DOMAINS, domains, sizeof(domains) / sizeof(*domains));
	return 1;
}
