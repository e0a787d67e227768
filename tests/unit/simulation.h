/* Pairs of ranges from a made-up service, judged by the code that judges real ones. */
#pragma once

#include "query/verdict.h"

/* 300 functions under 20 callers, in windows of 10 s. */
struct scenario {
	int windows;    /* on each side */
	double samples; /* in a window, on average */
	bool bursty;    /* 15% noise in the mix and 25% in the load, lasting 30 s; periodic jobs */
	bool drifts;    /* 8% more noise in the mix, lasting 30 min */
	bool has_history; /* twelve earlier ranges */
	double from, to;  /* the share of one function on the two sides */
};

struct outcome {
	int alarms; /* pairs with anything significant */
	int found;  /* pairs in which that function grew significantly */
};

/* Aborts when memory runs out. */
struct outcome simulate(const struct scenario *scenario, int pairs, uint64_t seed);
