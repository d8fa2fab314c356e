//! Giving freed memory back to the system.

/// glibc keeps what is freed below the top of a heap, and an archived sale usually lies below the
/// next one. docs/performance.md has the gain.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
pub fn release_free_pages() {
    // SAFETY: this is its signature. It takes no pointer, and touches only free memory, under the
    // allocator's own locks.
    unsafe extern "C" {
        safe fn malloc_trim(kept_bytes: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(target_env = "gnu"))]
pub fn release_free_pages() {}
