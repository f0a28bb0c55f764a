// SPDX-License-Identifier: GPL-3.0-or-later
// The way from a hook to the function of Flow's that it replaces.
#pragma once

#include "log.hpp"

#include <dlfcn.h>

#include <cstring>

namespace krylith {

// The Itanium C++ ABI calls a method as a function whose first argument is the object.
template <class Hook> struct AsFunction {
    using Type = Hook;
};
template <class Class, class... Arguments> struct AsFunction<void (Class::*)(Arguments...)> {
    using Type = void (*)(Class*, Arguments...);
};
template <class Class, class... Arguments> struct AsFunction<void (Class::*)(Arguments...) const> {
    using Type = void (*)(const Class*, Arguments...);
};

// It is slow, so keep the result.
template <class Hook> auto original(Hook hook)
{
    // A pointer to a method that is not virtual begins with its address.
    void* address = nullptr;
    std::memcpy(&address, &hook, sizeof address);
    Dl_info symbol{};
    void* next = dladdr(address, &symbol) && symbol.dli_sname ? dlsym(RTLD_NEXT, symbol.dli_sname) : nullptr;
    if (!next) {
        stop("this Flow lacks a function that the adapter was built for; install the adapter again");
    }
    return reinterpret_cast<typename AsFunction<Hook>::Type>(next);
}

} // namespace krylith
