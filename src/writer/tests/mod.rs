mod described;
#[cfg(target_os = "linux")]
mod witnessed;
