// Stands for each of torch's headers on cuda-host. The real ones take nvcc minutes.

#pragma once

// Sources count on torch's headers to include these.
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include <tensorvet_torch/bindings.hpp>
#include <tensorvet_torch/cuda.hpp>
