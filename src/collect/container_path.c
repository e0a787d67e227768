#include "collect/container_path.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
/* Kubernetes draws suffixes from these, and spells the decimal digits of hashes with the second. */
#define SUFFIX_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define HASH_LETTERS "456789bcdf"
#define SUFFIX_LENGTH 5
#define GENERATED_NAME_LIMIT 63
#define STATIC_POD_UID_LENGTH 32
#define POD_UID_LENGTH 36

/* As in ID, docker-ID.scope, libpod-payload-ID and SLICE:cri-containerd:ID. */
static void take_container_id(const char *name, struct container_path *path)
{
	size_t end = strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);
	size_t start = end - CONTAINER_ID_DIGITS;

	/* conmon, which watches a container from outside, has a cgroup named after it. */
	if (end >= CONTAINER_ID_DIGITS && strspn(name + start, HEX) == CONTAINER_ID_DIGITS &&
	    (!start || strchr("-:", name[start - 1])) && !strstr(name, "conmon"))
		text_copy(path->container_id, sizeof(path->container_id), name + start);
}

/* As in podUID and kubepods-burstable-podUID.slice, where dashes have become underscores. */
static void take_pod_uid(const char *name, struct container_path *path)
{
	for (const char *at = name; (at = strstr(at, "pod")); at++) {
		const char *uid = at + strlen("pod");
		size_t length = strspn(uid, HEX "-_");

		if ((at > name && at[-1] != '-') || (uid[length] && uid[length] != '.') ||
		    (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH))
			continue;
		text_copy(path->pod_uid, length + 1, uid);
		for (char *mark = path->pod_uid; (mark = strchr(mark, '_'));)
			*mark = '-';
		path->container_id[0] = '\0'; /* that of a node which is itself a container */
	}
}

static bool is_unit(const char *name)
{
	static const char *const kinds[] = {".service", ".scope", ".socket", ".mount", ".swap"};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_ends_with(name, kinds[i]))
			return true;
	return false;
}

void container_path_parse(const char *path, struct container_path *ret)
{
	bool is_inside = false;

	*ret = (struct container_path){0};
	for (size_t length; *(path += strspn(path, "/")); path += length) {
		char name[NAME_MAX + 1];

		length = strcspn(path, "/");
		text_copy(name, MIN(length + 1, sizeof(name)), path);
		/* Units inside a container are not the host's. */
		if (!is_inside && is_unit(name))
			text_copy(ret->unit, sizeof(ret->unit), name);
		if (!is_inside && !ret->user && text_starts_with(name, "user-") &&
		    text_ends_with(name, ".slice"))
			ret->user = strtoul(name + strlen("user-"), NULL, 10);
		take_pod_uid(name, ret);
		take_container_id(name, ret);
		is_inside |= ret->container_id[0];
	}
}

/* Cuts off a last part of `min` to `max` of these letters, with its dash. */
static bool cut_part(char *name, const char *letters, size_t min, size_t max)
{
	char *dash = strrchr(name, '-');
	size_t length = dash ? strlen(dash + 1) : 0;

	if (!dash || dash == name || length < min || length > max ||
	    strspn(dash + 1, letters) != length)
		return false;
	*dash = '\0';
	return true;
}

/* The node's name is the host's, with or without a domain. */
static void cut_node(char *name, const char *node)
{
	size_t length = strcspn(node, ".");

	for (char *dash = name; length && (dash = strchr(dash + 1, '-'));) {
		if (strncasecmp(dash + 1, node, length) == 0 && strchr(".", dash[1 + length])) {
			*dash = '\0';
			return;
		}
	}
}

void container_workload_of(const char *pod, const char *pod_uid, const char *node, char *ret,
                           size_t size)
{
	size_t length;

	text_copy(ret, size, pod);
	length = strlen(ret);
	if (length && strlen(pod_uid) == STATIC_POD_UID_LENGTH) {
		cut_node(ret, node);
	} else if (cut_part(ret, SUFFIX_LETTERS, SUFFIX_LENGTH, SUFFIX_LENGTH)) {
		/* A Deployment's hash; or an indexed Job's index, and a CronJob's time. */
		if (!cut_part(ret, HASH_LETTERS, 6, 10)) {
			(void)cut_part(ret, DIGITS, 1, 5);
			(void)cut_part(ret, DIGITS, 8, 10);
		}
	} else if (length == GENERATED_NAME_LIMIT &&
	           strspn(ret + length - SUFFIX_LENGTH, SUFFIX_LETTERS) == SUFFIX_LENGTH) {
		/* A long name was cut short to make room for the suffix. */
		ret[length - SUFFIX_LENGTH] = '\0';
		(void)cut_part(ret, HASH_LETTERS, 1, 10);
	} else {
		(void)cut_part(ret, DIGITS, 1, 5); /* a StatefulSet's ordinal */
	}
}
