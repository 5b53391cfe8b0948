// The compiler defines __ANDROID_API__ from the target triple.
#pragma once
