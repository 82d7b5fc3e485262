// What NVRTC gives every program: the macros that choose code by target, and a little of namespace std unless its
// options say otherwise.
#pragma GCC system_header

#include <nv/target>

namespace std {

#ifndef __WARPLINE_NO_BUILTIN_INITIALIZER_LIST
template <class T>
class initializer_list {
    const T* __first = nullptr;
    size_t __count = 0;

public:
    using value_type = T;
    using reference = const T&;
    using const_reference = const T&;
    using size_type = size_t;
    using iterator = const T*;
    using const_iterator = const T*;

    constexpr initializer_list() = default;
    constexpr size_t size() const noexcept { return __count; }
    constexpr const T* begin() const noexcept { return __first; }
    constexpr const T* end() const noexcept { return __first + __count; }
};
#endif

#ifndef __WARPLINE_NO_BUILTIN_MOVE_FORWARD
template <class T>
struct __without_reference {
    using type = T;
};
template <class T>
struct __without_reference<T&> {
    using type = T;
};
template <class T>
struct __without_reference<T&&> {
    using type = T;
};

template <class T>
constexpr typename __without_reference<T>::type&& move(T&& __value) noexcept {
    return static_cast<typename __without_reference<T>::type&&>(__value);
}
template <class T>
constexpr T&& forward(typename __without_reference<T>::type& __value) noexcept {
    return static_cast<T&&>(__value);
}
template <class T>
constexpr T&& forward(typename __without_reference<T>::type&& __value) noexcept {
    return static_cast<T&&>(__value);
}
#endif

}  // namespace std
