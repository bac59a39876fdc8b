// Support vector machines trained by Sequential Minimal Optimization. Include this and call
// train().
#pragma once

#include "smo/kernel/gamma.hpp"          // IWYU pragma: export
#include "smo/kernel/kernel_matrix.hpp"  // IWYU pragma: export
#include "smo/train/adaptive.hpp"        // IWYU pragma: export
#include "smo/train/train.hpp"           // IWYU pragma: export
