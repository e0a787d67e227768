// Deep chains of inlined templates, lambdas, cold paths and functions with no linkage name.
#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "burn.h"

namespace words
{
namespace
{
struct Mixer {
	unsigned state;
	template <unsigned FACTOR> __attribute__((always_inline)) unsigned mix()
	{
		for (int i = 0; i < 100; i++)
			__asm__ volatile("");
		return state = state * FACTOR + 1;
	}
};
} // namespace

template <typename T> FRAME size_t count(size_t how_many, T seed)
{
	std::map<std::string, int> seen;
	std::vector<unsigned> numbers;
	Mixer mixer{seed};

	while (numbers.size() < how_many)
		numbers.push_back(mixer.mix<69069>());
	std::sort(numbers.begin(), numbers.end(),
	          [](unsigned a, unsigned b) { return a % 97 < b % 97; });
	for (unsigned number : numbers)
		if (seen[std::to_string(number % 512)]++ > 1000000)
			throw std::runtime_error("too common");
	return seen.size();
}
} // namespace words

int main(int argc, char **)
{
	FOR_CPU_SECONDS(0.3)
		words::count<unsigned>(20000, argc);
}
