/* Regions whose holder is easy to get wrong. */
#define NOINLINE __attribute__((noinline))
#define TWO_REGIONS                   \
    _Pragma("omp parallel") seen = 1; \
    for (int i = 0; i < 2; i++)       \
    _Pragma("omp parallel") seen = 2

static volatile int seen;

NOINLINE void ends_with_region(void)
{
#pragma omp parallel /* ends_with_region */
    seen = 3;
}

NOINLINE void called_by_pointer(void)
{
#pragma omp parallel /* called_by_pointer */
    seen = 4;
}

NOINLINE void nests(void)
{
#pragma omp parallel num_threads(1)
#pragma omp parallel
    seen = 5;
}

NOINLINE void twice_on_one_line(void)
{
    TWO_REGIONS;
}

int main(void)
{
    void (*volatile pointer)(void) = called_by_pointer;
    ends_with_region();
    pointer();
    ends_with_region();
    nests();
    twice_on_one_line();
    return 0;
}
