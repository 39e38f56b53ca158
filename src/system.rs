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
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local value, and Linux and macOS both have this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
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
