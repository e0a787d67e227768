#include "query/slices.h"

size_t slices_for_time(int64_t covered, size_t blocks)
{
	return MIN(covered < 3600 * NS_PER_SECOND ? 6U : 12U, blocks);
}

int slices_add(struct slices *slices, size_t index, const struct block_sums *sums)
{
	struct slice *slice = &slices->each[index];

	slices->count = MAX(slices->count, index + 1);
	slices->samples += (double)sums->samples;
	slice->total += (double)sums->total;
	for (size_t i = 0; i < sums->function_count; i++) {
		const struct function_sum *sum = &sums->functions[i];

		while (slice->functions.count <= sum->frame)
			if (ARRAY_PUSH(slice->functions, (struct amount){0}) < 0)
				return -ENOMEM;
		slice->functions.items[sum->frame].of[MEASURE_SELF] += (double)sum->self;
		slice->functions.items[sum->frame].of[MEASURE_TOTAL] += (double)sum->total;
		slices->has_negatives |= sum->self < 0;
	}
	return 0;
}

double slice_value(const struct slice *slice, uint32_t frame, enum measure measure)
{
	if (!frame)
		return slice->total;
	return frame < slice->functions.count ? slice->functions.items[frame].of[measure] : 0;
}

double slices_value(const struct slices *slices, uint32_t frame, enum measure measure)
{
	double sum = 0;

	for (size_t i = 0; i < slices->count; i++)
		sum += slice_value(&slices->each[i], frame, measure);
	return sum;
}

double slices_length(const struct slices *slices)
{
	double sum = 0;

	for (size_t i = 0; i < slices->count; i++)
		sum += slices->each[i].length;
	return sum;
}

size_t slices_with_data(const struct slices *slices)
{
	size_t count = 0;

	for (size_t i = 0; i < slices->count; i++)
		count += slices->each[i].total != 0 || slices->each[i].functions.count;
	return count;
}

void slices_finish(struct slices *slices, double length)
{
	double stretch = length > 0 ? length / slices_length(slices) : 1;
	size_t kept = 0;

	for (size_t i = 0; i < slices->count; i++) {
		struct slice slice = TAKE(slices->each[i], (struct slice){0});

		if (slice.length > 0) {
			slice.length *= stretch;
			slices->each[kept++] = slice;
		} else {
			ARRAY_FREE(slice.functions);
		}
	}
	slices->count = kept;
}

void slices_release(struct slices *slices)
{
	for (size_t i = 0; i < slices->count; i++)
		ARRAY_FREE(slices->each[i].functions);
	slices->count = 0;
}
