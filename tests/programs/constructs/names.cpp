// Regions in functions whose symbols are mangled.
#include "tests/programs/scenario.h"

namespace physics
{
struct Grid {
    long cells;
    void relax() const;
};

NOINLINE void Grid::relax() const
{
#pragma omp parallel
    add_up(cells);
}

template <typename Number> NOINLINE void integrate(Number steps)
{
#pragma omp parallel
    add_up(steps);
}
} // namespace physics

SCENARIO(mangled_names)
{
    physics::Grid{1000}.relax();
    physics::integrate(3000);
}
