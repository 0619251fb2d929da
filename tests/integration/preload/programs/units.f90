! Usage: units FILE. Writes unformatted records, each between two markers, and reads them back.
program units
    implicit none
    character(4096) :: path
    double precision, allocatable :: field(:)
    integer :: step, found, unit

    call get_command_argument(1, path)
    allocate (field(300001))
    open (newunit=unit, file=trim(path), form='unformatted')
    do step = 1, 16
        field = step
        write (unit) step
        write (unit) field
    end do
    close (unit)

    open (newunit=unit, file=trim(path), form='unformatted', action='read')
    do step = 1, 16
        read (unit) found
        read (unit) field
        if (found /= step .or. any(field /= step)) error stop
    end do
end program
