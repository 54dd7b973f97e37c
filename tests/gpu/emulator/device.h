// What the source from cupyx.jit expects of CUDA, for a host compiler.
// It includes nothing, so that a kernel compiles in a fraction of a second.
#pragma once
#define __device__
#define __global__
#define __launch_bounds__(...)
#define __forceinline__ HOT
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))
#define __double_as_longlong(value) __builtin_bit_cast(long long, double(value))
#define __int_as_float(bits) __builtin_bit_cast(float, int(bits))
#define __float_as_int(value) __builtin_bit_cast(int, float(value))
#define HOT inline __attribute__((always_inline))

typedef void (*Body)(void**);
struct Dim3 { unsigned x; };
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;

// Waits for the whole warp, and returns the value that each lane brought.
const unsigned long long* meet(unsigned long long value, int line);
[[noreturn]] void out_of_bounds(long long index, int axis, int axes, long long length);
#define CHECK_INDEX(index, axis, axes, length) \
  if (index < 0 || index >= length) out_of_bounds(index, axis, axes, length)

template <class T> T shuffle(T value, int source, int line) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  __builtin_memcpy(&value, meet(bits, line) + (source & 31), sizeof value);
  return value;
}
#define WHOLE_WARP(mask, call) ({ static_assert(mask == 0xffffffffu); call; })
#define __syncwarp() meet(0, __LINE__)
#define __shfl_xor_sync(mask, value, bits) WHOLE_WARP(mask, shuffle(value, threadIdx.x ^ bits, __LINE__))
#define __ffsll __builtin_ffsll

#define UNARY(name) \
  HOT float name(float x) { return __builtin_##name##f(x); } \
  HOT double name(double x) { return __builtin_##name(x); }
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log1p) UNARY(sqrt) UNARY(floor) UNARY(ceil)
UNARY(rint) UNARY(trunc) UNARY(sin) UNARY(cos) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(erf) UNARY(erfc)
#define fabsf __builtin_fabsf
#define fabs __builtin_fabs
#define powf __builtin_powf
#define pow __builtin_pow
#define atan2 __builtin_atan2
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define nan __builtin_nan
#define nanf __builtin_nanf
template <class T> HOT T min(T x, T y) { return y < x ? y : x; }
template <class T> HOT T max(T x, T y) { return y > x ? y : x; }

template <int n> struct Position {};
// Calls a kernel as the driver does: with a pointer to the bytes of each argument.
template <class... Parameters, int... i> void call(void (*kernel)(Parameters...), void** pointers, Position<i>...) {
  kernel(*(Parameters*)pointers[i]...);
}
