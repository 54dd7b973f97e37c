// The arrays and tuples that source from cupyx.jit uses. CuPy's own headers for them take a second
// to compile for every kernel, which is several times what the kernel takes.
#define ptrdiff_t long long
#define INLINE __device__ __forceinline__
#define CUDART_INF __longlong_as_double(0x7ff0000000000000ll)
#define CUDART_INF_F __int_as_float(0x7f800000)
#ifndef CHECK_INDEX
#define CHECK_INDEX(index, axis, axes, length)
#endif

template <class T> INLINE T _floor_divide(T x, T y) {
  if constexpr (T(1) / T(2) > 0) return floor(x / y);
  else return y == 0 ? 0 : x / y - ((x < 0) != (y < 0) && x % y != 0);
}

namespace STD {
template <class... T> struct tuple {};
template <class T, class... Rest> struct tuple<T, Rest...> {
  T head;
  tuple<Rest...> rest;
  template <class U, class... Others> INLINE operator tuple<U, Others...>() const {
    tuple<Others...> others = rest;
    return {U(head), others};
  }
};
template <class A, class B> using pair = tuple<A, B>;

INLINE tuple<> make_tuple() { return {}; }
template <class T, class... Rest> INLINE tuple<T, Rest...> make_tuple(T head, Rest... rest) {
  return {head, make_tuple(rest...)};
}
template <class A, class B> INLINE pair<A, B> make_pair(A a, B b) { return make_tuple(a, b); }
template <int i, class... T> INLINE auto get(const tuple<T...>& values) {
  if constexpr (i == 0) return values.head;
  else return get<i - 1>(values.rest);
}
}  // namespace STD

template <int n> struct Dim {};

// The fields are those that CuPy passes for an array argument, in its order.
template <class T, int axes, bool contiguous, bool unused> struct CArray {
  T* data;
  long long elements, lengths[axes], strides[axes];

  INLINE long long size() const { return elements; }
  INLINE const long long* shape() const { return lengths; }
  template <class... Known> INLINE auto get_shape(Known... known) const {
    if constexpr (sizeof...(Known) == axes) return STD::make_tuple(known...);
    else return get_shape(known..., lengths[sizeof...(Known)]);
  }
  template <int axis = 0, class... Index> INLINE T* locate(T* start, const STD::tuple<Index...>& index) const {
    if constexpr (sizeof...(Index) == 0) return start;
    else {
      long long i = index.head;
      CHECK_INDEX(i, axis, axes, lengths[axis]);
      return locate<axis + 1>(contiguous && axis == axes - 1 ? start + i : (T*)((char*)start + i * strides[axis]), index.rest);
    }
  }
  template <class Index> INLINE T& _indexing(const Index& index) const { return *locate(data, index); }
  INLINE T& operator[](long long index) const { return _indexing(STD::make_tuple(index)); }
  template <class Index, int n> INLINE auto _slicing(const Index& index, Dim<n>) const {
    CArray<T, axes - n, contiguous, unused> part{locate(data, index), 1};
    for (int axis = n; axis < axes; axis++) {
      part.elements *= part.lengths[axis - n] = lengths[axis];
      part.strides[axis - n] = strides[axis];
    }
    return part;
  }
  INLINE auto _slicing(long long index) const { return _slicing(STD::make_tuple(index), Dim<1>()); }
};
