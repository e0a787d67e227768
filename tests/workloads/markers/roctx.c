/* 300 frames with two nested ranges. It fails if ROCTx's own tracer or its levels are disturbed. */
#include <assert.h>
#include <roctracer/roctx.h>
#include <stdio.h>

#include "spin.h"

void roctxRegisterTracerCallback(int (*callback)(int domain, int operation, void *data));

static int heard;

static int hear(int domain, int operation, void *data)
{
	heard++;
	return 0;
}

int main(void)
{
	int64_t inner = 0;

	roctxRegisterTracerCallback(hear);
	for (int frame = 0; frame < 300; frame++) {
		int64_t began;

		assert(roctxRangePush("decode") == 0);
		spin_us(100);
		assert(roctxRangePush("filter") == 1);
		began = now_ns();
		spin_us(300);
		inner += now_ns() - began;
		assert(roctxRangePop() == 1);
		assert(roctxRangePop() == 0);
	}
	assert(roctxRangePop() < 0);
	roctxRangeStop(roctxRangeStart("range"));
	roctxMark("mark");
	assert(heard == 4 * 300 + 4);
	printf("%lld\n", (long long)inner);
	return 0;
}
