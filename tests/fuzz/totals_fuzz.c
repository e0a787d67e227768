/* The bytes are sealed first, so that the fuzzer gets behind the checksum. */
#include "profile/envelope.h"
#include "profile/totals.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(columns_release) struct columns body = {0};
	AUTO(buffer_release) struct buffer sealed = {0};
	AUTO(totals_release) struct totals totals = {0};
	struct error err;

	buffer_append(&body.bytes, bytes, size);
	if (envelope_seal("FLWT", &body, &sealed, &err) == 0 &&
	    totals_decode(sealed.data, sealed.size, &totals, &err) == 0)
		(void)totals_encode(&totals, &sealed, &err);
	return 0;
}
