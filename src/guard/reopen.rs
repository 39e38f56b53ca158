//! Makes a decided item pending again.
