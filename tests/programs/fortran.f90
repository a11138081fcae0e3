! Two regions of 200,000 and 100,000 FLOPs a call.
module fields
    implicit none
    integer, parameter :: n = 100000
    real(8) :: x(n), y(n)
contains
    subroutine relax(factor)
        real(8), intent(in) :: factor
        integer :: i
        !$omp parallel do schedule(dynamic, 1000)
        do i = 1, n
            y(i) = y(i) + factor * x(i)
        end do
    end subroutine
end module

subroutine combine()
    use fields
    !$omp parallel workshare
    x = x + y
    !$omp end parallel workshare
end subroutine

program fortran
    use fields
    x = 1
    y = 2
    call relax(0.25d0)
    call relax(0.75d0)
    call combine()
    print '(f0.1)', sum(x)
end program
