/* Prints how many names of stdin libpfm4 encodes in a second. Names that it does not know are not timed. */
#include <perfmon/pfmlib.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void)
{
	char name[256];
	double spent = 0;
	int known = 0;

	if (pfm_initialize() != PFM_SUCCESS)
		return 1;
	while (scanf("%255s", name) == 1) {
		uint64_t codes[8];
		pfm_pmu_encode_arg_t arg = { .codes = codes, .count = 8, .size = sizeof(arg) };
		double start = now();

		/* The first success warms the library up. */
		if (pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &arg) == PFM_SUCCESS && known++)
			spent += now() - start;
	}
	if (known < 2)
		return 1;
	printf("%f\n", (known - 1) / spent);
	return 0;
}
