// Threads, with C++ names.
// build: g++ -O2 -fomit-frame-pointer -pthread -o $OUT $SRC
// cpu: 1.2
// expect: 70..80 threads;...;shop::Basket<int>::total*
// expect: 20..30 threads;...;shop::checkout*;shop::Basket<long>::total*
// expect: 0..1 [incomplete*
#include "burn.h"
#include <thread>

namespace shop
{
template <class T> struct Basket {
	FRAME static void total()
	{
		BURN(0.3);
	}
};
FRAME void checkout()
{
	Basket<long>::total();
}
} // namespace shop

int main()
{
	auto total = shop::Basket<int>::total;
	std::thread all[] = {std::thread(total), std::thread(total), std::thread(total),
	                     std::thread(shop::checkout)};
	for (auto &thread : all)
		thread.join();
}
