//! Allocation that fails with a message, and hints that hide the time memory takes.

use crate::{Error, Result};

/// Makes room for `more` items, or names the size that `what` needs. It never aborts.
pub fn reserve<T>(items: &mut Vec<T>, more: usize, what: &str) -> Result<()> {
    let capacity = items.capacity();
    items
        .try_reserve(more)
        .or_else(|_| items.try_reserve_exact(more))
        .map_err(|_| {
            let megabytes = (items.len() + more) as f64 * size_of::<T>() as f64 / 1e6;
            Error::Memory(format!(
                "{what} would need {megabytes:.0} MB, which is not available"
            ))
        })?;
    if items.capacity() > capacity {
        ask_for_huge_pages(items.as_ptr().addr(), items.capacity() * size_of::<T>());
    }
    Ok(())
}

/// As NumPy does for its large arrays. With small pages, faults and address translation take most
/// of the time that a large table costs.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(address: usize, bytes: usize) {
    const LARGE: usize = 4 << 20;
    if bytes >= LARGE {
        // SAFETY: this advice changes no content, and on failure the pages stay as they are.
        unsafe {
            // From the start of the page, since a mapping that is split cannot grow in place.
            let before = address % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise((address - before) as _, before + bytes, libc::MADV_HUGEPAGE);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: usize, _: usize) {}

/// Starts to bring the front of `items` into the cache.
#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    const LINE: usize = 64;
    /// Past this many bytes, the processor has noticed by itself.
    const MOST: usize = 1024;
    for offset in (0..size_of_val(items).min(MOST) + LINE).step_by(LINE) {
        prefetch_line(items.as_ptr().wrapping_byte_add(offset));
    }
}

/// Starts to bring the items at these places into the cache. Places past the end are harmless.
#[inline(always)]
pub fn prefetch_each<T>(items: &[T], places: impl Iterator<Item = usize>) {
    places.for_each(|place| prefetch_line(items.as_ptr().wrapping_add(place)));
}

#[inline(always)]
fn prefetch_line<T>(_address: *const T) {
    // SAFETY: a prefetch reads nothing into the program and never faults, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
