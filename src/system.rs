//! The system calls that have no safe wrapper. This is the only module with `unsafe`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::time::Duration;

/// While a lease is held, the kernel makes other processes wait to open the file.
#[derive(Debug)]
pub struct Lease<'a>(&'a File);

#[derive(Clone, Copy, Debug)]
pub enum Excluding {
    Writers,
    Everyone,
}

impl<'a> Lease<'a> {
    /// Fails with `WouldBlock` while an excluded process has the file open.
    pub fn take(file: &'a File, excluding: Excluding) -> io::Result<Self> {
        if crate::faults::is_set("no-leases") {
            return Err(io::ErrorKind::Unsupported.into());
        }
        set_lease(file, Some(excluding)).map(|()| Self(file))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // Closing the file ends the lease too, so a failure here changes nothing.
        let _ = set_lease(self.0, None);
    }
}

/// The processor time that this thread has used.
pub fn cpu_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The time since the machine started, sleep included.
pub fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    return read_clock(libc::CLOCK_BOOTTIME);
    #[cfg(not(target_os = "linux"))]
    read_clock(libc::CLOCK_MONOTONIC)
}

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local value.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// glibc keeps freed memory for later, so one large file would leave the daemon large for good.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and locks each arena while it works on it.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Gives up the pages of this program's constants. Each comes back from the file when it is next read.
pub fn release_constants() {
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    {
        extern "C" fn release(
            object: *mut libc::dl_phdr_info,
            _: usize,
            _: *mut libc::c_void,
        ) -> libc::c_int {
            // SAFETY: the loader passes a valid description, with that many segments.
            let (base, segments) = unsafe {
                (
                    (*object).dlpi_addr,
                    std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()),
                )
            };
            let page = rustix::param::page_size() as u64;
            for segment in
                segments.iter().filter(|one| one.p_type == libc::PT_LOAD && one.p_flags == libc::PF_R)
            {
                let start = base + segment.p_vaddr;
                let (start, end) = (start.next_multiple_of(page), (start + segment.p_filesz) / page * page);
                // SAFETY: these whole pages map the file and were never writable, so they come back as they were.
                unsafe {
                    libc::madvise(start as *mut _, end.saturating_sub(start) as usize, libc::MADV_DONTNEED)
                };
            }
            // The program itself comes first, and its libraries are left alone.
            1
        }
        // SAFETY: the callback takes no data.
        unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
    }
}

#[cfg(target_os = "linux")]
fn set_lease(file: &File, excluding: Option<Excluding>) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    const F_SETSIG: libc::c_int = 10;
    let control = |command: libc::c_int, argument: libc::c_int| {
        // SAFETY: both commands take an integer, and `file` keeps the descriptor open.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    };
    let kind = match excluding {
        Some(Excluding::Writers) => libc::F_RDLCK,
        Some(Excluding::Everyone) => libc::F_WRLCK,
        None => return control(libc::F_SETLEASE, libc::F_UNLCK),
    };
    // A waiting opener raises SIGIO, which would kill us. SIGURG is ignored by default.
    control(F_SETSIG, libc::SIGURG)?;
    control(libc::F_SETLEASE, kind)
}

#[cfg(not(target_os = "linux"))]
fn set_lease(_: &File, _: Option<Excluding>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// What a crash writes over the first byte of its thread's marker.
pub const CRASHED: u8 = b'!';

thread_local!(static CRASH_MARKER: std::cell::Cell<Option<libc::c_int>> = const { std::cell::Cell::new(None) });

/// If this thread aborts during `work`, as it does when its stack overflows or an allocation fails, `marker` says so.
pub fn marking_a_crash_in<T>(marker: &File, work: impl FnOnce() -> T) -> T {
    extern "C" fn on_abort(signal: libc::c_int) {
        mark_crash();
        // SAFETY: both calls are allowed in a signal handler, and take no pointers.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    static HANDLER: std::sync::Once = std::sync::Once::new();
    HANDLER.call_once(|| {
        // SAFETY: the handler reads a plain thread-local number and makes only async-signal-safe calls.
        unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t) };
    });
    CRASH_MARKER.set(Some(std::os::fd::AsRawFd::as_raw_fd(marker)));
    let result = work();
    CRASH_MARKER.set(None);
    result
}

/// Says in this thread's marker, if it has one, that the process is about to die by this thread's fault.
pub fn mark_crash() {
    if let Some(marker) = CRASH_MARKER.get() {
        // SAFETY: the buffer has the one byte that is written, and the file is borrowed while the number is set.
        unsafe { libc::pwrite(marker, [CRASHED].as_ptr().cast(), 1, 0) };
    }
}
