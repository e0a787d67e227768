/* 300 frames with two nested ranges, and NVTX's other ways to name and end one. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>

#include "spin.h"

static void *end_range(void *id)
{
	nvtxRangeEnd(*(nvtxRangeId_t *)id);
	return NULL;
}

int main(void)
{
	nvtxDomainHandle_t domain = nvtxDomainCreateW(L"r\u00e9seau");
	nvtxEventAttributes_t registered = {.version = NVTX_VERSION,
	                                    .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
	                                    .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
	nvtxEventAttributes_t ascii = registered;
	nvtxRangeId_t id;
	pthread_t thread;
	int64_t inner = 0;

	for (int frame = 0; frame < 300; frame++) {
		int64_t began;

		nvtxRangePushA("decode");
		spin_us(100);
		nvtxRangePushW(L"filter");
		began = now_ns();
		spin_us(300);
		inner += now_ns() - began;
		nvtxRangePop();
		nvtxRangePop();
	}

	/* Each domain has a stack of its own, so these may cross. */
	registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");
	ascii.messageType = NVTX_MESSAGE_TYPE_ASCII;
	ascii.message.ascii = "crossing";
	nvtxDomainRangePushEx(domain, &registered);
	nvtxRangePushEx(&ascii);
	nvtxDomainRangePop(domain);
	spin_us(2000);
	nvtxRangePop();

	registered.message.registered = nvtxDomainRegisterStringW(domain, L"\u6ce2\U0001f30a");
	nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &registered));
	id = nvtxRangeStartA("across threads");
	pthread_create(&thread, NULL, end_range, &id);
	pthread_join(thread, NULL);
	nvtxMarkA("mark");
	nvtxNameOsThreadA(1, "not recorded");
	nvtxRangePop();
	printf("%lld\n", (long long)inner);
	return 0;
}
