#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	/* These bytes also make the stack canary, so they are hashed rather than used. */
	hash_seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits_withSeed(bytes, size, hash_seed);
}
