! Multiplies two matrices with cuBLAS, and compares the result with Fortran's own.
!
!     gfortran $CUDA_HOME/include/cuda.f90 product.f90 -L$CUDA_HOME/lib64 -lcublas -lcudart -o product
!     warpline run -- ./product
program product
  use cublas_v2
  implicit none
  integer, parameter :: m = 300, n = 200, k = 100
  real(c_double) :: a(m, k), b(k, n), c(m, n)
  real(c_double), pointer, contiguous :: on_a(:, :), on_b(:, :), on_c(:, :)
  type(cudaDeviceProp) :: device
  type(c_ptr) :: handle

  call check(cudaGetDeviceProperties(device, 0))
  print '(a, i0, a, i0)', 'compute capability ', device%major, '.', device%minor

  call random_number(a)
  call random_number(b)
  call make(on_a, shape(a))
  call make(on_b, shape(b))
  call make(on_c, shape(c))
  call check(cudaMemcpy(on_a, a, c_sizeof(a), cudaMemcpyHostToDevice))
  call check(cudaMemcpy(on_b, b, c_sizeof(b), cudaMemcpyHostToDevice))

  call check(cublasCreate(handle))
  call check(cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, 1d0, on_a, m, on_b, k, 0d0, on_c, m))
  call check(cudaMemcpy(c, on_c, c_sizeof(c), cudaMemcpyDeviceToHost))
  call check(cublasDestroy(handle))
  call check(cudaFree(on_a))
  call check(cudaFree(on_b))
  call check(cudaFree(on_c))

  if (.not. all(abs(c - matmul(a, b)) < 1d-12)) error stop 'the product is wrong'
  print '(a)', 'the product is right'

contains

  ! A matrix in the device's memory.
  subroutine make(matrix, sizes)
    real(c_double), pointer, contiguous, intent(out) :: matrix(:, :)
    integer, intent(in) :: sizes(2)
    type(c_ptr) :: address
    call check(cudaMalloc(address, c_sizeof(0d0) * sizes(1) * sizes(2)))
    call c_f_pointer(address, matrix, sizes)
  end subroutine

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop status
  end subroutine
end program
