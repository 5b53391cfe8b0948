// tensor_cache_support.cc includes this header and uses nothing from it.
#pragma once
