/* One region, called three times by two threads. It prints 3 * (0 + 1 + ... + 999999). */
#include <stdio.h>

static __attribute__((noinline)) double sum_below(long limit)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (long i = 0; i < limit; i++)
        sum += (double)i;
    return sum;
}

int main(void)
{
    double sum = 0;
    for (int call = 0; call < 3; call++)
        sum += sum_below(1000000);
    printf("%.0f\n", sum);
    return 0;
}
