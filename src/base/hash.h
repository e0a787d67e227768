#pragma once

#include <stddef.h>
#include <stdint.h>

/* For hash tables only: seeded at random in each process, so that input cannot be made to clash. */
uint64_t hash_bytes(const void *bytes, size_t size);

extern uint64_t hash_seed;

static inline uint64_t hash_number(uint64_t number)
{
	__uint128_t product = (__uint128_t)(number ^ hash_seed) * 0x9e3779b97f4a7c15ULL;

	return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xd6e8feb86659fd93ULL >> 24;
}
