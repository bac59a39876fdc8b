// Support vector machines trained by Sequential Minimal Optimization. Include this and call
// train().
#pragma once

// <windows.h> defines these words as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#pragma push_macro("near")
#pragma push_macro("far")
#pragma push_macro("small")
#undef min
#undef max
#undef near
#undef far
#undef small

#include "smo/files/libsvm.hpp"          // IWYU pragma: export
#include "smo/kernel/gamma.hpp"          // IWYU pragma: export
#include "smo/kernel/kernel_matrix.hpp"  // IWYU pragma: export
#include "smo/train/adaptive.hpp"        // IWYU pragma: export
#include "smo/train/train.hpp"           // IWYU pragma: export

#pragma pop_macro("min")
#pragma pop_macro("max")
#pragma pop_macro("near")
#pragma pop_macro("far")
#pragma pop_macro("small")
