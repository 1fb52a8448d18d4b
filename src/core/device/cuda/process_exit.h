// NVIDIA's libraries unload in exit handlers, which each registers when it is first used. A static
// that is older than a handler is destroyed after it, and must then leave its handles alone.
#pragma once

#include <functional>

namespace singa::cuda {

/// Call this once the runtime has started.
void WatchForUnloading();
/// Call this in every thread that uses a GPU.
void WatchForExit();

/// Whether a library may have unloaded. Nothing is given back then; the driver takes it all.
bool IsExiting();
/// For threads that run on while the process exits. No library unloads during `work`.
void UnlessExiting(const std::function<void()>& work);
/// Whether the runtime has. Until then, a static's destructor may still read its tensors.
bool HasUnloaded();
/// Throws if it has.
void RequireRuntime();

}  // namespace singa::cuda
